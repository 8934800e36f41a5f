"""RNN, GRU and LSTM, a step at a time, by the equations of their specification."""

import numpy as np

from strategies.rewrites.base import Site, require

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_MOST_STEPS = 200
_X, _WEIGHTS, _RECURRENCE, _BIAS, _LENGTHS, _INITIAL_H, _INITIAL_C, _PEEPHOLES = range(8)


def unrolled(site: Site) -> list[str]:
    """With the usual activations."""
    given = site.attributes
    require(not given.keys() & {"activations", "clip"} and not given.get("input_forget"))
    is_batch_first = bool(given.get("layout"))
    x = site.widened(site.input(_X))
    if is_batch_first:
        x = site.op("Transpose", x, perm=[1, 0, 2])
    steps = site.size(site.input(_X), 1 if is_batch_first else 0)
    batch = site.size(site.input(_X), 0 if is_batch_first else 1)
    directions, _, hidden = site.shape(site.input(_RECURRENCE))
    require(0 < steps <= _MOST_STEPS and batch)

    rows: dict[tuple[int, int], str] = {}
    ends: list[list[str]] = []
    for direction in range(directions):
        cell = _Cell(site, direction, batch, hidden)
        is_reversed = direction == 1 or given.get("direction") == b"reverse"
        for step in reversed(range(steps)) if is_reversed else range(steps):
            rows[step, direction] = cell.step(step, site.op("Gather", x, site.constant(step), axis=0))
        ends.append(cell.final_states())

    every = site.op("Concat", *(rows[key] for key in sorted(rows)), axis=0)
    results = [site.reshape(every, [steps, directions, batch, hidden])]
    for states in zip(*ends, strict=True):
        results.append(site.reshape(site.op("Concat", *states, axis=0), [directions, batch, hidden]))
    if is_batch_first:
        results = [site.op("Transpose", each, perm=[1, 0, 2] if n else [2, 0, 1, 3]) for n, each in enumerate(results)]
    return [site.narrowed(each, site.input(_X)) for each in results]


class _Cell:
    """One direction, with its state."""

    def __init__(self, site: Site, direction: int, batch: int, hidden: int) -> None:
        self._site = site
        self._direction = direction
        self._hidden = hidden
        self._zeros = site.number(np.zeros((batch, hidden)), site.input(_X))
        state_axis = site.attributes.get("layout", 0)
        self._h = self._own(_INITIAL_H, state_axis) if site.input(_INITIAL_H) else self._zeros
        self._c = self._own(_INITIAL_C, state_axis) if site.input(_INITIAL_C) else self._zeros
        self._weights = [site.op("Transpose", self._own(n), perm=[1, 0]) for n in (_WEIGHTS, _RECURRENCE)]

    def step(self, step: int, x: str) -> str:
        """Gives the step's row of the first output. Past a sequence's end, that is zero and the state stays."""
        kind = self._site.node.op_type
        if kind == "LSTM":
            h, c = self._lstm(x)
            self._c = self._within_length(step, c, self._c)
        else:
            h = self._gru(x) if kind == "GRU" else self._site.op("Tanh", self._gate_input(x, 0))
        self._h = self._within_length(step, h, self._h)
        return self._within_length(step, h, self._zeros)

    def final_states(self) -> list[str]:
        """Those of an empty sequence are zero, and not the initial ones."""
        return [self._within_length(0, state, self._zeros) for state in (self._h, self._c)]

    def _gru(self, x: str) -> str:
        op = self._site.op
        update = op("Sigmoid", self._gate_input(x, 0))
        reset = op("Sigmoid", self._gate_input(x, 1))
        if self._site.attributes.get("linear_before_reset"):
            kept = op("Mul", reset, self._term(self._h, 1, 2))
        else:
            kept = self._term(op("Mul", reset, self._h), 1, 2)
        new = op("Tanh", op("Add", self._term(x, 0, 2), kept))
        share_of_new = op("Sub", self._site.number(1, self._site.input(_X)), update)
        return op("Add", op("Mul", share_of_new, new), op("Mul", update, self._h))

    def _lstm(self, x: str) -> tuple[str, str]:
        """The gates stand in the order input, output, forget, cell."""
        op = self._site.op

        def gate(number: int, c: str) -> str:
            total = self._gate_input(x, number)
            if self._site.input(_PEEPHOLES):
                total = op("Add", total, op("Mul", self._part(self._own(_PEEPHOLES), number), c))
            return op("Sigmoid", total)

        kept = op("Mul", gate(2, self._c), self._c)
        added = op("Mul", gate(0, self._c), op("Tanh", self._gate_input(x, 3)))
        c = op("Add", kept, added)
        return op("Mul", gate(1, c), op("Tanh", c)), c

    def _within_length(self, step: int, value: str, otherwise: str) -> str:
        site = self._site
        if not site.input(_LENGTHS):
            return value
        is_within = site.op("Greater", site.reshape(site.input(_LENGTHS), [-1, 1]), site.constant(step, np.int32))
        return site.op("Where", is_within, value, otherwise)

    def _gate_input(self, x: str, gate: int) -> str:
        return self._site.op("Add", self._term(x, 0, gate), self._term(self._h, 1, gate))

    def _term(self, value: str, side: int, gate: int) -> str:
        """Side 0 is the input's weights and bias, and side 1 the state's."""
        site = self._site
        product = site.op("MatMul", value, self._part(self._weights[side], gate))
        if not site.input(_BIAS):
            return product
        return site.op("Add", product, self._part(self._own(_BIAS), side * GATES[site.node.op_type] + gate))

    def _own(self, position: int, axis: int = 0) -> str:
        """This direction's part of an operand."""
        site = self._site
        return site.op("Gather", site.widened(site.input(position)), site.constant(self._direction), axis=axis)

    def _part(self, name: str, number: int) -> str:
        bounds = (number * self._hidden, (number + 1) * self._hidden, -1)
        return self._site.op("Slice", name, *(self._site.constant([each]) for each in bounds))
