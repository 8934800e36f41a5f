"""What went wrong in one run, and whether two runs went wrong in the same way."""

import re
import signal
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from oracles import diagnostics, stack
from oracles.diagnostics import Message
from oracles.process import Run

Kind = Literal["error", "crash", "hang", "emits", "mismatch", "test"]

# Messages that say only that an op could not be handled, and so fit every unsupported form of it.
_UNHANDLED = re.compile(
    r"failed to legalize|marked illegal|illegal (?:op|dialect)|Could not find an implementation"
    r"|No Op registered|is not a registered function/op|unsupported op|unhandled op|op (?:is )?not supported",
    re.IGNORECASE,
)
_OP_NAMES = (
    r"(?:operation|op) '([\w]+\.[\w.]+)'|'(\w+\.[\w.]+)' op",
    r"op_type:(\w+)|Op \((\w+)\)|running (\w+) node|implementation for (\w+)\(|No Op registered for (\w+)"
    r"|Adapter (?:From|To) Version \S+ for (\w+)|[Oo]p[Tt]ype: (\w+)|Optype \((\w+)\)",
)
_ONNX_OP = re.compile(r'"(onnx\.\w+)"')
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r': (?:%\S+ = )?"[\w.]+"\(.*', ""),  # the op, printed inline
        (r"#[\w.]+<.*>", "#A"),
        (r", node name: [^\s)]*", ""),
        (
            r"(?<![\w.])(?!(?:op|operation) )(?<!op )(?<!operation )'(?![\w.!]+<|[fi]\d+')[^'\s]*'(?! op)",
            "'X'",
        ),
        (r'"[^"\s]*"', '"X"'),
        (r"(?i)\b((?:node )?name: ?)[^\s,)]*", r"\1X"),
        (r"\b(Node|node|arg|input|output|Input|Output) \([^()\s]*\)", r"\1 (X)"),
        (r"[%@^][\w$.#-]+", "%"),
        (r"[\w.+-]*/[\w./+-]+", "PATH"),
        (r"(?<=<)(?:(?:\d+|\?|\[\d+\])x)+", ""),
        (r"\b\w+_\d+(?:_\w+)?\b", "X"),
        (r"\b0x[0-9a-fA-F]+\b|(?<![A-Za-z\d])\d+(?:\.\d+)?(?:e[-+]?\d+)?", "N"),
        (r"(?<=[\[{(])(?:-?N|\?)(?:, ?(?:-?N|\?))*(?=[\]})])", "N"),
        (r"\s+", " "),
    )
]


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str
    op: str = ""  # the op that the message names; for `torch.operator`, the ONNX op inside
    form: str = ""  # that op's attributes and types without sizes, where it only "could not be handled"
    stage: str = ""  # of a built-in tool: import, compile, load, run or check
    status: int = 0
    signal: int = 0
    frames: tuple[stack.Frame, ...] = ()
    lines: tuple[int, ...] = ()  # in the file under test, the blamed one first
    source: str = ""  # the ONNX op at the blamed line of an imported model ...
    ordinal: int = -1  # ... and how many of its kind come before it
    excess: float = 0.0  # of a mismatch: the worst difference, in tolerances
    finite: bool = True  # of a mismatch: the reference has no NaN or infinity

    @property
    def is_unhandled_op(self) -> bool:
        return self.kind == "error" and bool(_UNHANDLED.search(self.message))

    @property
    def wording(self) -> str:
        """The message without names, numbers and sizes."""
        return normalise(self.message) if self.kind in ("error", "crash") else ""

    @property
    def signature(self) -> str:
        """One line that is the same for failures of one kind, whatever the file."""
        place = stack.place(self.frames)
        op = f"[{self.op}]" if self.op and self.op not in self.wording else ""
        return " ".join(filter(None, (f"{self.kind}:", self.wording, op, place and f"in {place}")))

    @property
    def summary(self) -> str:
        place = stack.place(self.frames)
        text = self.message if len(self.message) <= 500 else self.message[:497] + "..."
        return f"{text} in {place}" if place else text

    def same_as(self, other: "Failure") -> bool:
        """The tight pin, which holds within one build of a tool. `self` is the failure first seen."""
        if (self.kind, self.stage) != (other.kind, other.stage):
            return False
        if self.kind == "mismatch":
            # A difference that has faded to the edge of the tolerance is rounding, not the bug.
            return other.excess >= min(self.excess / 2, 10) and (other.finite or not self.finite)
        if self.kind == "crash" and not stack.same_place(self.frames, other.frames):
            return False
        mine = (self.wording, self.op, self.form, self.signal, self.status == 0)
        return mine == (other.wording, other.op, other.form, other.signal, other.status == 0)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Failure":
        failure = Failure(**{key: fields[key] for key in Failure.__dataclass_fields__ if key in fields})
        frames = stack.below_raising(tuple(stack.Frame(**frame) for frame in fields.get("frames", ())))
        return replace(failure, frames=frames, lines=tuple(failure.lines))


