"""BUG and TOOL, as the user named them."""

import re
from dataclasses import dataclass, field

from oracles.errors import InputError

BUILTINS = ("iree", "onnxruntime", "onnx-checker")


@dataclass(frozen=True, kw_only=True)
class Bug:
    """What counts as the bug. With nothing set, it is whatever the first run shows."""

    texts: tuple[str, ...] = ()
    regexes: tuple[str, ...] = ()
    crash: bool = False
    hang: float | None = None
    emits: str | None = None
    mismatch: bool = False
    rtol: float | None = None
    atol: float | None = None
    reference: str | None = None
    test: str | None = None
    test_must_fail: bool = False
    any_match: bool = False
    control: str | None = None

    def __post_init__(self) -> None:
        for name in ("texts", "regexes"):
            object.__setattr__(self, name, _words(getattr(self, name)))
        kinds = {
            "--oracle or --crash": bool(self.texts or self.regexes or self.crash),
            "--hang": self.hang is not None,
            "--emits": self.emits is not None,
            "--mismatch": self.mismatch,
            "--test": self.test is not None,
        }
        if len(given := [name for name, on in kinds.items() if on]) > 1:
            raise InputError(f"{given[0]} and {given[1]} name different bugs. Give one of them.")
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
        if self.test_must_fail and self.test is None:
            raise InputError("--test-must-fail needs --test SCRIPT.")
        if not self.mismatch and (self.rtol, self.atol, self.reference) != (None, None, None):
            raise InputError("--rtol, --atol and --reference need --mismatch.")
        if not all(tolerance is None or tolerance >= 0 for tolerance in (self.rtol, self.atol)):
            raise InputError("--rtol and --atol take numbers that are not negative.")

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in (*map(re.escape, self.texts), *self.regexes)]

    @property
    def is_unnamed(self) -> bool:
        return self == Bug(any_match=self.any_match, control=self.control)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """What runs. In `command` and `shell`, `{}` stands for the file."""

    command: tuple[str, ...] = ()
    shell: str | None = None
    builtin: str | None = None
    python: str | None = None
    opt_tool: str | None = None
    compile_flags: tuple[str, ...] = ()
    import_flags: tuple[str, ...] = ()
    entry: str | None = None
    device: str | None = None
    provider: str | None = None
    dims: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("command", "compile_flags", "import_flags"):
            object.__setattr__(self, name, _words(getattr(self, name)))
        if bool(self.command) + (self.shell is not None) + (self.builtin is not None) > 1:
            raise InputError("Name one tool: a command after --, or --shell, or --with.")
        if self.builtin not in (None, *BUILTINS):
            raise InputError(f"--with {self.builtin} is not built in. Choose from {', '.join(BUILTINS)}.")
        for flag, owner, value in (
            ("--compile-flag", "iree", self.compile_flags),
            ("--import-flag", "iree", self.import_flags),
            ("--device", "iree", self.device),
        ):
            if value and self.is_named and self.builtin != owner:
                raise InputError(f"{flag} goes with --with {owner}.")
        if self.provider and self.is_named and self.builtin != "onnxruntime":
            raise InputError("--provider goes with --with onnxruntime.")

    @property
    def is_named(self) -> bool:
        return bool(self.command) or self.shell is not None or self.builtin is not None


def _words(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """Lists come from JSON, and a lone string from callers who mean one item."""
    return (value,) if isinstance(value, str) else tuple(map(str, value))
