"""What the user asked for: `Bug` says what counts as the bug, and `Tool` says what to run.

A field that is made by `_option` is also an option of the command line, and a key in the JSON of a report.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field, fields
from typing import Any

from oracles import placeholders
from oracles.errors import InputError
from oracles.tools import table as tools

_JSON_WORDS = {"True": "true", "False": "false", "None": "null"}


def _option(usage: str, help: str, default: Any = None, *, names_kind: str = "", is_rare: bool = False) -> Any:
    """A field that is an option too. `usage` is its flag, and then the word for its value, as in "--hang S".

    `names_kind` is the kind of bug that the option asks for. Options of different kinds can't be combined.
    A report leaves out an option that `is_rare`, unless it is given.
    """
    flag, _, metavar = usage.partition(" ")
    metadata: dict[str, Any] = {"flag": flag, "metavar": metavar or None, "help": help, "names_kind": names_kind}
    metadata["omit_if_empty"] = is_rare
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Bug:
    """What counts as the bug. With nothing set, it is whatever the first run shows."""

    texts: tuple[str, ...] = _option(
        "--oracle TEXT", "An error that contains TEXT. If repeated, all must match.", (), names_kind="error"
    )
    regexes: tuple[str, ...] = _option(
        "--oracle-regex RE", "An error that matches the regular expression RE.", (), names_kind="error"
    )
    crash: bool = _option("--crash", "The tool dies by a signal or an assertion.", False, names_kind="error")
    hang: float | None = _option("--hang S", "The tool does not exit within S seconds.", names_kind="hang")
    out_of_memory: float | None = _option(
        "--out-of-memory GB", "The tool needs more than GB gigabytes of memory.", names_kind="out-of-memory"
    )
    nondeterministic: bool = _option(
        "--nondeterministic", "Two runs on the same file give different output.", False, names_kind="nondeterministic"
    )
    emits: str | None = _option("--emits TEXT", "The tool succeeds, and its output contains TEXT.", names_kind="emits")
    mismatch: bool = _option("--mismatch", "The results differ from a reference's.", False, names_kind="mismatch")
    slower: bool = _option(
        "--slower", "The program runs slower than under a reference.", False, names_kind="slower", is_rare=True
    )
    slower_compile: bool = _option(
        "--slower-compile",
        "Compiling or loading it takes longer than under a reference.",
        False,
        names_kind="slower-compile",
        is_rare=True,
    )
    metric: str | None = _option(
        "--metric RE",
        "The number that RE's group finds in your command's output is higher than under a reference.",
        names_kind="metric",
        is_rare=True,
    )
    against: str | None = _option(
        "--against RELEASE|PYTHON",
        "The reference is the same tool in this release (1.20.1, or NAME==1.20.1), Python, or folder of programs.",
        is_rare=True,
    )
    rtol: float | None = _option("--rtol X", "Relative tolerance. Default: 1e-3, or more for 16-bit floats.")
    atol: float | None = _option("--atol X", "Absolute tolerance. By default it follows the size of each result.")
    reference: str | None = _option(
        "--reference CMD", "The reference is this shell line. It prints any results, or writes them to {outputs}."
    )
    reference_with: str | None = _option("--reference-with NAME", "The reference is this built-in tool.")
    test: str | None = _option("--test SCRIPT", "`SCRIPT FILE` exits 0, as for llvm-reduce.", names_kind="test")
    test_must_fail: bool = _option("--test-must-fail", "With --test: it exits non-zero, as for mlir-reduce.", False)
    any_match: bool = _option("--any-match", "Accept any failure that matches, not only the one first seen.", False)
    control: str | None = _option("--control CMD", "A shell line that must succeed on every smaller file we keep.")
    # The values, by flag, of the options that kinds of bug declare in their own files (`Kind.options`).
    kind_options: dict[str, Any] = field(default_factory=dict, hash=False, metadata={"omit_if_empty": True})

    def __post_init__(self) -> None:
        for name in ("texts", "regexes"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        self._require_one_kind()
        self._require_valid_patterns()
        self._require_valid_comparison()
        if self.hang is not None and not 0 < self.hang < float("inf"):
            raise InputError("--hang takes a positive number of seconds.")
        if self.out_of_memory is not None and not 0 < self.out_of_memory < float("inf"):
            raise InputError("--out-of-memory takes a positive number of gigabytes.")
        if self.test_must_fail and self.test is None:
            raise InputError("--test-must-fail needs --test SCRIPT.")

    def _require_one_kind(self) -> None:
        flag_of_kind = {}
        for option in fields(self):
            kind = option.metadata.get("names_kind")
            if kind and getattr(self, option.name) != option.default:
                flag_of_kind[kind] = option.metadata["flag"]
        # The table of kinds checks that the `kind_options` belong together, so one stands for them all.
        flags = [*flag_of_kind.values(), *list(self.kind_options)[:1]]
        if len(flags) > 1:
            raise InputError(f"{flags[0]} and {flags[1]} name different bugs. Give one of them.")

    def _require_valid_patterns(self) -> None:
        if "" in (*self.texts, *self.regexes, self.emits):
            raise InputError("An empty text matches everything. Give a part of the message.")
        if self.metric is not None:
            self._require_one_group(self.metric)
        for regex in self.regexes:
            try:
                re.compile(regex)
            except re.error as error:
                raise InputError(
                    f"--oracle-regex {regex!r} is not a regular expression: {error}. For plain text, use --oracle."
                ) from None

    @staticmethod
    def _require_one_group(metric: str) -> None:
        try:
            groups = re.compile(metric).groups
        except re.error as error:
            raise InputError(f"--metric {metric!r} is not a regular expression: {error}.") from None
        if groups != 1:
            raise InputError("--metric needs exactly one group, around the number, as in 'took ([0-9.]+) ms'.")

    def _require_valid_comparison(self) -> None:
        if not self.mismatch and (self.rtol, self.atol) != (None, None):
            raise InputError("--rtol and --atol need --mismatch.")
        references = [each for each in (self.reference, self.reference_with, self.against) if each is not None]
        if references and not (self.mismatch or self.is_measured):
            raise InputError(
                "--reference, --reference-with and --against need --mismatch, --slower, --slower-compile or --metric."
            )
        if len(references) > 1:
            raise InputError("Name one reference: --reference, --reference-with or --against.")
        if self.against == "":
            raise InputError("--against takes a release, a Python, or a folder of programs.")
        if not all(tolerance is None or tolerance >= 0 for tolerance in (self.rtol, self.atol)):
            raise InputError("--rtol and --atol take numbers that are not negative.")

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        """The regular expressions that an error must all match."""
        return [re.compile(pattern) for pattern in (*map(re.escape, self.texts), *self.regexes)]

    @property
    def is_measured(self) -> bool:
        """Whether the bug is a slowdown: a time or a metric that is higher than a reference's."""
        return self.slower or self.slower_compile or self.metric is not None

    @property
    def names_reference(self) -> bool:
        return (self.reference, self.reference_with, self.against) != (None, None, None)

    @property
    def is_in_output(self) -> bool:
        """Whether the bug may show in what a successful run writes, so that this must not be thrown away.

        Of a kind with options of its own we know nothing here, so its output is kept.
        """
        return self.emits is not None or self.nondeterministic or bool(self.kind_options)

    @property
    def is_unnamed(self) -> bool:
        """Whether the user did not say what the bug is."""
        return self == Bug(any_match=self.any_match, control=self.control)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """What to run. In `command` and `shell`, `{}` stands for the file."""

    command: tuple[str, ...] = ()
    builtin: str | None = _option(
        "--with NAME", f"A built-in tool ({', '.join(tools.BUILT_IN)}), or a plug-in's. The default depends on FILE."
    )
    shell: str | None = _option("--shell LINE", "A shell line, with {} for the file.")
    transform: str | None = _option(
        "--transform LINE",
        "A shell line that reads the model {} and writes the model {out}, such as an optimiser. "
        "With --mismatch, the other TOOL runs both.",
    )
    python: str | None = _option("--python PATH", "The Python environment whose tools are under test.")
    opt_tool: str | None = _option("--opt-tool PATH", "The *-opt program that can read the MLIR.")
    compile_flags: tuple[str, ...] = _option("--compile-flag F", "An extra flag for iree-compile.", ())
    import_flags: tuple[str, ...] = _option("--import-flag F", "An extra flag for iree-import-onnx.", ())
    entry: str | None = _option("--entry NAME", "The MLIR function to run.")
    device: str | None = _option("--device NAME", "The IREE device to run on.")
    parameters: tuple[str, ...] = _option(
        "--parameters SCOPE=FILE", "An archive of weights, as for iree-run-module.", ()
    )
    provider: str | None = _option("--provider NAME", "The onnxruntime execution provider.")
    settings: tuple[str, ...] = _option(
        "--setting NAME=VALUE",
        "An option of a built-in tool, such as one of Inductor's. Can be repeated.",
        (),
        is_rare=True,
    )
    backward: bool = _option(
        "--backward", "Run a PyTorch program's backward pass too. Its gradients count as results.", False, is_rare=True
    )
    threads: int | None = _option(
        "--threads N",
        "The threads on which a built-in tool runs the program. Default: one, and for --slower then all cores.",
        is_rare=True,
    )
    dims: dict[str, int] = _option("--dim NAME=N", "The size of a dynamic dimension at run time.", {})  # noqa: RUF009
    # The name dates from when it covered only a file's RUN line. Reports and the Python API use it.
    trust_run_line: bool = _option(
        "--trust", "Run whatever the file or its report asks for, and let it write anywhere.", False
    )
    # The user did not type the command, so it may write only to its private folder. It came from a file's RUN line, or
    # we made it for a built-in tool. It is the same command either way, so this takes no part in comparisons.
    is_confined: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("command", "compile_flags", "import_flags", "parameters", "settings"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        if bool(self.command) + (self.shell is not None) + (self.builtin is not None) > 1:
            raise InputError("Name one tool: a command after --, or --shell, or --with.")
        if self.transform is not None and not placeholders.holds(placeholders.OUT, self.transform):
            raise InputError("--transform does not say where it writes. Put {out} there, as in 'onnxslim {} {out}'.")
        if self.builtin is not None:
            tools.class_of(self.builtin)  # It refuses a name that no tool has.
        for setting in self.settings:
            if not re.match(r"[\w.-]+=", setting):
                raise InputError(f"--setting {setting} is not NAME=VALUE, as in --setting freezing=true.")
        if self.threads is not None and self.threads < 1:
            raise InputError("--threads takes a positive number.")
        if self.threads and (self.command or self.shell):
            raise InputError("--threads goes with a built-in tool. Set the threads in your own command.")
        if self.names_runner:
            self._refuse_options_of_other_tools()

    def _refuse_options_of_other_tools(self) -> None:
        family = self.builtin and self.builtin.removesuffix("-f32")
        for option in fields(self):
            owner = tools.OWNERS.get(option.name, family)
            if getattr(self, option.name) and owner != family and (option.name, family) not in tools.ALSO_TAKEN:
                raise InputError(f"{option.metadata['flag']} goes with --with {owner}.")
        if self.settings and family not in tools.WITH_SETTINGS:
            raise InputError(f"--setting goes with --with {', '.join(tools.WITH_SETTINGS)}.")

    @property
    def setting_values(self) -> dict[str, Any]:
        """A value is read as JSON, or as Python's True, False or None. Any other is text."""
        values: dict[str, Any] = {}
        for setting in self.settings:
            name, _, text = setting.partition("=")
            values[name] = text
            with contextlib.suppress(ValueError, RecursionError):
                values[name] = json.loads(_JSON_WORDS.get(text, text), parse_constant=str)
        return values

    @property
    def is_named(self) -> bool:
        """Whether the user said what to run."""
        return self.names_runner or self.transform is not None

    @property
    def is_typed(self) -> bool:
        """Whether the user wrote the command under test, which may then write wherever it likes."""
        return self.under_test.builtin is None and not self.is_confined

    @property
    def names_runner(self) -> bool:
        """Whether the user said what runs the model. A transform only rewrites it."""
        return bool(self.command) or self.shell is not None or self.builtin is not None

    @property
    def implied_builtin(self) -> str | None:
        """The tool that the options given belong to, such as iree for `--compile-flag`."""
        return next((owner for name, owner in tools.OWNERS.items() if getattr(self, name)), None)

    @property
    def under_test(self) -> "Tool":
        """The tool that is suspected of the bug. With a transform, it is that shell line, not what runs the models."""
        return self if self.transform is None else Tool(shell=self.transform, python=self.python)


def _as_tuple(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """A list comes from JSON, and a lone string from a caller who means one item."""
    return (value,) if isinstance(value, str) else tuple(map(str, value))
