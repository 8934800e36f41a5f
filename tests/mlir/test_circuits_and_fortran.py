"""What CIRCT and Flang write, in generic form, which the strategies take with no tool."""

from strategies.mlir import contents, printer, reader
from strategies.mlir.context import Context
from strategies.mlir.table import STRATEGIES
from tests.support.examples import offered

CIRCUIT = """
"hw.hierpath"() <{namepath = [#hw.innerNameRef<@inner::@tap>], sym_name = "path"}> : () -> ()
"hw.module"() <{module_type = !hw.modty<input data : i8, input spare : i1, output total : i8>, result_locs = [loc("a")], sym_name = "inner"}> ({
^bb0(%data: i8, %spare: i1):
  %wire = "sv.wire"() <{inner_sym = #hw<innerSym@tap>}> : () -> !hw.inout<i8>
  %read = "sv.read_inout"(%wire) : (!hw.inout<i8>) -> i8
  %sum = "comb.add"(%data, %read) : (i8, i8) -> i8
  "hw.output"(%sum) : (i8) -> ()
}) : () -> ()
"hw.module"() <{module_type = !hw.modty<input a : i8, input b : i1>, sym_name = "top"}> ({
^bb0(%a: i8, %b: i1):
  %y = "hw.instance"(%a, %b) <{argNames = ["data", "spare"], moduleName = @inner, resultNames = ["total"]}> : (i8, i1) -> i8
  "hw.output"() : () -> ()
}) : () -> ()"""


def function(*lines, signature="(f32) -> ()"):
    header = f'"func.func"() <{{function_type = {signature}, sym_name = "f"}}> ({{\n^bb0(%x: f32):'
    return "\n".join([header, *lines, "}) : () -> ()"])


def read(text):
    return reader.parse(f'"builtin.module"() ({{\n{text}\n}}) : () -> ()'.encode())


def candidates(name, text):
    strategy = next(each for each in STRATEGIES if each.name == name)
    return [printer.show(each).text for each in offered(strategy, read(text), Context())]


def is_offered(name, before, after):
    return printer.show(read(after)).text in candidates(name, before)


def test_a_cut_gives_a_module_and_its_instance_the_same_new_port():
    (cut,) = {each for each in candidates("ops", CIRCUIT) if "sv.wire" not in each and "sv.read" in each}
    assert "input spare : i1, inout i0 : i8, output total : i8>" in cut and '["data", "spare", "i0"]' in cut
    assert "hierpath" not in cut  # it led to the wire


def test_an_unused_port_goes_though_a_path_leads_through_the_module():
    dropped = candidates("arguments", CIRCUIT)[0]
    assert "spare" not in dropped and 'argNames = ["data"]' in dropped and "result_locs" not in dropped


def test_an_unused_path_goes_without_the_module_that_it_names():
    alone = CIRCUIT[: CIRCUIT.rindex('"hw.module"')]
    assert any("hierpath" not in each and "comb.add" in each for each in candidates("symbols", alone))


def test_a_modules_output_is_its_terminator():
    assert all(each.count('"hw.output"') == each.count('"hw.module"') for each in candidates("ops", CIRCUIT))


def test_ports_are_the_owners_names():
    assert ("port", "total") in contents.strings(read(CIRCUIT))
    renamed = candidates("names", CIRCUIT)[0]
    assert "input i0 : i8, input i1 : i1, output o0 : i8" in renamed and 'resultNames = ["o0"]' in renamed


def test_a_symbol_within_a_function_goes_with_its_last_user():
    machine = function(
        '"fsm.state"() <{sym_name = "idle"}> : () -> ()',
        '"fsm.transition"() <{nextState = @idle}> : () -> ()',
        '"func.return"() : () -> ()',
    )
    assert is_offered("ops", machine, function('"func.return"() : () -> ()'))


def test_the_body_of_a_global_that_names_itself_becomes_a_function():
    before = """"fir.global"() <{sym_name = "g", symref = @g}> ({
      %z = "fir.zero_bits"() : () -> f32
      "fir.has_value"(%z) : (f32) -> ()
    }) : () -> ()"""
    assert not candidates("hoist", before)
    assert ["func.func" in each and "zero_bits" in each for each in candidates("housing", before)] == [True, False]
    assert is_offered("housing", before, '%z = "fir.zero_bits"() : () -> f32')


def test_a_body_deep_in_ops_that_need_each_other_comes_out_with_its_clean_up():
    erf, free, end = '%y = "math.erf"(%x) : (f32) -> f32', '"x.free"(%y) : (f32) -> ()', '"func.return"() : () -> ()'
    mask = f'"x.mask"() ({{\n{erf}\n"x.yield"(%y) ({{\n{free}\n"x.end"() : () -> ()\n}}) : (f32) -> ()\n}}) : () -> ()'
    forall = f'"x.forall"() ({{\n"x.yield"(%x) : (f32) -> ()\n}}, {{\n{mask}\n"x.end"() : () -> ()\n}}) : () -> ()'
    assert is_offered("wrappers", function(forall, end), function(erf, free, end))


def test_a_memory_outlasts_its_last_user_without_becoming_a_result():
    memory, end = '%m = "seq.firmem"() : () -> !seq.firmem<16 x 8>', '"func.return"() : () -> ()'
    port = '"seq.firmem.write_port"(%m) : (!seq.firmem<16 x 8>) -> ()'
    assert is_offered("unswept", function(memory, port, end), function(memory, end))


def test_an_unreachable_end_becomes_a_return():
    assert is_offered("exits", function('"fir.unreachable"() : () -> ()'), function('"func.return"() : () -> ()'))


def test_an_op_that_loses_its_one_used_result_returns_another():
    before = function(
        '%r:2 = "linalg.generic"(%x, %x) <{indexing_maps = [#a, #b]}> ({\n^bb0(%a: f32, %b: f32):',
        '"linalg.yield"(%a, %b) : (f32, f32) -> ()\n}) : (f32, f32) -> (f32, i32)',
        '"func.return"(%r#0) : (f32) -> ()',
        signature="(f32) -> f32",
    )
    (second,) = {each for each in candidates("carried", before) if "[#b]" in each}
    assert "(f32) -> (f32, i32), sym_name" in second
