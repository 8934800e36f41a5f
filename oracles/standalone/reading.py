"""Finds the errors or the crash in what a tool printed."""

from __future__ import annotations

import itertools
import mmap
import re
import signal
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import diagnostics, stack, wording
from .diagnostics import Message
from .failure import Failure
from .framing import without_framing

_OP_NAMES = (
    r"(?:operation|op) '(\w+\.[\w.]+)'|'(\w+\.[\w.]+)' op",
    r"op_type:(\w+)|Op \((\w+)\)|running (\w+) node|implementation for (\w+)\(|No Op registered for (\w+)"
    r"|Adapter (?:From|To) Version \S{1,40} for (\w+)|[Oo]p[Tt]ype: (\w+)|Optype \((\w+)\)",
)
_ONNX_OP = re.compile(r'"(onnx\.\w+)"')
_OPERATOR = re.compile(r'(?:name = |torch\.operator )"([\w.]+)"')
# A type, a shape, or an operand by its number.
_PART = re.compile(
    r"\b(?:v?tensor|memref|vector|seq)[<(]|'(?:[su]?i\d+|b?f\d\w{0,12}|index)'|\b(?:operand|result|argument) #\d"
    r"|[\[{(]-?\d{1,20}(?:, ?-?\d{1,20})+[\]})]"
)
_OP = r"[A-Za-z][\w.:-]{0,200}"
_LIST_OF_OPS = re.compile(rf"(.{{1,400}}\b(?i:ops|operations|operators)\b[^:]{{0,80}}: )({_OP}(?:, {_OP})+)")
_PLAIN_WORDS = {"from", "into", "with", "name", "func", "type", "value", "operation", "operand", "torch"}
_CONTEXT = 3  # lines
_NOISE = 300  # lines at each end of a stream


@dataclass(frozen=True)
class Finished:
    """How a process ended, and what it printed."""

    status: int
    stdout: str = ""
    stderr: str = ""

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stderr, self.stdout)))


def failures(
    run: Finished, file: Path, patterns: list[re.Pattern[str]], noise: Collection[str] = (), framing: Sequence[str] = ()
) -> tuple[list[Failure], Failure | None]:
    """The failures of a finished run that match all of `patterns`, and its first failure, if it has one.

    `noise` holds the lines that runs without the bug print too. They are the failure only where nothing else is.
    `framing` holds those that the tool prints around any failure. They are never the failure.
    """
    if not framing:
        return _failures(run, file, patterns, noise)

    def is_framing(line: str) -> bool:
        return framing_key(line, file) in framing

    unframed = Finished(run.status, without_framing(run.stdout, is_framing), without_framing(run.stderr, is_framing))
    found, first = _failures(unframed, file, patterns, noise)
    if first and not found and _failures(run, file, patterns, noise)[0]:
        # The user has named the framing, and the bug is the reason within it.
        found = [first]
    return [replace(each, framing=tuple(framing)) for each in found], first and replace(first, framing=tuple(framing))


def framing_key(line: str, file: Path) -> str:
    return noise_key(_without_path(line[: diagnostics.LONGEST_LINE], file))


def _failures(
    run: Finished, file: Path, patterns: list[re.Pattern[str]], noise: Collection[str]
) -> tuple[list[Failure], Failure | None]:
    def is_noise(message: Message) -> bool:
        return bool(noise) and noise_key(_without_path(message.text, file)) in noise

    # A run that succeeds prints its result, in which "error:" may be any string.
    output = diagnostics.plain(run.stderr if run.status == 0 else run.output)
    messages = diagnostics.messages(output)
    errors = [message for message in messages if message.is_error and not message.is_handled]
    matching = (
        sorted(_matching(errors if run.status == 0 else messages, patterns)[:200], key=is_noise) if patterns else []
    )
    if run.status and (stack.fatal_signal(run.status) or stack.has_dump(output) or _hides_assertion(messages)):
        crash = _crash(run, output, file)
        return ([crash] if matching or not patterns else []), crash
    found = [_error(message, run, file) for message in errors[: 10 if patterns else 200] if not is_noise(message)]
    handled = [_error(message, run, file) for message in messages if message.is_handled][-_CONTEXT:]
    if handled and found and errors[0].is_exception:  # the last exception may fit any cause, so the others count too
        op = found[0].op or handled[-1].op
        found[0] = replace(found[0], op=op, context=tuple(each.message for each in handled))
    if run.status and not found:
        said = diagnostics.messages(run.stderr)[-_NOISE:]
        # What comes before an error that is noise is no failure either: the tool went on.
        after = max((n + 1 for n, message in enumerate(said) if message.is_error), default=0)
        streams = [said[after:]] if errors else [said, diagnostics.messages(run.stdout)[-_NOISE:]]
        lines = ([m for m in each if m.text and not m.is_diagnostic and not is_noise(m)] for each in streams)
        *before, last = next(filter(None, lines), [Message(f"exit status {run.status}")])[-1 - _CONTEXT :]
        found = [_error(last, run, file, tuple(_without_path(m.text, file) for m in before))]
    found = [each for failure in found for each in _one_for_each_op(failure, [])]
    if not patterns:
        return found, next(iter(found), None)
    wanted = [each for message in matching for each in _one_for_each_op(_error(message, run, file), patterns)]
    return wanted, next(iter(found), None)


