"""Takes IREE's dispatches out of a program in its `flow` phase: traces what each is given, and makes it a program."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from strategies.data import Array
from strategies.mlir import literals, syntax, types
from strategies.mlir.ir import Block, Module, Op, Value, fresh_id
from strategies.mlir.symbols import name_of

_DISPATCH, _KEY = "flow.dispatch", "given to"
_TRACED = re.compile(rf"=== {_KEY} (\d+) ===\n((?:\w+=.*\n)*)")


@dataclass(frozen=True)
class Unit:
    """A dispatch. Where its tensors have an encoding, which no file can hold, also the ops that share them."""

    ops: tuple[Op, ...]
    constants: tuple[Op, ...]
    given: tuple[Value, ...]  # its other operands
    results: tuple[Value, ...]

    @property
    def name(self) -> str:
        return " + ".join(dict.fromkeys(entry for op in self.ops for _, entry in _entry_points(op)[:1]))


@dataclass(frozen=True)
class Call:
    """One run of a unit."""

    unit: Unit
    values: tuple[Array, ...]  # of `unit.given`

    @property
    def inputs(self) -> list[Array]:
        """Numbers become constants of the program."""
        return [array for value, array in zip(self.unit.given, self.values, strict=True) if types.shaped(value.type)]


def units(module: Module) -> list[Unit]:
    """Those whose operands and results can all be stored, in the order of the text."""
    index, found, taken = module.index, list[Unit](), set[int]()
    for op in index.ops.values():
        if op.name != _DISPATCH or op.id in taken:
            continue
        ids = _joined(op, module)
        taken |= ids
        ops = tuple(each for each in index.block[op.id].ops if each.id in ids)
        made = {value.id for each in ops for value in each.results}
        outer = dict.fromkeys(value for each in ops for value in each.operands if value.id not in made)
        numbers = [index.producer[v.id] for v in outer if v.id in index.producer and types.is_scalar(v.type)]
        constants = tuple(filter(literals.is_constant, numbers))
        given = tuple(value for value in outer if all(value not in each.results for each in constants))
        results = tuple(value for each in ops for value in each.results if _can_be_stored(value))
        if len(ops) == len(ids) and results and all(map(_can_be_stored, given)):
            found.append(Unit(ops, constants, given, results))
    return found


def count(module: Module) -> int:
    return sum(op.name == _DISPATCH for op in module.index.ops.values())


def traced(module: Module, found: Sequence[Unit]) -> Module:
    """The runtime prints only six digits of a float, so each is traced as an integer of the same bits."""
    return module.replacing({unit.ops[-1].id: [unit.ops[-1], *_trace(n, unit)] for n, unit in enumerate(found)})


def calls(log: str, found: Sequence[Unit]) -> Iterator[Call]:
    """In the order in which they ran, as far as the log is whole."""
    for match in _TRACED.finditer(log.partition("\n[...]\n")[0].rpartition("\n")[0] + "\n"):
        unit, lines = found[int(match[1])], match[2].splitlines()[1:]
        if len(lines) == len(unit.given):
            yield Call(unit, tuple(_array(line, value) for line, value in zip(lines, unit.given, strict=True)))


def alone(module: Module, chosen: Sequence[Call]) -> Module:
    """A program for no particular device. Its `main` takes the inputs of each call, and returns each one's results."""
    args, ops, results = list[Value](), list[Op](), list[Value]()
    for call in chosen:
        new: dict[int, Value] = {}
        for value, array in zip(call.unit.given, call.values, strict=True):
            if types.shaped(value.type):
                args.append(new.setdefault(value.id, _value(value.type)))
            else:
                number = literals.from_array(array, value.type).partition(">")[0].removeprefix("dense<")
                ops.append(_constant(number if value.type == "i1" else f"{number} : {value.type}", value.type))
                # A plain constant would be folded into the dispatch, which would then be another one.
                ops.append(Op("util.optimization_barrier", (_value(value.type),), ops[-1].results))
                new[value.id] = ops[-1].results[0]
        for op in (*call.unit.constants, *call.unit.ops):
            new |= {value.id: _value(value.type) for value in op.results}
            operands, made = (tuple(new[value.id] for value in side) for side in (op.operands, op.results))
            ops.append(replace(op.set("stream.affinity", None), operands=operands, results=made, id=fresh_id()))
        results += [new[value.id] for value in call.unit.results]
    used = {executable for op in ops for executable, _ in _entry_points(op)}
    executables = [op for op in module.index.ops.values() if op.name.endswith(".executable") and name_of(op) in used]
    signature = syntax.function_type([value.type for value in args], [value.type for value in results])
    body = Block(tuple(args), (*ops, Op("func.return", operands=tuple(results))))
    main = Op("func.func", attributes=(("function_type", signature), ("sym_name", '"main"')), regions=((body,),))
    return replace(module, ops=(Op("builtin.module", regions=((Block(ops=(*executables, main)),),)),))


