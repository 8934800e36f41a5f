"""Builds small circuits with CIRCT's bindings, and writes them into the folder that is its argument. It needs pycde."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pycde import circt
from pycde.circt import ir
from pycde.circt.dialects import comb, fsm, hw, hwarith, ltl, seq, sv, verif
from pycde.circt.passmanager import PassManager

Value = Any
DESIGNS: dict[str, tuple[Callable[[], Any], str]] = {}
TO_SV = "lower-seq-to-sv"
EQUAL, LESS = 0, 6  # predicates of comb.icmp


def bits(width: int) -> Any:
    return ir.IntegerType.get_signless(width)


def number(value: int, width: int) -> Value:
    return hw.ConstantOp.create(bits(width), value).result


def add(*values: Value) -> Value:
    return comb.AddOp(values).result


def xor(*values: Value) -> Value:
    return comb.XorOp(values).result


def both(*values: Value) -> Value:
    return comb.AndOp(values).result


def join(*values: Value) -> Value:
    return comb.ConcatOp(values).result


def part(value: Value, low: int, width: int = 1) -> Value:
    return comb.ExtractOp(bits(width), value, low).result


def mux(condition: Value, yes: Value, no: Value) -> Value:
    return comb.MuxOp(condition, yes, no).result


def compare(predicate: int, left: Value, right: Value | int) -> Value:
    right = number(right, left.type.width) if isinstance(right, int) else right
    return comb.ICmpOp(ir.IntegerAttr.get(bits(64), predicate), left, right).result


def register(name: str, clock: Value, reset: Value, width: int, step: Callable[[Value], Value]) -> Value:
    """Its next value comes from its present one, and so is defined after its use."""
    zero = number(0, width)
    op = seq.FirRegOp(zero, clock, name, reset=reset, resetValue=zero)
    op.operands[0] = step(op.result)
    return op.result


def module(body: Callable[..., dict[str, Value]], outputs: dict[str, int], **inputs: int) -> Any:
    """An input of width 0 is a clock."""
    ports = [(name, bits(width) if width else seq.ClockType.get()) for name, width in inputs.items()]
    results = [(name, bits(width)) for name, width in outputs.items()]
    return hw.HWModuleOp(body.__name__, ports, results, body_builder=lambda op: body(*op.entry_block.arguments))


def design(outputs: dict[str, int], passes: str = "", **inputs: int) -> Callable[[Any], Any]:
    def note(body: Any) -> Any:
        DESIGNS[body.__name__] = functools.partial(module, body, outputs, **inputs), passes
        return body

    return note


def at_the_top(build: Callable[[], Any]) -> Any:
    with ir.InsertionPoint(ir.InsertionPoint.current.block.owner):
        return build()


def instance(of: str, name: str, **inputs: Value) -> Any:
    return at_the_top(DESIGNS[of][0]).instantiate(name, **inputs)


@design({"count": 8, "wraps": 1}, clock=0, reset=1, enable=1)
def counter(clock: Value, reset: Value, enable: Value) -> dict[str, Value]:
    count = register("count", clock, reset, 8, lambda old: mux(enable, add(old, number(1, 8)), old))
    return {"count": count, "wraps": both(enable, compare(EQUAL, count, 127))}


@design({"y": 8, "zero": 1}, a=8, b=8, mode=2)
def alu(a: Value, b: Value, mode: Value) -> dict[str, Value]:
    results = [add(a, b), comb.SubOp(a, b).result, comb.OrOp([a, b]).result, comb.ShlOp(a, b).result]
    y = hw.ArrayGetOp(hw.ArrayCreateOp.create(results).result, mode).result
    return {"y": y, "zero": compare(EQUAL, y, 0)}


@design({"sum": 4, "carry": 1}, a=4, b=4, carry_in=1)
def ripple(a: Value, b: Value, carry: Value) -> dict[str, Value]:
    digits = []
    for x, y in ((part(a, n), part(b, n)) for n in range(4)):
        digits.insert(0, xor(x, y, carry))
        carry = comb.OrOp([both(x, y), both(carry, xor(x, y))]).result
    return {"sum": join(*digits), "carry": carry}


@design({"crc": 8}, TO_SV, clock=0, reset=1, data=2)
def checksum(clock: Value, reset: Value, data: Value) -> dict[str, Value]:
    def step(crc: Value) -> Value:
        for n in range(2):
            crc = xor(join(part(crc, 0, 7), number(0, 1)), mux(xor(part(crc, 7), part(data, n)), number(7, 8), crc))
        return crc

    return {"crc": register("crc", clock, reset, 8, step)}


@design({"y": 16}, clock=0, reset=1, x=16)
def low_pass(clock: Value, reset: Value, x: Value) -> dict[str, Value]:
    terms = []
    for n, weight in enumerate((3, 11, 11, 3)):
        x = seq.CompRegOp(x.type, x, clock, name=f"tap{n}").result
        terms.append(comb.MulOp([x, number(weight, 16)]).result)
    return {"y": comb.ShrSOp(add(*terms), number(4, 16)).result}


@design({"code": 8}, clock=0, reset=1, enable=1)
def gray(clock: Value, reset: Value, enable: Value) -> dict[str, Value]:
    count = instance("counter", "inner", clock=clock, reset=reset, enable=enable).count.value
    return {"code": xor(count, comb.ShrUOp(count, number(1, 8)).result)}


@design({"total": 8, "busy": 1}, clock=0, reset=1, mode=2, x=8)
def accumulator(clock: Value, reset: Value, mode: Value, x: Value) -> dict[str, Value]:
    total = register("total", clock, reset, 8, lambda old: instance("alu", "unit", a=old, b=x, mode=mode).y.value)
    return {"total": total, "busy": instance("counter", "timer", clock=clock, reset=reset, enable=part(mode, 0)).wraps}


@design({"out": 8}, clock=0, write=1, address=4, data=8)
def memory(clock: Value, write: Value, address: Value, data: Value) -> dict[str, Value]:
    undefined = ir.IntegerAttr.get(bits(32), 0)
    cells = seq.FirMemOp(ir.Type.parse("!seq.firmem<16 x 8>"), 0, 1, undefined, undefined, name="cells").result
    seq.FirMemWriteOp(cells, add(address, number(1, 4)), clock, data, enable=write)
    return {"out": mux(both(write, compare(EQUAL, address, 0)), data, seq.FirMemReadOp(cells, address, clock).result)}


@design({"pulse": 1}, TO_SV, clock=0, reset=1, duty=8)
def pwm(clock: Value, reset: Value, duty: Value) -> dict[str, Value]:
    phase = register("phase", clock, reset, 8, lambda old: add(old, number(1, 8)))
    return {"pulse": register("pulse", clock, reset, 1, lambda _: compare(LESS, phase, duty))}


@design({"header": 12}, kind=4, length=8)
def packet(kind: Value, length: Value) -> dict[str, Value]:
    header = hw.StructCreateOp.create([("kind", kind), ("length", length)]).result
    longer = add(hw.StructExtractOp.create(header, "length").result, number(4, 8))
    padded = hw.StructInjectOp(header, 1, longer).result
    return {"header": hw.BitcastOp(bits(12), mux(comb.ParityOp(kind).result, padded, header)).result}


@design({"grant": 4}, clock=0, reset=1, request=4)
def arbiter(clock: Value, reset: Value, request: Value) -> dict[str, Value]:
    grant = register("grant", clock, reset, 4, lambda _: both(request, comb.SubOp(number(0, 4), request).result))
    verif.AssertOp(compare(EQUAL, both(grant, add(grant, number(-1, 4))), 0), label="one_hot")
    verif.AssumeOp(ltl.ImplicationOp(part(request, 0), ltl.DelayOp(part(grant, 0), 1, length=0).result).result)
    return {"grant": grant}


@design({"mean": 8}, a=8, b=8, weight=4)
def weighted(a: Value, b: Value, weight: Value) -> dict[str, Value]:
    def unsigned(value: Value) -> Value:
        return hwarith.CastOp(ir.IntegerType.get_unsigned(value.type.width), value).result

    total = hwarith.AddOp([hwarith.MulOp([unsigned(a), unsigned(weight)]).result, unsigned(b)]).result
    return {"mean": hwarith.CastOp(bits(8), hwarith.DivOp([total, unsigned(weight)]).result).result}


@design({"seen": 8}, a=8, b=8)
def probe(a: Value, b: Value) -> dict[str, Value]:
    wire = sv.WireOp(hw.InOutType.get(bits(8)), "tap", sym_name="tap").result
    sv.AssignOp(wire, xor(a, b))
    at_the_top(lambda: hw.HierPathOp("path", ir.Attribute.parse("[#hw.innerNameRef<@probe::@tap>]")))
    remote = sv.XMRRefOp(wire.type, "path").result
    return {"seen": add(sv.ReadInOutOp(remote).result, sv.ReadInOutOp(wire).result)}


@design({"q": 8}, clock=1, enable=1, d=8)
def procedural(clock: Value, enable: Value, d: Value) -> dict[str, Value]:
    state = sv.RegOp(hw.InOutType.get(bits(8)), "state").result
    with ir.InsertionPoint(sv.InitialOp().body.blocks.append()):
        sv.BPAssignOp(state, number(0, 8))
    with ir.InsertionPoint(sv.AlwaysFFOp(ir.IntegerAttr.get(bits(32), 0), clock).regions[0].blocks.append()):
        choice = sv.IfOp(enable)
    for region, value in zip(choice.regions, (d, add(sv.ReadInOutOp(state).result, d)), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            sv.PAssignOp(state, value)
    return {"q": sv.ReadInOutOp(state).result}


@design({"q": 8}, clock=0, enable=1, d=8)
def gated(clock: Value, enable: Value, d: Value) -> dict[str, Value]:
    slow = seq.ClockGateOp(clock, comb.OrOp([enable, compare(LESS, d, 3)]).result).result
    held = seq.CompRegClockEnabledOp(d.type, d, slow, enable, name="held").result
    return {"q": both(held, comb.ReplicateOp(bits(8), seq.FromClockOp(slow).result).result)}


@design({"y": 8}, x=8, key=8)
def vendor_cell(x: Value, key: Value) -> dict[str, Value]:
    box = at_the_top(lambda: hw.HWModuleExternOp("sbox", [("x", bits(8))], [("y", bits(8))]))
    for n in range(3):
        x = box.instantiate(f"round{n}", x=xor(x, key)).y.value
        x = hw.WireOp(join(part(x, 0, 5), part(x, 5, 3)), name=f"turned{n}").result
    return {"y": x}


@design({"low": 8, "high": 8}, a=8, b=8, c=8)
def sorter(*values: Value) -> dict[str, Value]:
    items = list(values)
    for n in (0, 1, 0):
        a, b = items[n : n + 2]
        items[n : n + 2] = mux(is_less := compare(LESS, a, b), a, b), mux(is_less, b, a)
    return {"low": items[0], "high": items[2]}


@design({"line": 1}, TO_SV, clock=0, reset=1, start=1, data=8)
def serial(clock: Value, reset: Value, start: Value, data: Value) -> dict[str, Value]:
    tick = instance("counter", "baud", clock=clock, reset=reset, enable=number(-1, 1)).wraps.value

    def step(old: Value) -> Value:
        return mux(start, data, mux(tick, join(number(0, 1), part(old, 1, 7)), old))

    return {"line": part(register("shift", clock, reset, 8, step), 0)}


@design({"digit": 8, "rest": 8}, x=8, at=2)
def decimal(x: Value, at: Value) -> dict[str, Value]:
    ten, digits = number(10, 8), []
    for _ in range(4):
        digits.append(comb.ModUOp(x, ten).result)
        x = comb.DivUOp(x, ten).result
    pair = hw.ArraySliceOp(hw.ArrayType.get(bits(8), 2), hw.ArrayCreateOp.create(digits).result, at).result
    return {"digit": hw.ArrayGetOp(pair, part(at, 0)).result, "rest": x}


@design({"y": 8}, "lower-hwarith-to-hw", a=8, b=8, c=4)
def blend(a: Value, b: Value, c: Value) -> dict[str, Value]:
    return {"y": xor(instance("weighted", "inner", a=a, b=b, weight=c).mean.value, a)}


def traffic_light() -> None:
    machine, colours = fsm.MachineOp("light", "red", [("go", bits(1))], [("lamp", bits(2))]), ("red", "green", "amber")
    with ir.InsertionPoint(body := machine.body.blocks[0]):
        for n, colour in enumerate(colours):
            lamp, state = number(n, 2), fsm.StateOp(colour)
            with ir.InsertionPoint(state.output):
                fsm.OutputOp([lamp])
            with ir.InsertionPoint(state.transitions):
                fsm.TransitionOp(colours[(n + 1) % 3]).set_guard(lambda: xor(body.arguments[0], number(-1, 1)))


DESIGNS["traffic_light"] = traffic_light, ""

if __name__ == "__main__":
    with ir.Context() as context, ir.Location.unknown():
        circt.register_dialects(context)
        for name, (build, passes) in DESIGNS.items():
            with ir.InsertionPoint((top := ir.Module.create()).body):
                build()
            PassManager.parse(f"builtin.module({passes})").run(top.operation)
            top.operation.verify()
            Path(sys.argv[1], f"{name}.mlir").write_text(str(top))