def _one_for_each_op(failure: Failure, patterns: list[re.Pattern[str]]) -> list[Failure]:
    """An error that lists all the ops that a tool can't handle is a failure for each. Any one of them is a repro."""
    listing = _LIST_OF_OPS.fullmatch(failure.message) if ", " in failure.message else None
    if not listing:
        return [failure]
    messages = [listing[1] + op for op in listing[2].split(", ")]
    wanted = [message for message in messages if all(pattern.search(message) for pattern in patterns)]
    return [replace(failure, message=message) for message in wanted] or [failure]


def _hides_assertion(messages: list[Message]) -> bool:
    """A tool may catch an abort, and report it in words that fit them all."""
    first = next((n for n, message in enumerate(messages) if message.is_error), 0)
    return any(stack.FAILED_ASSERT.search(message.text) for message in messages[:first])


def noise_key(line: str) -> str:
    return wording.key(line)


def noise_of(run: Finished, file: Path | None = None) -> Iterator[str]:
    """What a run without the bug printed."""
    for stream in (run.stderr, run.stdout):
        said = diagnostics.messages(stream)
        for message in itertools.chain(said[:_NOISE], said[_NOISE:][-_NOISE:]):
            yield noise_key(_without_path(message.text, file) if file else message.text)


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


def _crash(run: Finished, output: str, file: Path) -> Failure:
    number = stack.fatal_signal(run.status)
    message = _without_path(stack.assertion(output), file) or (signal.Signals(number).name if number else "crash")
    return Failure("crash", message, status=run.status, signal=number, frames=stack.frames(output))


def _error(message: Message, run: Finished, file: Path, context: tuple[str, ...] = ()) -> Failure:
    operation = message.current_operation
    op = _op_name(message, operation)
    places = [(message.file, message.line), *message.notes_at]
    # In a pipe, standard input holds what an earlier stage made of the file.
    own = (
        (file.name, "<stdin>", "-") if message.file in ("<stdin>", "-") and _holds(file, message.echo) else (file.name,)
    )
    lines = [line for name, line in places if line and Path(name).name in own]
    source = _ONNX_OP.search(message.echo)
    failure = Failure(
        "error",
        _without_path(message.text, file),
        op,
        status=run.status,
        context=context,
        lines=tuple(dict.fromkeys(lines))[:8],
        source=source[1] if source else "",
        part=_part(message, op, operation),
    )
    # The types of an op with a body, such as a function or a loop, are those of whatever the body uses.
    return replace(failure, form=_form(operation)) if len(operation) == 1 or failure.is_unhandled_op else failure


def _holds(file: Path, line: str) -> bool:
    if not (line and file.is_file() and file.stat().st_size):
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return mapped.find(line.encode()) >= 0


def _without_path(text: str, file: Path) -> str:
    own = (
        rf"{re.escape(str(file))}|(?<![\w/.-]){re.escape(file.name)}(?![\w-])" if file.suffix else re.escape(str(file))
    )
    return re.sub(own, wording.OWN_FILE, text)


def _part(message: Message, op: str, operation: list[str]) -> str:
    """What the message says matters of an op: a type or shape, or a word that the op is written with."""
    text = re.sub(r': (?:%\S{1,400} = )?"[\w.]{1,400}"\(.*', "", message.text)
    if found := _PART.search(text):
        return "operand" if "#" in found[0] else "type"
    written = re.sub(r'"[^"]{0,400}"|[%@^#!][\w$.]+|//.*', " ", " ".join([*operation, message.echo]))
    own = set(re.findall("[a-z]{4,}", written)) - set(re.findall("[a-z]+", op.lower())) - _PLAIN_WORDS
    own -= set(re.findall("[a-z]+", " ".join(re.findall(r"(?<!\w)\w+\.[\w.]+", written))))
    return next((word for word in re.findall("[a-z]{4,}", text) if word in own), "")


def _op_name(message: Message, operation: list[str]) -> str:
    named = next((m for pattern in _OP_NAMES if (m := re.search(pattern, wording.unwrapped(message.text)))), None)
    printed = re.search(r'"([\w.]+)"\(', operation[0]) if operation else None
    op = next(filter(None, named.groups())) if named else printed[1] if printed else ""
    if op == "torch.operator" and (inner := _OPERATOR.search(operation[0] if operation else message.echo)):
        return inner[1]
    return op


def _form(operation: list[str]) -> str:
    """An op in generic form, without its value names, bodies, static sizes and large constants."""
    text = " ".join(operation).partition(" loc(")[0]
    text = re.sub(r"^%\S+ = ", "", text)
    text = re.sub(r"%[\w#$.]+|@[\w$.]+|(?<=[#^])[a-z_]+\d*\b(?![.<])", "%", text)
    text = re.sub(r'dense(?:_resource)?<(?:"0x\w*"|[^<>]{200,}|[A-Za-z_]\w{5,})>', "dense<>", text)
    text = re.sub(r"(?<=[<x])\d{1,20}(?=x)", "N", text)
    return re.sub(r"(?<=tensor<\[)[\d?,]*", lambda dims: re.sub(r"\d+", "N", dims[0]), text)
