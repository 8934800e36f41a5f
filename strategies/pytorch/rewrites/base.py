"""What a cure and a rewrite of an exported program are.

Each is exact: by the op's definition it gives the same results, up to rounding, for every input on which the original
has any. Where it can't promise that, it does not apply. Runs are only the second check.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from strategies.pytorch.ir import Program


@dataclass(frozen=True)
class Helpers:
    """The work of the torch under test."""

    # Exports a program and reads it back, with the values of a run. None if torch refuses it.
    exported_again: Callable[[Program], Program | None]
    # The axes of each input whose sizes the user gave with `--dim`.
    given_axes: Mapping[str, frozenset[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Cure:
    """A change of the whole program. `apply` gives None where it would change nothing."""

    name: str
    summary: str
    apply: Callable[[Program, Helpers], Program | None]
    python: str  # The lines that make the same change in the user's script.
    caveat: str = ""


@dataclass(frozen=True)
class Rewrite:
    """Another way to compute one op.

    The source of `replace(call)` is run in the torch under test, which traces it, so it imports what it uses. `call`
    has the op as `op` and its name as `name`, its `args` and `kwargs`, and all of them by their names as `named`.
    `call.again(**changes)` calls the op with some of them changed. It returns the op's results, or `NotImplemented`.
    """

    name: str
    summary: str
    replace: Callable[[Any], Any]
    ops: Collection[str] = ()  # such as "roll". By default, any op
    caveat: str = ""
    breaks_pattern: bool = False  # It leaves the op as it is, so it can't help one that a tool lacks.
    to_core: bool = False  # The ops that it gives are decomposed again, as far as PyTorch's core set.
    folds: bool = False  # What it computes from sizes alone becomes a constant.
    returns_result: bool = False  # The op's result becomes a further result of the program.
