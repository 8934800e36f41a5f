"""BUG and TOOL, as the user named them. Each field is an option of the commands."""

import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from oracles import placeholders
from oracles.errors import InputError
from oracles.tools import table as tools


def _option(
    usage: str, text: str, default: Any = None, *, asks: str = "", is_recent: bool = False, alias: str = ""
) -> Any:
    """`asks` groups the options that together name one kind of bug. See `as_key` for `is_recent`."""
    flag, _, metavar = usage.partition(" ")
    about = {"flag": flag, "metavar": metavar or None, "help": text, "asks": asks, "is_recent": is_recent}
    about["alias"] = alias
    return field(default_factory=dict, metadata=about) if default == {} else field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Bug:
    """What counts as the bug. With nothing set, it is whatever the first run shows."""

    texts: tuple[str, ...] = _option("--oracle TEXT", "An error that holds TEXT. All must match.", (), asks="error")
    regexes: tuple[str, ...] = _option("--oracle-regex RE", "An error that matches RE.", (), asks="error")
    crash: bool = _option("--crash", "Death by signal or assertion, at the same place.", False, asks="error")
    hang: float | None = _option("--hang S", "No exit within S seconds.", asks="hang")
    out_of_memory: float | None = _option(
        "--out-of-memory GB", "The tool needs more than GB of memory.", asks="memory", is_recent=True
    )
    nondeterministic: bool = _option(
        "--nondeterministic", "Two runs give different output.", False, asks="variation", is_recent=True
    )
    emits: str | None = _option("--emits TEXT", "A successful run whose output holds TEXT.", asks="emits")
    mismatch: bool = _option("--mismatch", "Results that differ from a reference's.", False, asks="mismatch")
    rtol: float | None = _option("--rtol X", "Relative tolerance: 1e-3, wider for 16-bit floats.")
    atol: float | None = _option("--atol X", "Absolute tolerance. By default it follows the size of each result.")
    reference: str | None = _option(
        "--reference CMD", "A shell line that prints the right results, or writes {outputs}."
    )
    reference_with: str | None = _option("--reference-with NAME", "A built-in as the reference.", is_recent=True)
    test: str | None = _option("--test SCRIPT", "SCRIPT FILE exits 0, as for llvm-reduce.", asks="test")
    test_must_fail: bool = _option("--test-must-fail", "Invert it, as for mlir-reduce.", False)
    any_match: bool = _option("--any-match", "Take any match, not only the same failure.", False)
    control: str | None = _option("--control CMD", "A shell line that every candidate must pass.")

    def __post_init__(self) -> None:
        for name in ("texts", "regexes"):
            object.__setattr__(self, name, _words(getattr(self, name)))
        given = {f.metadata["asks"]: f.metadata["flag"] for f in fields(self) if getattr(self, f.name) != f.default}
        if len(flags := [flag for asks, flag in given.items() if asks]) > 1:
            raise InputError(f"{flags[0]} and {flags[1]} name different bugs. Give one of them.")
        if "" in (*self.texts, *self.regexes, self.emits):
            raise InputError("An empty text matches everything. Give a part of the message.")
        for regex in self.regexes:
            try:
                re.compile(regex)
            except re.error as error:
                raise InputError(
                    f"--oracle-regex {regex!r} is not a regular expression: {error}. For plain text, use --oracle."
                ) from None
        if self.hang is not None and not 0 < self.hang < float("inf"):
            raise InputError("--hang takes a positive number of seconds.")
        if self.out_of_memory is not None and not 0 < self.out_of_memory < float("inf"):
            raise InputError("--out-of-memory takes a positive number of gigabytes.")
        if self.test_must_fail and self.test is None:
            raise InputError("--test-must-fail needs --test SCRIPT.")
        if not self.mismatch and {self.rtol, self.atol, self.reference, self.reference_with} != {None}:
            raise InputError("--rtol, --atol, --reference and --reference-with need --mismatch.")
        if self.reference_with is not None and self.reference is not None:
            raise InputError("Name one reference: --reference or --reference-with.")
        if not all(tolerance is None or tolerance >= 0 for tolerance in (self.rtol, self.atol)):
            raise InputError("--rtol and --atol take numbers that are not negative.")

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in (*map(re.escape, self.texts), *self.regexes)]

    @property
    def is_in_output(self) -> bool:
        """Whether it shows in what a successful run writes, which must then not be thrown away."""
        return self.emits is not None or self.nondeterministic

    @property
    def is_unnamed(self) -> bool:
        return self == Bug(any_match=self.any_match, control=self.control)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """What runs. In `command` and `shell`, `{}` stands for the file."""

    command: tuple[str, ...] = ()
    builtin: str | None = _option("--with NAME", f"{', '.join(tools.BUILT_IN)}, or a plug-in's.")
    shell: str | None = _option("--shell LINE", "A shell line, with {} for the file.")
    transform: str | None = _option(
        "--transform LINE",
        "A shell line that writes the model {out} from {}. Any other TOOL runs both.",
        is_recent=True,
    )
    python: str | None = _option("--python PATH", "The environment whose tools are under test.")
    opt_tool: str | None = _option("--opt-tool PATH", "The *-opt that reads the MLIR.")
    compile_flags: tuple[str, ...] = _option("--compile-flag F", "A further flag for iree-compile.", ())
    import_flags: tuple[str, ...] = _option("--import-flag F", "A further flag for iree-import-onnx.", ())
    entry: str | None = _option("--entry NAME", "The MLIR function to run.")
    device: str | None = _option("--device NAME", "The IREE device to run on.")
    parameters: tuple[str, ...] = _option(
        "--parameters SCOPE=FILE", "An archive of weights, as for iree-run-module.", (), is_recent=True
    )
    provider: str | None = _option("--provider NAME", "The onnxruntime execution provider.")
    dims: dict[str, int] = _option("--dim NAME=N", "The size of a dynamic dimension at run time.", {})  # noqa: RUF009
    trust_run_line: bool = _option(
        "--trust",
        "Run what the file or its report asks for, and confine no run.",
        False,
        is_recent=True,
        alias="--trust-run-line",
    )
    # The command came from a file's RUN line, or we made it for a built-in tool. It is the same command either way.
    is_confined: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("command", "compile_flags", "import_flags", "parameters"):
            object.__setattr__(self, name, _words(getattr(self, name)))
        if bool(self.command) + (self.shell is not None) + (self.builtin is not None) > 1:
            raise InputError("Name one tool: a command after --, or --shell, or --with.")
        if self.transform is not None and not placeholders.holds(placeholders.OUT, self.transform):
            raise InputError("--transform does not say where it writes. Put {out} there, as in 'onnxslim {} {out}'.")
        if self.builtin is not None:
            tools.class_of(self.builtin)
        family = self.builtin and self.builtin.removesuffix("-f32")
        for each in fields(self) if self.names_runner else ():
            if getattr(self, each.name) and (owner := tools.OWNERS.get(each.name, family)) != family:
                raise InputError(f"{each.metadata['flag']} goes with --with {owner}.")

    @property
    def is_named(self) -> bool:
        return self.names_runner or self.transform is not None

    @property
    def is_typed(self) -> bool:
        """Whether the user wrote the command under test, which may then write wherever it likes."""
        return self.under_test.builtin is None and not self.is_confined

    @property
    def names_runner(self) -> bool:
        return bool(self.command) or self.shell is not None or self.builtin is not None

    @property
    def implied_builtin(self) -> str | None:
        """The tool that the options given belong to, such as iree for `--compile-flag`."""
        return next((owner for name, owner in tools.OWNERS.items() if getattr(self, name)), None)

    @property
    def under_test(self) -> "Tool":
        """A transform as a plain shell line, without what runs its models."""
        return self if self.transform is None else Tool(shell=self.transform, python=self.python)


def as_key(spec: Bug | Tool) -> dict[str, Any]:
    """For the keys of caches, which must not change as options are added: those count only where they are given."""
    unused = {f.name for f in fields(spec) if f.metadata.get("is_recent") and getattr(spec, f.name) == f.default}
    if isinstance(spec, Tool) and not spec.is_confined:
        unused.add("is_confined")
    return {name: value for name, value in asdict(spec).items() if name not in unused}


def _words(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """Lists come from JSON, and a lone string from callers who mean one item."""
    return (value,) if isinstance(value, str) else tuple(map(str, value))
