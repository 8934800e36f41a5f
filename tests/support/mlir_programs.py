"""Random valid MLIR programs, with calls, globals, loops, branches and tensors."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

from strategies.data import Datum
from strategies.mlir import feeds, printer, reader
from tests.support.tools import generic

TYPES = ["i32", "f32", "tensor<4x6xf32>"]
T = TYPES[2]
RESOURCES = '{-# dialect_resources: { builtin: { pair: "0x040000000000404000008040" } } #-}\n'
MAP = "affine_map<(i, j) -> (i, j)>"
# Has a site for every strategy, so that no law rests on the luck of the draw.
EVERY_FEATURE = f"""
util.global private @scale = 4.0 : f32
func.func private @helper(%x: f32, %unused: i32) -> f32 {{
  %s = util.global.load @scale : f32
  %y = arith.mulf %x, %s fastmath<nnan> {{note = "a, b"}} : f32
  return %y : f32
}}
func.func @forward(%c: i1, %x: f32, %t: {T}) -> (f32, tensor<?x6xf32>) {{
  %n = arith.constant 2 : index
  %i = arith.index_cast %n : index to i32
  %k = arith.constant 3.5 : f32
  %w = arith.constant dense<{[[n + 0.25] * 6 for n in range(4)]}> : {T}
  %r = arith.constant dense_resource<pair> : tensor<2xf32>
  %e = tensor.extract %r[%n] : tensor<2xf32>
  %h = func.call @helper(%e, %i) : (f32, i32) -> f32
  %a, %b = scf.for %j = %n to %n step %n iter_args(%p = %x, %q = %h) -> (f32, f32) {{
    %sum = arith.addf %p, %k : f32
    scf.yield %sum, %q : f32, f32
  }}
  %both = tensor.concat dim(0) %t, %w : ({T}, {T}) -> tensor<?x6xf32>
  cf.cond_br %c, ^left, ^join(%a : f32)
^left:
  cf.br ^next
^next:
  cf.br ^join(%b : f32)
^join(%z: f32):
  return %z, %both : f32, tensor<?x6xf32>
}}
{RESOURCES}"""
RARE_FEATURES = """
func.func private @declared(f32)
func.func @forward(%c: i1, %n: index, %bytes: i32, %t: tensor<4xf32>) -> tensor<4xf32> {
  scf.if %c {
    gpu.launch blocks(%i, %j, %k) in (%p = %n, %q = %n, %r = %n) threads(%u, %v, %w) in (%x = %n, %y = %n, %z = %n)
        dynamic_shared_memory_size %bytes { gpu.terminator }
  } else {
    cf.assert %c, "s"
  }
  affine.for %i = 0 to 8 {
    %j = affine.apply affine_map<(d0)[s0] -> (d0 * 4 + s0)>(%i)[%n]
  }
  %m = linalg.map { math.erf } ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>)
  return %m : tensor<4xf32>
}
gpu.module @kernels {
  llvm.func @kernel() { llvm.return }
}
pdl.pattern : benefit(1) {
  %root = pdl.operation
  pdl.rewrite %root { pdl.erase %root }
}
{-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse,canonicalize{top-down=false})" } } #-}
"""


class _Writer:
    def __init__(self, draw):
        self.draw, self.numbers, self.functions = draw, itertools.count(), []

    def new(self, scope, type):
        scope.append((name := f"%v{next(self.numbers)}", type))
        return name

    def pick(self, scope, type):
        return self.draw(st.sampled_from([name for name, has in scope if has == type][::-1]))

    def picks(self, scope, types):
        return ", ".join(self.pick(scope, type) for type in types)

    def types(self):
        return self.draw(st.lists(st.sampled_from(TYPES), min_size=1, max_size=3))

    def ops(self, scope, depth):
        return "".join(self.op(scope, depth) + "\n" for _ in range(self.draw(st.integers(1, 4))))

    def body(self, scope, depth, end, types):
        inner = list(scope)
        return f"{self.ops(inner, depth + 1)}{end} {self.picks(inner, types)} : {', '.join(types)}\n"

    def op(self, scope, depth):
        kinds = ["add", "constant", "weight", "call", "load", "resource", "concat", "flags", "foldable"]
        if depth < 2:
            kinds += ["for", "if", "while", "generic"]
        kind, types = self.draw(st.sampled_from(kinds)), self.types()
        type, listed = types[0], ", ".join(types)
        if kind == "constant":
            text, types = f"arith.constant {({'i32': '7', 'f32': '3.5'}).get(type, 'dense<1.5>')} : {type}", [type]
        elif kind == "weight":
            text, types = f"arith.constant dense<{[[n + 0.25 + row for n in range(6)] for row in range(4)]}> : {T}", [T]
        elif kind == "resource":
            row = self.new([], "tensor<2xf32>")
            self.prelude += f"{row} = arith.constant dense_resource<pair> : tensor<2xf32>\n"
            text, types = f"tensor.extract {row}[%n] : tensor<2xf32>", ["f32"]
        elif kind == "concat":
            text = f"tensor.concat dim(0) {self.picks(scope, [T, T])} : ({T}, {T}) -> tensor<?x6xf32>"
            types = ["tensor<?x6xf32>"]
        elif kind == "flags":
            text, types = f"arith.mulf {self.picks(scope, ['f32'] * 2)} fastmath<nnan> : f32", ["f32"]
        elif kind == "foldable":
            text, types = "arith.index_cast %n : index to i32", ["i32"]
        elif kind == "load":
            text, types = "util.global.load @scale : f32", ["f32"]
        elif kind == "call" and self.functions:
            name, inputs, types = self.draw(st.sampled_from(self.functions))
            text = f"func.call @{name}({self.picks(scope, inputs)}) : ({', '.join(inputs)}) -> ({', '.join(types)})"
        elif kind == "for":
            inner = list(scope)
            carried = ", ".join(f"{self.new(inner, t)} = {self.pick(scope, t)}" for t in types)
            text = f"scf.for {self.new([], 'index')} = %n to %n step %n iter_args({carried}) -> ({listed}) {{\n{self.body(inner, depth, 'scf.yield', types)}}}"
        elif kind == "if":
            text = f"scf.if %c -> ({listed}) {{\n{self.body(scope, depth, 'scf.yield', types)}}} else {{\n{self.body(scope, depth, 'scf.yield', types)}}}"
        elif kind == "while":
            before, after, inputs = list(scope), list(scope), self.types()
            carried = ", ".join(f"{self.new(before, t)} = {self.pick(scope, t)}" for t in inputs)
            args = ", ".join(f"{self.new(after, t)}: {t}" for t in types)
            text = f"scf.while ({carried}) : ({', '.join(inputs)}) -> ({listed}) {{\n{self.body(before, depth, 'scf.condition(%c)', types)}}} do {{\n^bb0({args}):\n{self.body(after, depth, 'scf.yield', inputs)}}}"
        elif kind == "generic":
            inner, types = list(scope), [T]
            args = ", ".join(f"{self.new(inner, 'f32')}: f32" for _ in range(3))
            text = f'linalg.generic {{indexing_maps = [{MAP}, {MAP}, {MAP}], iterator_types = ["parallel", "parallel"]}} ins({self.picks(scope, [T, T])} : {T}, {T}) outs({self.pick(scope, T)} : {T}) {{\n^bb0({args}):\n{self.body(inner, 2, "linalg.yield", ["f32"])}}} -> {T}'
        else:
            text, types = (
                f'arith.add{"i" if type == "i32" else "f"} {self.picks(scope, [type, type])} {{note = "a, b"}} : {type}',
                [type],
            )
        return f"{', '.join(self.new(scope, t) for t in types)} = {text}"

    def function(self, name, visibility):
        scope, results, self.prelude = [], self.types(), ""
        args = ", ".join(f"{self.new(scope, type)}: {type}" for type in TYPES)
        text = f"%n = arith.constant 2 : index\n%c = arith.cmpi eq, {self.picks(scope, ['i32'] * 2)} : i32\n{self.ops(scope, 0)}"
        if self.draw(st.booleans()):
            left, join = list(scope), list(scope)
            text += f"cf.cond_br %c, ^left, ^join({self.pick(scope, 'f32')} : f32)\n^left:\n{self.ops(left, 1)}cf.br ^next\n^next:\ncf.br ^join({self.pick(left, 'f32')} : f32)\n"
            text += f"^join({self.new(join, 'f32')}: f32):\n{self.ops(join, 1)}"
            scope = join
        text += f"func.return {self.picks(scope, results)} : {', '.join(results)}"
        self.functions.append((name, TYPES, results))
        return f"func.func {visibility} @{name}({args}) -> ({', '.join(results)}) {{\n{self.prelude}{text}\n}}\n"


@st.composite
def programs(draw):
    writer = _Writer(draw)
    helpers = [writer.function(f"helper_{n}", "private") for n in range(draw(st.integers(0, 2)))]
    functions = draw(st.permutations([*helpers, writer.function("forward", "")]))
    return "module @network {\nutil.global private @scale = 4.0 : f32\n" + "".join(functions) + "}\n" + RESOURCES


def read(text, *flags):
    return reader.parse(generic(text, *flags).encode())


def canonicalize(module):
    return read(printer.show(module).text, "--canonicalize")


def with_owners_data(module, entry):
    """Inputs for the entry that count as the owner's, and not as seeded."""
    fed = feeds.fed(module, entry)
    return replace(fed, data={id: Datum(datum.array) for id, datum in fed.data.items()})