def normalise(message: str) -> str:
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    return message.strip()


def failures(run: Run, file: Path, patterns: list[re.Pattern[str]]) -> tuple[list[Failure], Failure | None]:
    """The failures of a finished run that match all of `patterns`, and its first failure, if it has one."""
    # A run that succeeds prints its result, in which "error:" may be any string.
    output = diagnostics.plain(run.stderr if run.status == 0 else run.output)
    messages = diagnostics.messages(output)
    errors = [message for message in messages if message.is_error]
    matching = _matching(errors if run.status == 0 else messages, patterns) if patterns else errors
    if run.status and (stack.fatal_signal(run.status) or stack.has_dump(output)):
        crash = _crash(run, output)
        return ([crash] if matching or not patterns else []), crash
    if run.status and not errors:
        said = [message for message in diagnostics.messages(run.stderr) or messages[-1:] if message.text]
        errors = [next((m for m in said if not m.is_diagnostic), Message(f"exit status {run.status}"))]
        matching = matching if patterns else errors
    first = _error(errors[0], run, file) if errors else None
    return [_error(message, run, file) for message in matching[:200]], first


def _matching(messages: list[Message], patterns: list[re.Pattern[str]]) -> list[Message]:
    """Messages that match every pattern; failing that, those that match one where others match the rest."""

    def said(message: Message, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(message.text) or pattern.search(message.printed))

    def noted(message: Message, pattern: re.Pattern[str]) -> bool:
        # Old IREE names the op only in its note. A function's body in a note is an echo, though.
        lines = [line for line in message.details if not line[:1].isspace()] + message.current_operation
        joined = " ".join([message.text, *message.current_operation])
        return said(message, pattern) or any(pattern.search(line) for line in (*lines, joined))

    messages = [message for message in messages if message.is_error or not message.is_diagnostic]
    messages.sort(key=lambda message: not message.is_error)
    for holds in (said, noted):
        if found := [m for m in messages if all(holds(m, pattern) for pattern in patterns)]:
            return found
    if all(any(noted(message, pattern) for message in messages) for pattern in patterns):
        return [message for message in messages if noted(message, patterns[0])]
    return []


def _crash(run: Run, output: str) -> Failure:
    number = stack.fatal_signal(run.status)
    message = stack.assertion(output) or (signal.Signals(number).name if number else "crash")
    return Failure("crash", message, status=run.status, signal=number, frames=stack.frames(output))


def _error(message: Message, run: Run, file: Path) -> Failure:
    operation = message.current_operation
    op = _op_name(message, operation)
    places = [(message.file, message.line), *message.notes_at]
    lines = [line for name, line in places if line and Path(name).name in (file.name, "<stdin>", "-")]
    source = _ONNX_OP.search(message.echo)
    failure = Failure(
        "error", message.text, op, status=run.status,
        lines=tuple(dict.fromkeys(lines))[:8], source=source[1] if source else "",
    )  # fmt: skip
    return replace(failure, form=_form(operation)) if failure.is_unhandled_op else failure


def _op_name(message: Message, operation: list[str]) -> str:
    named = next((m for pattern in _OP_NAMES if (m := re.search(pattern, message.text))), None)
    printed = re.search(r'"([\w.]+)"\(', operation[0]) if operation else None
    op = next(filter(None, named.groups())) if named else printed[1] if printed else ""
    if op == "torch.operator" and (inner := _ONNX_OP.search(operation[0] if operation else message.echo)):
        return inner[1]
    return op


def _form(operation: list[str]) -> str:
    """An op in generic form, without its value names, bodies, static sizes and large constants."""
    text = " ".join(operation).partition(" loc(")[0]
    text = re.sub(r"^%\S+ = ", "", text)
    text = re.sub(r"%[\w#$.]+|@[\w$.]+|(?<=[#^])[a-z_]+\d*\b(?![.<])", "%", text)
    text = re.sub(r'dense(?:_resource)?<(?:"0x\w*"|[^<>]{200,}|[A-Za-z_]\w{5,})>', "dense<>", text)
    text = re.sub(r"(?<=[<x])\d+(?=x)", "N", text)
    return re.sub(r"(?<=tensor<\[)[\d?,]*", lambda dims: re.sub(r"\d+", "N", dims[0]), text)
