"""The strategies for a command, bold guesses first. Their context is the failing pass's name, if it is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from strategies.base import Search, Strategy
from strategies.command import parts
from strategies.command.parts import CommandPart, Gone, PartKind


@dataclass(frozen=True)
class Commands:
    """The commands of one tool: one, or the stages of a shell line."""

    trees: tuple[tuple[CommandPart, ...], ...]
    gone: Gone = frozenset()

    @property
    def words(self) -> list[list[str]]:
        return [parts.words(tree, self.gone) for tree in self.trees]

    def left(self, *kinds: PartKind) -> list[CommandPart]:
        return [part for tree in self.trees for part in parts.walk(tree, self.gone) if part.kind in kinds]


def _steps(commands: Commands, _: str) -> list[CommandPart]:
    return commands.left(PartKind.FLAG, PartKind.PASS)


def _others(commands: Commands, failing: str) -> list[CommandPart]:
    steps = _steps(commands, failing)
    kept = next((step for step in steps if step.name == failing), None)
    return [step for step in steps if step is not kept] if kept else []


def _later(commands: Commands, failing: str) -> list[CommandPart]:
    steps = _steps(commands, failing)
    return steps[max((n + 1 for n, step in enumerate(steps) if step.name == failing), default=len(steps)) :]


def _options(commands: Commands, _: str) -> list[CommandPart]:
    return commands.left(PartKind.OPTION)


def _drop(commands: Commands, chosen: Sequence[CommandPart], _: str) -> Commands:
    return replace(commands, gone=commands.gone | set(chosen))


STRATEGIES: Sequence[Strategy[Commands, str]] = (
    Strategy("alone", "keep only the failing pass", _others, _drop, Search.WHOLE),
    Strategy("later", "drop all that follows the failing pass", _later, _drop, Search.WHOLE),
    Strategy("passes", "drop flags and passes", _steps, _drop),
    Strategy("options", "drop options of passes", _options, _drop),
)
