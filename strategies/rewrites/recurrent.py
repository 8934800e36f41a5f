"""RNN, GRU and LSTM, a step at a time, by the equations of their specification."""

import numpy as np

from strategies.rewrites.base import Site, require

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_MOST_STEPS = 200


def unrolled(site: Site) -> list[str]:
    """With the usual activations, and sequences of one length."""
    given = site.attributes
    require(not (site.input(4) or given.keys() & {"activations", "clip"} or given.get("input_forget")))
    x = site.op("Transpose", site.input(0), perm=[1, 0, 2]) if given.get("layout") else site.input(0)
    steps, batch = site.shape(site.input(0))[:2][:: -1 if given.get("layout") else 1]
    directions, _, hidden = site.shape(site.input(2))
    require(0 < steps <= _MOST_STEPS)
    ends, rows = list[list[str]](), dict[tuple[int, int], str]()
    for direction in range(directions):
        cell = _Cell(site, direction, batch, hidden)
        for step in range(steps)[:: -1 if direction or given.get("direction") == b"reverse" else 1]:
            rows[step, direction] = cell.step(site.op("Gather", x, site.constant(step), axis=0))
        ends.append([cell.h, cell.c])
    every = site.op("Concat", *(rows[key] for key in sorted(rows)), axis=0)
    results = [site.reshape(every, [steps, directions, batch, hidden])]
    for states in zip(*ends, strict=True):
        results.append(site.reshape(site.op("Concat", *states, axis=0), [directions, batch, hidden]))
    if given.get("layout"):
        return [site.op("Transpose", each, perm=[1, 0, 2] if n else [2, 0, 1, 3]) for n, each in enumerate(results)]
    return results


class _Cell:
    """One direction, with its state."""

    def __init__(self, site: Site, direction: int, batch: int, hidden: int) -> None:
        self._site, self._direction, self._hidden = site, direction, hidden
        zeros = site.constant(np.zeros((batch, hidden)), site.dtype(site.input(0)))
        self.h, self.c = (self._own(n, site.attributes.get("layout", 0)) if site.input(n) else zeros for n in (5, 6))
        self._weights = [site.op("Transpose", self._own(n), perm=[1, 0]) for n in (1, 2)]

    def step(self, x: str) -> str:
        op, kind = self._site.op, self._site.node.op_type

        def gate(n: int, activation: str = "Sigmoid", peephole: int | None = None) -> str:
            total = op("Add", self._term(x, 0, n), self._term(self.h, 1, n))
            if peephole is not None and self._site.input(7):
                total = op("Add", total, op("Mul", self._part(self._own(7), peephole), self.c))
            return op(activation, total)

        if kind == "RNN":
            self.h = gate(0, "Tanh")
        elif kind == "GRU":
            update, reset = gate(0), gate(1)
            if self._site.attributes.get("linear_before_reset"):
                kept = op("Mul", reset, self._term(self.h, 1, 2))
            else:
                kept = self._term(op("Mul", reset, self.h), 1, 2)
            new = op("Tanh", op("Add", self._term(x, 0, 2), kept))
            self.h = op("Add", new, op("Mul", update, op("Sub", self.h, new)))
        else:  # its gates stand in the order input, output, forget, cell
            self.c = op("Add", op("Mul", gate(2, peephole=2), self.c), op("Mul", gate(0, peephole=0), gate(3, "Tanh")))
            self.h = op("Mul", gate(1, peephole=1), op("Tanh", self.c))
        return self.h

    def _term(self, value: str, side: int, gate: int) -> str:
        """Side 0 is the input's weights and bias, and side 1 the state's."""
        site = self._site
        product = site.op("MatMul", value, self._part(self._weights[side], gate))
        position = side * GATES[site.node.op_type] + gate
        return site.op("Add", product, self._part(self._own(3), position)) if site.input(3) else product

    def _own(self, position: int, axis: int = 0) -> str:
        return self._site.op("Gather", self._site.input(position), self._site.constant(self._direction), axis=axis)

    def _part(self, name: str, n: int) -> str:
        ends = (self._site.constant([each]) for each in (n * self._hidden, (n + 1) * self._hidden, -1))
        return self._site.op("Slice", name, *ends)
