"""The text of the issue, in the sections of the project at fault, and within a limit on its length."""

import platform
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from reducer.attach.evidence import IssueEvidence
from reducer.attach.located import Located
from reducer.attach.markdown import block, code
from reducer.attach.script import INPUTS
from reducer.formats.base import Bundled
from reducer.wording import shortened

LONGEST_BODY = 65_536
LONGEST_TITLE = 256
_OUTPUT_LINES, _OUTPUT_COLUMNS = 30, 300
_INLINE_ELEMENTS = 512
_PROJECTS = {"iree": "IREE", "mlir-": "LLVM", "onnxruntime": "onnxruntime"}  # by the start of a tool's name
_PROJECTS |= dict.fromkeys(("torch", "aotinductor", "eager pytorch"), "PyTorch")
_DESCRIBE = "\N{BUG} Describe the bug"
_HELPER_OP = re.compile(r"(?:torch\.(?:operator|constant\.|prim\.|vtensor\.literal)|builtin\.unrealized_)")
# What is left to the zip as the text has to get shorter, the least needed first.
_OPTIONAL = ("imported", "output", "listings", "one-pass", "data", "repro", "findings", "bisection", "command")


@dataclass(frozen=True)
class DerivedRepro:
    """The imported MLIR, or the one-pass repro."""

    name: str
    text: str
    command: str  # nothing if compiling it does not show the bug
    template: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    """All of these have been cleaned of what is private."""

    tool: str
    failure: Failure
    summary: str
    output: str
    contents: Bundled
    data: str | None  # the inputs as Python, where they are small
    scripts: dict[str, str]
    command: str
    first_command: str  # the user's own, where `command` is a smaller one
    located: Located
    derived: tuple[DerivedRepro, ...]
    versions: dict[str, str]
    provider: str
    rate: float | None
    bisection: str
    has_lit: bool
    evidence: IssueEvidence
    ops: tuple[str, ...] = ()  # the user's, that the repro has

    @property
    def project(self) -> str:
        blamed = (self.located.blamed or self.tool).lower().replace("torch-mlir", "")
        return next((project for start, project in _PROJECTS.items() if blamed.startswith(start)), "")


@dataclass(frozen=True)
class Issue:
    """A title and a body, in Markdown."""

    title: str
    body: str
    left_out: tuple[str, ...]

    @property
    def whole(self) -> str:
        return f"# {self.title}\n\n{self.body}"


def fits_github(issue: Issue) -> bool:
    """It counts characters, which a count of bytes stays within."""
    return len(issue.whole.encode()) <= LONGEST_BODY


def steps(facts: Facts) -> str:
    """The repro and its command, without the files that were made from it."""
    return "\n\n".join(_steps(facts, [made.name for made in facts.derived]))


def compose(facts: Facts, fits: Callable[[Issue], bool] | None = None) -> Issue:
    """The fullest text that fits. By default that is GitHub's limit."""
    fits = fits or fits_github

    def without(parts: list[str]) -> Issue:
        body = "\n\n".join(f"### {title}\n\n{text}" for title, text in _sections(facts, parts) if text)
        return Issue(_title(facts), f"{body}\n", tuple(parts))

    gone = list(_OPTIONAL)
    for part in reversed(_OPTIONAL):
        if fits(without(fewer := [each for each in gone if each != part])):
            gone = fewer
    return without(gone)


def _title(facts: Facts) -> str:
    where = f" in {code(facts.located.culprit[:60])}" if facts.located.culprit else ""
    tag = "[mlir] " if facts.project == "LLVM" else ""
    headline = facts.located.headline or f"{{tool}} {kinds.of(facts.failure).verb}"
    start = tag + headline.replace("{tool}", code(facts.tool[:40]), 1) + where
    summary = re.sub(r': (?:%\S+ = )?"[\w.]+"\(.*|^\w+: \[ONNXRuntimeError\] : \d+ : \w+ : ', "", facts.summary)
    # A message may name a constant, or the op that only holds the user's.
    named = facts.failure.op
    own = facts.ops[0] if facts.ops and (_HELPER_OP.match(named) or not (named or facts.ops[1:])) else named
    summary = re.sub(rf" '{_HELPER_OP.pattern}[\w.]*'", "", summary) if own and not _HELPER_OP.match(own) else summary
    op = f" ({own})" if own not in summary else ""
    titles = (f"{start}: {code(shortened(summary, n) + op)}" for n in (110, 40))
    return next((title for title in titles if len(title) <= LONGEST_TITLE), start[:LONGEST_TITLE])


