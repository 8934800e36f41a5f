"""An exported program as a graph of ops. An op goes by its id."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from strategies import links
from strategies.guard import Form
from strategies.outline import DYNAMIC, Node, element_trait
from strategies.pytorch import printer
from strategies.pytorch.ir import Program, refs, walk
from strategies.view import Role, Use, View, Wire

SIZES = ("size", "shape", "sizes", "normalized_shape", "output_size", "split_size", "split_sizes", "end", "length", "n")


class TorchView(View[int]):
    """An op's form has its arguments, but for sizes and those that have their `defaults`, which go by target."""

    def __init__(self, program: Program, defaults: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self._program, self._ops, self._defaults = program, program.ops, defaults or {}

    def ops(self) -> Iterable[int]:
        return self._ops

    def has(self, op: int) -> bool:
        return op in self._ops

    def kind(self, op: int) -> str:
        return self._ops[op].kind

    def role(self, op: int) -> Role:
        return Role.HELPER if self._program.is_helper(self._ops[op]) else Role.WORK

    def origin(self, op: int) -> int:
        return self._ops[op].origin

    def form(self, op: int) -> Form:
        found = self._ops[op]
        types = [self._program.types[name] for name in found.operands if self._program.is_tensor(name)]
        written = ((name, printer.literal(value)) for name, value in found.args if name not in SIZES)
        args = tuple(each for each in written if each not in self._defaults.get(found.target, {}).items())
        return Form((found.target, args, tuple((each.dtype, len(each.shape)) for each in types)))

    def looks(self, op: int) -> Hashable:
        return tuple(inner.kind for inner in walk([self._ops[op]]))

    def users(self, op: int) -> Iterator[int]:
        yield from (user.id for name in self._ops[op].results for user in self._program.users.get(name, ()))
        yield from (inner.id for body in self._ops[op].bodies for inner in body.ops)

    def neighbours(self, op: int) -> Iterator[int]:
        producer = self._program.producer
        yield from (producer[name].id for name in self._ops[op].reads if name in producer)
        yield from self.users(op)

    def beside(self, op: int) -> Iterator[int]:
        return (each for each in self.neighbours(op) if self.role(each) is Role.WORK)

    def places(self) -> Iterator[Hashable]:
        yield from ((op.id, 0) for op in self._program.body.ops)
        yield from ((inner.id, op.id) for op in self._ops.values() for body in op.bodies for inner in body.ops)

    def wires(self) -> Iterator[Wire]:
        program, uses = self._program, defaultdict[str, list[Use]](list)
        for op in self._ops.values():
            for n, name in enumerate((*op.operands, *(name for body in op.bodies for name in refs(body.outputs)))):
                uses[name].append((op.id, n))
        returned, held = Counter(program.returned), {each.name for each in program.inputs if each.role != "input"}
        for name in {*uses, *returned}:
            yield Wire(name if name in program.producer else None, name in held, uses[name], returned[name])


def links_of(program: Program) -> links.Links:
    return links.of(TorchView(program))


def nearest(program: Program, ids: Sequence[int]) -> list[int]:
    return links.nearest(TorchView(program), ids)


def outline(program: Program) -> list[Node]:
    """To draw, and to compare with others."""
    found, places = list[Node](), dict[str, int]()

    def add(node: Node, names: Sequence[str]) -> None:
        places.update(dict.fromkeys(names, len(found)))
        type = program.types.get(next(iter(names), ""))
        found.append(node._replace(type=f"{type.dtype}{list(type.shape)}") if type and type.dtype else node)

    for each in program.inputs:
        add(Node("input", "input") if each.role == "input" else Node("constant", "constant"), [each.name])
    for op in program.ops.values():
        types = [program.types[name] for name in op.operands if program.is_tensor(name)]
        traits = {name for name, _ in op.args if name} | {element_trait(each.dtype, "operands") for each in types}
        traits |= {DYNAMIC for each in types if each.dynamic}
        sources = tuple(places[name] for name in op.reads if name in places)
        add(Node("op", op.kind, "", sources, tuple(sorted(traits)), id=op.origin), op.results)
    return found + [Node("output", "output", sources=(places[name],)) for name in program.returned if name in places]
