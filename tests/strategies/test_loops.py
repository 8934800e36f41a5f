"""No edit that passes `changes_loop_control` touches what ends a loop, and a fixed signature stays."""

import pytest

from strategies.cycles import cycles
from strategies.mlir import loops, printer, table
from strategies.mlir.context import Context
from strategies.mlir.symbols import signatures_of
from strategies.onnx import loops as onnx_loops
from strategies.onnx import table as onnx_table
from tests.support.examples import offered
from tests.support.mlir_programs import EVERY_FEATURE, read
from tests.support.onnx_models import loaded, parse, real_context, typed

STEP = "func.func private @step(%j: i32) -> i32 { %two = arith.constant 2 : i32\n%k = arith.addi %j, %two : i32\nreturn %k : i32 }"
LOOPS = {
    "while": """%r, %s = scf.while (%i = %zero, %f = %x) : (i32, f32) -> (i32, f32) {
          %c = arith.cmpi ne, %i, %n : i32
          scf.condition(%c) %i, %f : i32, f32
        } do { ^bb0(%j: i32, %g: f32):
          %k = func.call @step(%j) : (i32) -> i32
          %h = math.sin %g : f32
          scf.yield %k, %h : i32, f32 }""",
    "blocks": """cf.br ^head(%zero, %x : i32, f32)
        ^head(%i: i32, %s: f32):
          %c = arith.cmpi ne, %i, %n : i32
          cf.cond_br %c, ^body, ^end
        ^body:
          %k = func.call @step(%i) : (i32) -> i32
          %h = math.sin %s : f32
          cf.br ^head(%k, %h : i32, f32)
        ^end:""",
    "memory": """%m = memref.alloca() : memref<i32>
        memref.store %zero, %m[] : memref<i32>
        %s = scf.while (%f = %x) : (f32) -> f32 {
          %i = memref.load %m[] : memref<i32>
          %c = arith.cmpi ne, %i, %n : i32
          scf.condition(%c) %f : f32
        } do { ^bb0(%g: f32):
          %j = memref.load %m[] : memref<i32>
          %k = func.call @step(%j) : (i32) -> i32
          memref.store %k, %m[] : memref<i32>
          %h = math.sin %g : f32
          scf.yield %h : f32 }""",
}


def all_offered(strategies, program, context):
    return [(strategy.name, each) for strategy in strategies for each in offered(strategy, program, context)]


@pytest.mark.parametrize("kind", LOOPS)
def test_an_mlir_loop_keeps_its_condition_and_step_and_may_lose_the_rest(kind):
    head = "func.func @main(%n: i32, %x: f32) -> f32 { %zero = arith.constant 0 : i32"
    before = read(f"{STEP}\n{head}\n{LOOPS[kind]}\nreturn %s : f32 }}")
    found = all_offered(table.STRATEGIES, before, Context())
    allowed = [(name, each) for name, each in found if not loops.changes_loop_control(before, each)]
    looping = [(name, printer.show(each).text) for name, each in allowed if loops.loop_controls(each).loops]
    for name, text in looping:
        assert all(part in text for part in ("cmpi", "addi", "value = 0 : i32", "value = 2 : i32")), name
    assert any("math.sin" not in text for _, text in looping)
    assert {"inline", "names"} <= {name for name, _ in looping}
    assert len(looping) < len(allowed) < len(found)


def test_the_bounds_of_a_for_loop_count():
    before = read("""func.func @main(%n: index) { %one = arith.constant 1 : index
        %end = arith.muli %n, %n : index
        scf.for %i = %one to %end step %one { }
        return }""")
    (bypassed,) = offered(next(row for row in table.STRATEGIES if row.name == "bypass"), before, Context())
    assert loops.changes_loop_control(before, bypassed)


def test_an_onnx_loop_keeps_its_condition_and_step_and_may_lose_the_rest(tmp_path):
    text = """net (int64 end, float[2] first) => (int64 count, float[2] last) <int64 zero = {0}, int64 two = {2}, bool yes = {1}> {
        count, last = Loop ("", yes, zero, first) <body = b (int64 i, bool go, int64 j, float[2] f) => (bool again, int64 k, float[2] h) {
            k = Add (j, two)  same = Equal (k, end)  again = Not (same)  s = Sin (f)  h = Cos (s) }> }"""
    before = typed(loaded(parse(text), tmp_path))
    found = all_offered(onnx_table.STRATEGIES, before, real_context(tmp_path))
    allowed = [(name, each) for name, each in found if not onnx_loops.changes_loop_control(before, each)]
    kinds = [(name, {node.op_type for node in each.nodes.values()}) for name, each in allowed]
    looping = [(name, types) for name, types in kinds if "Loop" in types]
    assert all({"Add", "Equal", "Not"} <= types for _, types in looping)
    assert {"names", "carried", "bodies"} <= {name for name, _ in looping}
    assert len(allowed) < len(found)


def test_cycles():
    assert cycles({1: [2], 2: [3, 1], 3: [4], 4: [4], 5: [1]}) in ([{1, 2}, {4}], [{4}, {1, 2}])


def test_no_strategy_changes_a_fixed_signature():
    before, fixed = read(EVERY_FEATURE), frozenset(["forward"])
    blamed = tuple(op.id for op in before.index.ops.values() if op.name in ("arith.mulf", "arith.addf"))
    found = all_offered(table.STRATEGIES, before, Context(blamed, fixed_signature=fixed))
    assert {"blame", "ops", "results", "arguments", "names"} <= {name for name, _ in found}
    for name, each in found:
        assert signatures_of(each, fixed) == signatures_of(before, fixed), name
