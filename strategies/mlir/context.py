"""What MLIR strategies are told."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from strategies.mlir.ir import Module, Op

if TYPE_CHECKING:
    from onnx import ModelProto

    from strategies.data import Array


@dataclass(frozen=True)
class Context:
    """What is known of the bug, and the help to be had from tools."""

    blamed: tuple[int, ...] = ()  # ops that the diagnostic points to
    entry: str | None = None  # the function that gets run, where one is
    closed: bool = False  # the user's command runs the program, so no argument can be fed
    keeps_constants: bool = False  # the bug is a poor lowering, which is fair for an unknown value
    keeps_unused: bool = False  # even constants and symbols outlast their last user
    canonicalize: Callable[[Module], Module | None] = lambda _: None
    evaluate_onnx: "Callable[[ModelProto], list[Array] | None]" = lambda _: None
    fixed_signature: frozenset[str] = frozenset()  # functions that the user's command calls with its own inputs
    lowered: Callable[[Module], Module | None] = lambda _: None  # as the failing pass gets it, with locations
    simple_ops: Callable[[], dict[str, Op]] = dict  # of the original, as `simpler.simple_ops` gives them

    @property
    def is_run(self) -> bool:
        return self.closed or self.entry is not None or bool(self.fixed_signature)

    def must_keep(self, symbol: str | None) -> bool:
        """Whether something outside the file calls it by this name."""
        return symbol is not None and (symbol == self.entry or symbol in self.fixed_signature)
