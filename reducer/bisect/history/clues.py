"""The words by which a guilty commit may give itself away: ops, passes, functions and error texts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.oracle import Oracle
from oracles.programs import runs_passes
from oracles.spec import Bug
from reducer.bisect import programs
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search.evidence import VersionRun
from reducer.diagnose import stages
from reducer.runs import service
from reducer.runs.copies import OnDisk

_OP = re.compile(r'(?m)(?:^|[={}])\s*"?([a-z]\w*(?:\.\w+)+)"?(?=[\s(<]|$)(?! =)|"(onnx\.\w+)"')
_BOILERPLATE = re.compile(r".*\.(?:func|module|return|yield|constant|operator)$|torch\.constant\.|onnx\.Constant$")
_FAILED_PASS = re.compile(r"IR Dump After (?:\S+::)?(\w+) Failed:? \(?([\w-]+)")
_DUMP_FLAGS = ("--mlir-print-ir-after-all", "--mlir-disable-threading", "--mlir-elide-elementsattrs-if-larger=8")
# What a message's format string leaves open: names, numbers, types and paths.
_VARIABLE = re.compile(r"""'[^']*'(?: op)?|"[^"]*"|\[[^\]]*\]|\S*[\d%@/<>#]\S*|[:;()]""")
_GENERIC = re.compile(r"failed to legalize|explicitly marked illegal|no exit within|elements differ")
_MOST_TEXT = 1 << 24


@dataclass(frozen=True)
class Clue:
    """A word or phrase to look for in commits."""

    label: str
    weight: float
    words: tuple[str, ...] = ()  # any one of them will do
    phrase: str = ""


def gather(question: BisectQuestion, bug: Iterable[VersionRun], others: Iterable[VersionRun], dump: str) -> list[Clue]:
    """`bug` holds runs that show it, `others` runs that fail otherwise, and `dump` the IR after each pass."""
    bug, failure = list(bug), question.failure
    texts = [*question.bug.texts, *(run.text for run in bug), *([failure.message] if failure else [])]
    texts += [re.sub(r"\\[a-zA-Z]|[.*+?|^$]", ":", regex).replace("\\", "") for regex in question.bug.regexes]
    if question.bug.mismatch or question.bug.test:
        texts = []  # such a message is ours, not the tool's
    named = [name for run in bug for name in run.names] + ([failure.op] if failure else [])
    named += re.findall(r"\b[a-z]\w*(?:\.[a-z]\w+)+", " ".join([*question.bug.texts, question.bug.emits or ""]))
    found = [
        *(Clue(f'the error\'s text "{phrase}"', 6, phrase=phrase) for text in texts for phrase in _phrases(text)),
        *(_named(name, "which the failure names", 4) for name in named if name),
        *(
            Clue(f"the failing pass {name}", 4, (name, name.removesuffix("Pass"), flag))
            for name, flag in _FAILED_PASS.findall(dump)[:1]
        ),
        *(_named(op, "an op of the repro", 3) for op in ops_of(question)),
        *(Clue(f"{name}, a pass of the command", 2, (name, _camel(name))) for name in _passes(question)),
        *(_named(name, "which another failure in the range names", 2) for run in others for name in run.names[:1]),
        *(_named(op, "an op that appears as the repro is lowered", 1) for op in _ops(dump)),
    ]
    # Each at its greatest weight.
    return list({(clue.words[:1], clue.phrase): clue for clue in reversed(found)}.values())


def ops_of(question: BisectQuestion) -> list[str]:
    return _ops(question.format.as_ir(question.file)[:_MOST_TEXT])


def ir_dumps(question: BisectQuestion, oracle: Oracle | None) -> str:
    """The IR after each pass, where the tool is one that can print it."""
    if oracle is None or question.bug.test or question.format.is_text_form(question.file):
        return ""
    found = stages.of(oracle.tool)
    driver = next((words for words in reversed(found) if runs_passes(words)), None)
    if driver is None:
        return ""
    driver += [flag for flag in _DUMP_FLAGS if flag[1:].partition("=")[0] not in str(driver)]
    with oracle.under(replace(stages.replaced(oracle.tool, found), device=None), Bug()) as printing:
        runs = service.Runs(longest=min(question.seconds, 120), deadline=question.deadline)
        return runs.ask(service.Question("dumps", printing, OnDisk(question.file))).run.stderr


def spellings(op: str) -> tuple[str, ...]:
    """An op as IR and as C++ name it: `torch.aten.view` is also `aten.view` and `AtenViewOp`."""
    dialect, _, rest = op.partition(".")
    if dialect == "onnx":
        snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", rest).lower()
        return op, rest, f"ONNX{rest}Op", *([snake] if "_" in snake else [])
    return op, f"{_camel(rest)}Op", *([rest] if re.search(r"[._]", rest) else [])


def _camel(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in re.split(r"[._-]", name))


def _passes(question: BisectQuestion) -> list[str]:
    """Those of an opt tool's pipeline, or of its flags."""
    commands = programs.commands(question.bug, question.tool)
    words = [word for each in commands if programs.is_compiler(Path(each[0]).name) for word in each[1:]]
    names = re.findall(
        r"(?:^--?|[(,=])([a-z][a-z\d-]{2,})(?=$|[,){=])", re.sub(r"\{[^{}]*\}", "", "\n".join(words)), re.M
    )
    return [name for name in dict.fromkeys(names) if not name.startswith(("pass-pipeline", "mlir-", "iree-hal-"))]


def _named(name: str, role: str, weight: float) -> Clue:
    if "::" in name or "." not in name:  # a function from a stack, or an ONNX op from a message
        parts = re.sub(r"<.*>", "", name).split("::")
        own = parts[-2] if len(parts) > 1 and re.match(r"matchAndRewrite|runOnOperation|operator", parts[-1]) else ""
        return Clue(f"{own or parts[-1]}, {role}", weight, (own or parts[-1],))
    return Clue(f"{name}, {role}", weight, spellings(name))


def _ops(text: str) -> list[str]:
    found = dict.fromkeys(plain or onnx for plain, onnx in _OP.findall(text))
    return [op for op in found if not _BOILERPLATE.match(op)]


def _phrases(message: str) -> Iterator[str]:
    """The stretches of a message that stand in the source as they are."""
    for piece in _VARIABLE.split(message):
        piece = piece.strip(" ,.")
        if len(piece) >= 12 and not _GENERIC.search(piece):
            yield piece