def _entry_points(op: Op) -> list[tuple[str, str]]:
    text = (op.get("entry_points") or op.get("entry_point") or "") if op.name == _DISPATCH else ""
    paths = re.findall(r'@(?:"[^"]*"|[\w$.]+)(?:::@(?:"[^"]*"|[\w$.]+))*', text)
    return [(path.split("::")[0].strip('@"'), path.split("::")[-1].strip('@"')) for path in paths]


def _element(value: Value) -> str:
    return "i64" if value.type == "index" else types.element_of(value.type)


def _can_be_stored(value: Value) -> bool:
    has_encoding = "," in value.type
    return not has_encoding and bool(re.fullmatch(r"i(?:1|8|16|32|64)|b?f16|f32|f64", _element(value)))


def _joined(start: Op, module: Module) -> set[int]:
    index, ids, waiting = module.index, {start.id}, [start]
    while waiting:
        op = waiting.pop()
        near = [index.producer.get(value.id) for value in op.operands if not _can_be_stored(value)]
        near += [user for value in op.results if not _can_be_stored(value) for user in index.users.get(value.id, ())]
        for other in near:
            if other and other.id not in ids and other.name.startswith("flow.") and not other.regions:
                ids.add(other.id)
                waiting.append(other)
    return ids


def _value(type: str) -> Value:
    return Value(fresh_id(), type)


def _constant(attribute: str, type: str) -> Op:
    return Op("arith.constant", (_value(type),), attributes=(("value", attribute),))


def _trace(number: int, unit: Unit) -> list[Op]:
    # A trace needs a tensor, and a dispatch may have been given none.
    ops = [_constant("dense<0> : tensor<1xi32>", "tensor<1xi32>")]
    tensors, all_dims = [ops[0].results[0]], list[Value]()

    def add(name: str, type: str, *operands: Value, segments: str = "") -> Value:
        sizes = (("operandSegmentSizes", f"array<i32: {segments}>"),) if segments else ()
        ops.append(Op(name, (_value(type),), operands, attributes=sizes))
        return ops[-1].results[0]

    for value in unit.given:
        element, dims = _element(value), list[Value]()
        if value.type == "index":
            value = add("arith.index_cast", element, value)
        if not (shape := types.shaped(value.type)):
            value = add("flow.tensor.splat", f"tensor<{element}>", value)
        for axis in (axis for axis, size in enumerate(shape.dims if shape else ()) if size is None):
            ops.append(_constant(f"{axis} : index", "index"))
            dims.append(add("tensor.dim", "index", value, ops[-1].results[0]))
        if types.is_float(element):
            bits = f"{value.type.removesuffix(f'{element}>')}i{element[-2:]}>"
            value = add("flow.tensor.bitcast", bits, value, *dims, *dims, segments=f"1, {len(dims)}, {len(dims)}")
        tensors.append(value)
        all_dims += dims
    sizes = f"array<i32: {len(tensors)}, {len(all_dims)}>"
    attributes = (("key", f'"{_KEY} {number}"'), ("operandSegmentSizes", sizes))
    return [*ops, Op("flow.tensor.trace", operands=(*tensors, *all_dims), attributes=attributes)]


def _array(line: str, value: Value) -> Array:
    type, _, numbers = line.partition("=")
    dtype = np.dtype(literals.dtype(_element(value)))
    flat = np.array([int(number) for number in re.findall(r"-?\d+", numbers)], np.int64)
    return flat.astype(f"i{dtype.itemsize}").view(dtype).reshape([int(size) for size in type.split("x")[:-1]])
