"""What a reduction tells whoever watches it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Snapshot:
    """Where a reduction stands."""

    strategy: str
    ops: int
    bytes: int
    runs: int
    seconds: float


class Progress:
    """Hears everything and shows nothing."""

    def note(self, text: str) -> None:
        pass

    def step(self, step: Snapshot, is_gain: bool) -> None:
        pass

    def agrees(self, question: str) -> bool:
        """Whether a person has said yes."""
        return False
