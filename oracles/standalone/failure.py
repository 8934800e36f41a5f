"""What went wrong in one run."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from . import stack

# Messages that say only that an op could not be handled, and so fit every unsupported form of it.
_UNHANDLED = re.compile(
    r"failed to legalize|marked illegal|illegal (?:op|dialect)|Could not find an implementation"
    r"|No Op registered|is not a registered function/op|unsupported op|unhandled op|op (?:is )?not supported",
    re.IGNORECASE,
)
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
    """What a run showed, as far as it tells one bug from another."""

    kind: str  # the name of a kind of bug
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
        return bool(_UNHANDLED.search(self.message))

    @property
    def wording(self) -> str:
        """The message without names, numbers and sizes."""
        return normalise(self.message)

    @property
    def is_before_data(self) -> bool:
        """Whether it is known to come before the program is given its inputs."""
        return self.stage not in ("", "run")

    @property
    def summary(self) -> str:
        place = stack.place(self.frames)
        text = self.message if len(self.message) <= 500 else self.message[:497] + "..."
        return f"{text} in {place}" if place else text

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Failure:
        failure = Failure(**{key: fields[key] for key in Failure.__dataclass_fields__ if key in fields})
        frames = stack.below_raising(tuple(stack.Frame(**frame) for frame in fields.get("frames", ())))
        return replace(failure, frames=frames, lines=tuple(failure.lines))


def normalise(message: str) -> str:
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    return message.strip()
