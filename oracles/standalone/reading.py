"""Finds the errors or the crash in what a tool printed."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, replace
from pathlib import Path

from . import diagnostics, stack
from .diagnostics import Message
from .failure import Failure

_OP_NAMES = (
    r"(?:operation|op) '([\w]+\.[\w.]+)'|'(\w+\.[\w.]+)' op",
    r"op_type:(\w+)|Op \((\w+)\)|running (\w+) node|implementation for (\w+)\(|No Op registered for (\w+)"
    r"|Adapter (?:From|To) Version \S+ for (\w+)|[Oo]p[Tt]ype: (\w+)|Optype \((\w+)\)",
)
_ONNX_OP = re.compile(r'"(onnx\.\w+)"')


@dataclass(frozen=True)
class Finished:
    """How a process ended, and what it printed."""

    status: int
    stdout: str = ""
    stderr: str = ""

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stderr, self.stdout)))


def failures(run: Finished, file: Path, patterns: list[re.Pattern[str]]) -> tuple[list[Failure], Failure | None]:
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


def _crash(run: Finished, output: str) -> Failure:
    number = stack.fatal_signal(run.status)
    message = stack.assertion(output) or (signal.Signals(number).name if number else "crash")
    return Failure("crash", message, status=run.status, signal=number, frames=stack.frames(output))


def _error(message: Message, run: Finished, file: Path) -> Failure:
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
