"""What each MLIR strategy does: a program before, and one candidate after."""

from dataclasses import dataclass, replace

from strategies.mlir import feeds, measure, printer, simpler, weights
from strategies.mlir.context import Context
from strategies.mlir.table import STRATEGIES
from tests.support.examples import for_each, offered
from tests.support.mlir_programs import canonicalize, read, with_owners_data
from tests.support.tools import opt


@dataclass
class Example:
    before: str
    after: str
    blamed: str = ""  # the name of an op
    entry: str | None = None  # the function that is run
    flags: tuple[str, ...] = ()


def function(signature, *lines, name="@f"):
    return f"func.func {name}{signature} {{\n" + "\n".join(lines) + "\n}\n"


def unary(*lines, name="@f"):
    """A function from `%x` to `%y`."""
    return function("(%x: f32) -> f32", *lines, "return %y : f32", name=name)


def constants(type, *values):
    names, types = ", ".join(f"%{n}" for n in range(len(values))), ", ".join([type] * len(values))
    lines = [f"%{n} = arith.constant {value} : {type}" for n, value in enumerate(values)]
    return function(f"() -> ({types})", *lines, f"return {names} : {types}")


def sine(shape):
    return function(
        f"(%x: tensor<{shape}>) -> tensor<{shape}>",
        f"%y = math.sin %x : tensor<{shape}>",
        f"return %y : tensor<{shape}>",
    )


def reproducer(pipeline):
    return f'{{-# external_resources: {{ mlir_reproducer: {{ pipeline: "{pipeline}" }} }} #-}}'


def launch(clause):
    sizes = "blocks(%i, %j, %k) in (%p = %n, %q = %n, %r = %n) threads(%u, %v, %w) in (%x = %n, %y = %n, %z = %n)"
    return f"gpu.launch {sizes} {clause} {{ gpu.terminator }}"


UNREGISTERED = "--allow-unregistered-dialect"
SIN, ERF = "%y = math.sin %x : f32", "%y = math.erf %x : f32"
SIN_ERF = "%a = math.sin %x : f32", "%y = math.erf %a : f32"
WEIGHT, OTHER_WEIGHT = (f"dense<{[n + start for n in range(9)]}>" for start in (0.25, 7.5))
CHOICE = "(%c: i1, %x: f32) -> f32"

