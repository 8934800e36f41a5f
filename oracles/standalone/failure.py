"""What went wrong in one run."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from . import stack, wording
from .measurement import Measurement

# Messages that say only that an op could not be handled, and so fit every unsupported form of it.
_UNHANDLED = re.compile(
    r"failed to legalize|marked illegal|illegal (?:op|dialect)|Could not find an implementation"
    r"|No Op registered|is not a registered function/op|unsupported op|unhandled op|op (?:is )?not supported",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Failure:
    """What a run showed, as far as it tells one bug from another."""

    kind: str  # the name of a kind of bug
    message: str
    op: str = ""  # the op that the message names; for `torch.operator`, the ONNX op inside
    form: str = ""  # that op's attributes and types without sizes, where the tool prints it
    stage: str = ""  # of a built-in tool: import, compile, load, run or check
    status: int = 0
    signal: int = 0
    frames: tuple[stack.Frame, ...] = ()
    lines: tuple[int, ...] = ()  # in the file under test, the blamed one first
    source: str = ""  # the ONNX op at the blamed line of an imported model ...
    ordinal: int = -1  # ... and how many of its kind come before it
    excess: float = 0.0  # of a mismatch: the worst difference, in tolerances
    finite: bool = True  # of a mismatch: the reference has no NaN or infinity
    names: tuple[str, ...] = ()  # the words of the message that the file defines
    part: str = ""  # of the op, where the message says which one matters: a type, an operand, an attribute
    context: tuple[str, ...] = ()  # the lines before a message that does not call itself an error
    stuck_in: str = ""  # of a hang: the program of the command that was running ...
    stuck_at: tuple[int, ...] = ()  # ... and the offsets of the pass in its stack
    framing: tuple[str, ...] = ()  # keys of the lines that the tool prints around any failure, which were passed over
    template: str = ""  # the message with wildcards for what changed when its program was only renamed or reprinted
    manner: str = ""  # of a mismatch: how the worst value is wrong ...
    gap: float = 0.0  # ... and by how much
    measurement: Measurement | None = field(default=None, metadata={"omit_if_empty": True})  # of a slowdown

    @property
    def pins_form(self) -> bool:
        """An op must keep its whole form, unless the message says which part of it matters."""
        return self.is_unhandled_op or not self.part

    @property
    def has_addresses(self) -> bool:
        """They hold only in one build of one program."""
        return bool(self.frames or self.stuck_at)

    @property
    def is_unhandled_op(self) -> bool:
        return bool(_UNHANDLED.search(self.message))

    @property
    def wording(self) -> str:
        """The message without names, numbers and sizes."""
        return wording.normalise(self.message, self.names)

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
        return replace(
            failure,
            frames=tuple(stack.Frame(**frame) for frame in fields.get("frames", ())),
            lines=tuple(failure.lines),
            names=tuple(failure.names),
            framing=tuple(failure.framing),
            context=tuple(failure.context),
            stuck_at=tuple(failure.stuck_at),
            measurement=Measurement(**fields["measurement"]) if fields.get("measurement") else None,
        )