def _sections(facts: Facts, gone: list[str]) -> list[tuple[str, str]]:
    what, steps, context = ("\n\n".join(part(facts, gone)) for part in (_what, _steps, _context))
    versions = "\n".join(f"- {code(name)}: {code(version)}" for name, version in facts.versions.items() if version)
    system, machine = f"{platform.system()}, {_distribution()}", platform.machine()
    setup = f"{versions}\n- Platform: {code(f'{system}, {machine}')}".strip()
    if facts.project == "IREE":
        component = {"import": "Frontends", "run": "Runtime"}.get(facts.failure.stage, "Compiler")
        return [
            ("What happened?", what),
            ("Steps to reproduce your issue", steps),
            ("What component(s) does this issue relate to?", component),
            ("Version information", setup),
            ("Additional context", context),
        ]
    if facts.project == "onnxruntime":
        provider = facts.provider.removesuffix("ExecutionProvider")
        return [
            ("Describe the issue", f"{what}\n\n{context}"),
            ("To reproduce", steps),
            ("Urgency", "_No response_"),
            ("Platform", platform.system().replace("Darwin", "Mac")),
            ("OS Version", code(_distribution())),
            ("ONNX Runtime Installation", "Other / Unknown"),
            ("ONNX Runtime Version or Commit ID", versions),
            ("ONNX Runtime API", "Python"),
            ("Architecture", {"x86_64": "X64", "aarch64": "ARM64", "arm64": "ARM64"}.get(machine, code(machine))),
            ("Execution Provider", "Default CPU" if provider.upper() == "CPU" else code(provider)),
        ]
    if facts.project == "PyTorch":  # its form for torch.compile has a field for logs, and its general one has none
        if facts.tool not in ("torch.compile", "AOTInductor"):
            return [(_DESCRIBE, f"{what}\n\n{steps}\n\n{context}"), ("Versions", setup)]
        what = "\n\n".join(_what(facts, [*gone, "output"]))
        logs = "_No response_" if "output" in gone else _output(facts)
        return [(_DESCRIBE, f"{what}\n\n{steps}\n\n{context}"), ("Error logs", logs), ("Versions", setup)]
    # LLVM has no form. Its guide asks for what reproduces the problem, the reduced test case, and the version.
    reproducer = "Reduced test case" if facts.project == "LLVM" else "To reproduce"
    return [("Problem", what), (reproducer, steps), ("Version", setup), ("Context", context)]


def _what(facts: Facts, gone: list[str]) -> Iterator[str]:
    yield block(facts.summary)
    yield from facts.located.findings[: 1 if "findings" in gone else None]
    for title, text in () if "listings" in gone else facts.located.listings:
        yield _folded(title, text)
    if facts.rate:
        yield f"The bug is flaky: it showed in about {facts.rate:.0%} of runs."
    if facts.output.strip() and "output" not in gone:
        yield _folded("Output", _output(facts))


def _output(facts: Facts) -> str:
    lines = facts.output.strip().splitlines()
    shown = [shortened(line, _OUTPUT_COLUMNS) for line in lines[:_OUTPUT_LINES]]
    if lines[_OUTPUT_LINES:]:
        shown.append(f"... and {len(lines) - len(shown)} more lines, in output.txt")
    return block("\n".join(shown))


def _steps(facts: Facts, gone: list[str]) -> Iterator[str]:
    contents, script = facts.contents, ""
    if contents.runs_itself and contents.text and "repro" not in gone:
        yield f"{code(contents.text_file)}, which fails while the bug shows:\n\n{block(contents.text, 'python')}"
        yield from _made_files(facts, gone)
        return
    if contents.text is None or "repro" in gone:
        yield f"{code(contents.files[0])} is in the zip."
    elif contents.text_file:
        script = contents.from_text
        yield f"{code(contents.text_file)}:\n\n{block(contents.text, contents.language)}"
    else:
        yield f"{code(contents.files[0])} is in the zip. Its text is for reading only, since it does not keep the bug:"
        yield block(contents.text)
    if facts.data and "data" not in gone:
        script += facts.data
    elif INPUTS in contents.files:
        yield f"`{INPUTS}` is in the zip."
    if script:
        yield block(script, "python")
    for name, text in () if "command" in gone else facts.scripts.items():
        yield _folded(name, block(text, "python"))
    yield "The command is in `repro.sh`, in the zip." if "command" in gone else block(facts.command, "sh")
    if "files/" in facts.command:
        yield "`files/` is in the zip."
    yield from _made_files(facts, gone)


def _made_files(facts: Facts, gone: list[str]) -> Iterator[str]:
    for made in facts.derived:
        title = "The IR just before that pass" if made.name == "one-pass" else "The imported MLIR"
        if made.text != facts.contents.text and made.name not in gone:
            shown = f"{code(made.name + '.mlir')}:\n\n{block(made.text, 'mlir')}"
            yield _folded(title, f"{shown}\n\n{block(made.command, 'sh')}" if made.command else shown)


def _context(facts: Facts, gone: list[str]) -> Iterator[str]:
    if facts.bisection and "bisection" not in gone:
        yield facts.bisection
    if facts.first_command and "command" not in gone:
        yield f"It was first seen with this command, under which it also shows:\n\n{block(facts.first_command, 'sh')}"
    if facts.evidence.text:
        yield facts.evidence.text
    lit = ", and `lit/` holds a lit test that fails until it is fixed" if facts.has_lit else ""
    yield f"Reduced with ir-reducer. In the zip, `repro.sh` exits 0 only if this bug shows{lit}."


def as_python(inputs: Path) -> str | None:
    from oracles.standalone import arrays

    loaded = arrays.load(inputs)
    if sum(a.size for a in loaded.values()) > _INLINE_ELEMENTS or any(a.dtype.kind == "V" for a in loaded.values()):
        return None
    rows = []
    for name, array in loaded.items():
        values = ", ".join(str(v) if array.dtype.kind == "f" else repr(v.item()) for v in array.flat)
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        rows.append(f'    {name!r}: np.array([{values}], "{dtype}").reshape({array.shape}),\n')
    return f'import numpy as np\nfrom numpy import inf, nan\nnp.savez("{INPUTS}", **{{\n{"".join(rows)}}})\n'


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


def _distribution() -> str:
    """Not the kernel's release, which may hold the name of a company or a host."""
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return platform.mac_ver()[0]
