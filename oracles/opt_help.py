"""What an `*-opt` tool's own `--help` says of its flags, its passes and their options."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from oracles import process
from oracles.environment import unwrapped

# LLVM indents a flag by 2 spaces, a choice by 4, a pass by 6, and an option of a pass by 8.
_ROW = re.compile(r"(?m)^(?:( {2}| {6}| {8})--?([\w.-]+)(\[?[= ]<[^>]*>)?(?= |\]|$)| {4}=([\w.-]+))")
_NUMBER_TYPE = re.compile(r"=<(?:u?int|u?long|number)>")
_NUMBERS = r"\{?-?\d+(?:\.\d+)?(?:,-?\d+(?:\.\d+)?)*\}?"


@dataclass
class Option:
    """A flag of the tool, or an option of a pass."""

    value_type: str  # as the help spells it, such as `=<uint>`. Nothing for a switch
    choices: list[str] = field(default_factory=list)

    @property
    def takes_text(self) -> bool:
        return bool(self.value_type) and not self.choices and not _NUMBER_TYPE.fullmatch(self.value_type)

    def is_plain(self, value: str | None) -> bool:
        """Whether the value, if any is given, is a truth value, a number or a choice, and so can name nothing."""
        if self.takes_text:  # with no `=`, LLVM takes the next word for the value, unless that is optional
            return self.value_type.startswith("[") if value is None else value == ""
        if self.choices:
            return set((value or "").strip("{}").split(",")) <= {"", *self.choices}
        return not value or bool(re.fullmatch(rf"(?i)true|false|{_NUMBERS}", value))


@dataclass(frozen=True)
class Help:
    """By name, without dashes."""

    flags: dict[str, Option] = field(default_factory=dict)
    passes: dict[str, dict[str, Option]] = field(default_factory=dict)


@cache
def of(program: Path, hidden: bool = False) -> Help:
    run = process.run([unwrapped(program), "--help-hidden" if hidden else "--help"], process.Limits(60))
    found, options, last = Help(), dict[str, Option](), Option("")
    for indent, name, value_type, choice in _ROW.findall(run.stdout):
        if choice:
            last.choices.append(choice)
        elif len(indent) == 6:
            options, last = found.passes.setdefault(name, {}), Option("")
        else:
            last = (found.flags if len(indent) == 2 else options)[name] = Option(value_type)
    return found