# fmt: off
EXAMPLES = {
    "weights": Example(
        constants("tensor<9xf32>", WEIGHT, OTHER_WEIGHT),
        constants("tensor<9xf32>", "dense<0.5>", "dense<0.5>")),
    "blame": Example(
        unary("%a = math.sin %x : f32", "%b = math.erf %a : f32", "%y = math.cos %b : f32"),
        unary(ERF), blamed="math.erf"),
    "functions": Example(
        unary(ERF) + unary(SIN, name="@other"),
        unary(ERF)),
    "inline": Example(
        unary("%y = call @inner(%x) : (f32) -> f32") + unary(ERF, name="private @inner"),
        unary(ERF)),
    "ops": Example(
        unary(*SIN_ERF),
        unary(ERF)),
    "entry": Example(
        unary("%y = call @inner(%x) : (f32) -> f32") + unary(ERF, name="private @inner"),
        unary(ERF, name="@inner")),
    "results": Example(
        function("(%x: f32) -> (f32, f32)", ERF, "%z = math.sin %x : f32", "return %y, %z : f32, f32"),
        unary(ERF)),
    "bodies": Example(
        unary("%y = scf.execute_region -> f32 {", "%a = math.sin %x : f32", "%b = math.erf %a : f32", "scf.yield %b : f32 }"),
        unary("%y = scf.execute_region -> f32 {", "%b = math.erf %x : f32", "scf.yield %b : f32 }")),
    "carried": Example(
        function("(%n: index, %x: f32) -> f32",
                 "%y, %z = scf.for %i = %n to %n step %n iter_args(%p = %x, %q = %x) -> (f32, f32) {",
                 "scf.yield %q, %p : f32, f32 }", "return %y : f32"),
        function("(%n: index, %x: f32) -> f32",
                 "%y = scf.for %i = %n to %n step %n iter_args(%p = %x) -> (f32) {",
                 "scf.yield %x : f32 }", "return %y : f32")),
    "hoist": Example(
        unary("%y = scf.execute_region -> f32 {", "%a = math.erf %x : f32", "scf.yield %a : f32 }"),
        unary(ERF)),
    "wrappers": Example(
        function("(%x: f32)", '"x.share"() ({ "x.nest"() ({', ERF, '"x.yield"() : () -> () }) : () -> () }) : () -> ()', "return"),
        function("(%x: f32)", ERF, "return"), flags=(UNREGISTERED,)),
    "flatten": Example(
        function("(%x: f32, %c: i1)", "scf.while : () -> () {", ERF, "scf.condition(%c) } do {", "%z = math.tanh %x : f32", "scf.yield }", "return"),
        function("(%x: f32)", ERF, "%z = math.tanh %x : f32", "return")),
    "unswept": Example(
        function("(%x: f32)", ERF, "cf.br ^next(%y : f32)", "^next(%z: f32):", "return"),
        function("(%x: f32)", ERF, "return")),
    "branches": Example(
        function(CHOICE, "cf.cond_br %c, ^yes, ^no", "^yes:", ERF, "return %y : f32", "^no:", "return %x : f32"),
        unary("cf.br ^yes", "^yes:", ERF)),
    "blocks": Example(
        unary("cf.br ^next", "^next:", ERF),
        unary(ERF)),
    "exits": Example(
        function("(%x: f32)", ERF, "cf.br ^spin", "^spin:", "cf.br ^spin"),
        function("(%x: f32)", ERF, "return")),
    "block-arguments": Example(
        unary("cf.br ^next(%x : f32)", "^next(%unused: f32):", ERF),
        unary("cf.br ^next", "^next:", ERF)),
    "fold": Example(
        function("() -> i32", "%a = arith.constant 3 : i32", "%b = arith.muli %a, %a : i32", "return %b : i32"),
        constants("i32", 9)),
    "bypass": Example(
        unary(*SIN_ERF),
        unary(ERF)),
    "globals": Example(
        "util.global private @scale = 4.0 : f32\n" + function("() -> f32", "%y = util.global.load @scale : f32", "return %y : f32"),
        constants("f32", 4.0)),
    "constants": Example(
        function("() -> f32", "%x = arith.constant 4.0 : f32", ERF, "return %y : f32"),
        unary(ERF)),
    "splats": Example(
        constants("tensor<9xf32>", WEIGHT, OTHER_WEIGHT),
        constants("tensor<9xf32>", WEIGHT, "dense<0.5>")),
    "arguments": Example(
        function("(%unused: i8, %x: f32) -> f32", ERF, "return %y : f32"),
        unary(ERF)),
    "external": Example(
        unary(ERF) + reproducer("builtin.module(cse)"),
        unary(ERF)),
    "pipeline": Example(
        unary(ERF) + reproducer("builtin.module(func.func(sccp),cse)"),
        unary(ERF) + reproducer("builtin.module(cse)")),
    "pass-options": Example(
        unary(ERF) + reproducer("builtin.module(canonicalize{top-down=false max-iterations=2})"),
        unary(ERF) + reproducer("builtin.module(canonicalize{top-down=false})")),
    "groups": Example(
        function("(%n: index, %bytes: i32)", launch("dynamic_shared_memory_size %bytes"), "return"),
        function("(%n: index)", launch(""), "return")),
    "regions": Example(
        function("(%c: i1, %x: f32)", "scf.if %c {", ERF, "} else {", SIN, "}", "return"),
        function("(%c: i1, %x: f32)", "scf.if %c {", ERF, "}", "return")),
    "ends": Example(
        function("(%x: f32)", '"x.graph"() ({', ERF, '"x.sink"(%x) : (f32) -> ()', "}) : () -> ()", "return"),
        function("(%x: f32)", '"x.graph"() ({', ERF, "}) : () -> ()", "return"), flags=(UNREGISTERED,)),
    "users": Example(
        unary("%k = arith.constant 3.0 : f32", "%y = arith.mulf %x, %k : f32"),
        function("() -> f32", "%k = arith.constant 3.0 : f32", "return %k : f32")),
    "housing": Example(
        "gpu.module @m { llvm.func @f(%x: f32) -> f32 { %y = llvm.fneg %x : f32  llvm.return %y : f32 } }",
        unary("%y = llvm.fneg %x : f32")),
    "lowered": Example(  # the passes before the failing one are `canonicalize` here
        unary("%a = arith.negf %x : f32", "%b = arith.negf %a : f32", "%y = math.erf %b : f32"),
        unary(ERF)),
    "symbols": Example(
        "func.func private @declared(f32)\n" + unary(ERF),
        unary(ERF)),
    "elementwise": Example(
        function("(%x: tensor<4xf32>) -> tensor<4xf32>",
                 "%y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%in: f32, %out: f32) {",
                 "%s = math.sin %in : f32", "linalg.yield %s : f32 }", "return %y : tensor<4xf32>"),
        sine("4xf32")),
    "stubs": Example(
        unary(*SIN_ERF),
        constants("f32", 1.0)),
    "reuse": Example(
        function("(%x: f32, %i: i32) -> (f32, f32)", ERF, "%z = arith.sitofp %i : i32 to f32", "return %y, %z : f32, f32"),
        function("(%x: f32) -> (f32, f32)", ERF, "return %y, %y : f32, f32")),
    "operands": Example(
        function("(%x: tensor<?xf32>)", "%y = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>", "return"),
        function("(%x: tensor<?xf32>)", "%y = tensor.concat dim(0) %x : (tensor<?xf32>) -> tensor<?xf32>", "return")),
    "locations": Example(
        unary('%y = math.erf %x : f32 loc("model.py":7:1)'),
        unary(ERF), flags=("--mlir-print-debuginfo",)),
    "attributes": Example(
        unary('%y = math.erf %x {layer = "fc1"} : f32'),
        unary(ERF)),
    "properties": Example(
        unary("%y = math.erf %x fastmath<nnan> : f32"),
        unary(ERF)),
    "resources": Example(
        constants("tensor<2xi32>", "dense_resource<pair>") + '{-# dialect_resources: { builtin: { pair: "0x040000000300000007000000" } } #-}',
        constants("tensor<2xi32>", "dense<[3, 7]>")),
    "shapes": Example(
        sine("64x128xf32"),
        sine("2x3xf32")),
    "ranks": Example(
        sine("2x3xf32"),
        sine("3xf32")),
    "numbers": Example(
        constants("f32", 0.7310585),
        constants("f32", 2.0)),
    "literals": Example(
        function("(%c: i1)", 'cf.assert %c, "the ranker needs 7 features"', "return"),
        function("(%c: i1)", 'cf.assert %c, "s"', "return")),
    "inputs": Example(  # only the data changes
        unary(ERF),
        unary(ERF), entry="f"),
    "broadcasts": Example(
        function("(%x: f32) -> tensor<4xf32>", "%s = tensor.splat %x : tensor<4xf32>", "%c = arith.constant dense<2.0> : tensor<4xf32>", "%y = arith.mulf %s, %c : tensor<4xf32>", "return %y : tensor<4xf32>"),
        unary("%c = arith.constant 2.0 : f32", "%y = arith.mulf %x, %c : f32")),
    "twins": Example(
        unary("%a = math.sin %x : f32", "%y = math.erf %a : f32") + unary("%a = math.sin %x : f32", "%y = math.erf %a : f32", name="@g"),
        unary(ERF) + unary(ERF, name="@g")),
    "simpler": Example(
        function("(%x: f32, %c: i1) -> f32", "%a = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %x : f32 }", "%y = math.erf %a : f32", "return %y : f32"),
        unary("%a = math.erf %x : f32", "%y = math.erf %a : f32")),
    "buffers": Example(
        function("(%x: f32)", "%a = memref.alloc() : memref<2x2xf32>", "%b = memref.collapse_shape %a [[0, 1]] : memref<2x2xf32> into memref<4xf32>",
                 "linalg.fill ins(%x : f32) outs(%b : memref<4xf32>)", "return"),
        function("(%x: f32)", "%b = memref.alloc() : memref<4xf32>", "linalg.fill ins(%x : f32) outs(%b : memref<4xf32>)", "return")),
    "sinks": Example(
        "func.func private @use(f32)\n" + function("(%c: i1, %x: f32)", "cf.cond_br %c, ^a, ^b", "^a:", ERF, "call @use(%y) : (f32) -> ()", "return", "^b:", "return"),
        function("(%c: i1, %x: f32, %z: f32) -> f32", "cf.cond_br %c, ^a, ^b", "^a:", ERF, "return %y : f32", "^b:", "return %z : f32")),
    "names": Example(
        "module @acme {\nfunc.func private @acme_log(f32) -> f32\n" + unary("%y = call @acme_log(%x) : (f32) -> f32", name="@acme_ranker") + "}",
        "func.func private @f(f32) -> f32\n" + unary("%y = call @f(%x) : (f32) -> f32", name="@f1")),
}
# fmt: on


def size(module, entry):
    owners = sum(not module.data[value.id].seeded for value in feeds.arguments(module, entry)) if entry else 0
    return *measure.size(module, printer.show(module)), owners


@for_each(STRATEGIES)
def test_example(strategy, monkeypatch):
    monkeypatch.setattr(weights, "WORTH_A_RUN", 0)
    example = EXAMPLES[strategy.name]
    module = read(example.before, *example.flags)
    if example.entry:
        module = with_owners_data(module, example.entry)
    blamed = tuple(op.id for op in module.index.ops.values() if op.name == example.blamed)
    context = replace(Context(blamed, example.entry), canonicalize=canonicalize, lowered=canonicalize)
    found = offered(strategy, module, replace(context, simple_ops=lambda: simpler.simple_ops(module)))
    smaller = [printer.show(each).text for each in found if size(each, example.entry) < size(module, example.entry)]
    done = opt("\n// -----\n".join([example.after, *smaller]), "--split-input-file", UNREGISTERED)
    after, *candidates = map(str.strip, done.stdout.split("// -----"))
    assert after
    assert after in candidates
