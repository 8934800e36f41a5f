"""What a comparison of a tool with its reference has measured."""

from __future__ import annotations

from dataclasses import dataclass

# The quantities that can be compared. The first two are in seconds.
CPU, WALL, METRIC = "CPU time", "wall time", "the metric"


@dataclass(frozen=True)
class Measurement:
    """The ratio of the tool's amount to the reference's, from pairs of runs."""

    quantity: str
    amount: float
    reference_amount: float
    ratio: float
    # The bounds of the ratio's confidence interval.
    low: float
    high: float
    pairs: int
    # The standard deviation of the logarithm of one pair's ratio.
    spread: float = 0.0
    # What the tool adds even for a program with no ops, where that was measured.
    added_without_ops: float = 0.0

    @property
    def added(self) -> float:
        """How much more the tool takes. The ratio is used, since it does not drift with the machine's speed."""
        return self.amount * (1 - 1 / self.ratio)

    @property
    def ratio_text(self) -> str:
        if self.low == self.high:
            return f"{self.ratio:.3g} times"
        return f"{self.ratio:.3g} times ({self.low:.3g} to {self.high:.3g})"

    @property
    def amounts_text(self) -> str:
        return f"{amount_text(self.amount, self.quantity)} against {amount_text(self.reference_amount, self.quantity)}"

    @property
    def text(self) -> str:
        return f"{self.quantity} is {self.ratio_text} the reference's: {self.amounts_text}"


def amount_text(amount: float, quantity: str = WALL) -> str:
    if quantity == METRIC:
        return f"{amount:.12g}"
    return f"{amount:.2f} s" if amount >= 0.9995 else f"{amount * 1000:.3g} ms"
