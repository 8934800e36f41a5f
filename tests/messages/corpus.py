"""Small programs that make each supported tool fail in many ways.

Each program has three spellings. The second only renames the first, as a reduction would. The third also has other
sizes, and another op beside the fault. In a template, `X`, `W`, `Y` and `F` stand for names and `N` for a size.

The pairs are model-labelled: under one tool, the spellings of a program are the same bug, and any two programs that
fail in other words are different bugs.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

SPELLINGS = (
    {"X": "x", "W": "w", "Y": "y", "N": "3", "F": "main"},
    {"X": "pixels", "W": "scale", "Y": "scores", "N": "3", "F": "predict"},
    {"X": "encoder_tokens", "W": "gain_0", "Y": "final_logits", "N": "7", "F": "acme_ranker"},
)
ORIGINAL, RENAMED, RESIZED = range(3)
STEMS = ("m", "copy", "Größe 2 (final)")


def spelled(template, spelling):
    return re.sub(r"(?<![A-Za-wyz_])[XWYNF](?![A-Za-wyz_])", lambda found: SPELLINGS[spelling][found[0]], template)


@dataclass(frozen=True)
class Onnx:
    inputs: str
    output: str
    body: str
    constants: str = ""
    opset: int = 17

    def write(self, folder, spelling):
        more_inputs, more_outputs, before = ("", "", "")
        if spelling == RESIZED:
            more_inputs, more_outputs, before = (", float[5] other", ", float[5] side", "side = Tanh(other)")
        text = f"""<ir_version: 10, opset_import: ["" : {self.opset}, "com.microsoft" : 1, "acme" : 1]>
            g ({self.inputs}{more_inputs}) => ({self.output} Y{more_outputs}) <{self.constants}> {{ {before} {self.body} }}"""
        model = onnx.parser.parse_model(spelled(text, spelling))
        for number, node in enumerate(model.graph.node if spelling else ()):
            node.name = f"/encoder/layer.{number}/{node.op_type}_{number}"
        file = Path(folder, f"{STEMS[spelling]}.onnx")
        onnx.save(model, file)
        return file


@dataclass(frozen=True)
class Mlir:
    signature: str
    body: str
    flags: tuple[str, ...] = ()
    name: str = "F"  # A reduction keeps the name of a function that is run.

    def write(self, folder, spelling):
        before = "func.func private @helper(%v: f32) -> f32 {\n  return %v : f32\n}\n\n" * (spelling == RESIZED)
        body = self.body.replace("; ", "\n  ")
        file = Path(folder, f"{STEMS[spelling]}.mlir")
        file.write_text(before + spelled(f"func.func @{self.name}{self.signature} {{\n  {body}\n}}\n", spelling))
        return file


F32 = "float[N,4] X"
ONNX = {
    "double atanh": Onnx("double[N] X", "double[N]", "Y = Atanh(X)"),
    "double erf": Onnx("double[N] X", "double[N]", "Y = Erf(X)"),
    "integer sigmoid": Onnx("int32[N] X", "int32[N]", "Y = Sigmoid(X)"),
    "mixed types": Onnx("float[N] X, int64[N] W", "float[N]", "Y = Add(X, W)"),
    "no broadcast": Onnx("float[N,4] X, float[N,5] W", "float[N,4]", "Y = Mul(X, W)"),
    "inner sizes": Onnx("float[N,4] X, float[5,2] W", "float[N,2]", "Y = MatMul(X, W)"),
    "reshape count": Onnx(F32, "float[5,5]", "Y = Reshape(X, W)", "int64[2] W = {5, 5}"),
    "two unknown sizes": Onnx(F32, "float[a,b]", "Y = Reshape(X, W)", "int64[2] W = {-1, -1}"),
    "gather index": Onnx(F32, "float[1,4]", "Y = Gather(X, W)", "int64[1] W = {99}"),
    "concat ranks": Onnx("float[N,4] X, float[N] W", "float[N,5]", "Y = Concat<axis = 1>(X, W)"),
    "softmax axis": Onnx(F32, "float[N,4]", "Y = Softmax<axis = 5>(X)"),
    "permutation": Onnx(F32, "float[4,N]", "Y = Transpose<perm = [1, 1]>(X)"),
    "unknown attribute": Onnx(F32, "float[N,4]", "Y = Relu<leak = 1>(X)"),
    "missing attribute": Onnx(F32, "float[N,4]", "Y = Cast(X)"),
    "too many inputs": Onnx(F32, "float[N,4]", "Y = Sqrt(X, X)"),
    "custom op": Onnx(F32, "float[N,4]", "Y = acme.Attention(X)"),
    "other custom op": Onnx(F32, "float[N,4]", "Y = acme.Rotary(X)"),
    "op of a later opset": Onnx(F32, "float[N,4]", "Y = Gelu(X)"),
    "squeeze": Onnx(F32, "float[N]", "Y = Squeeze(X, W)", "int64[1] W = {1}"),
    "conv channels": Onnx("float[1,N,8,8] X, float[2,5,3,3] W", "float[1,2,6,6]", "Y = Conv(X, W)"),
    "pad mode": Onnx(F32, "float[N,6]", 'Y = Pad<mode = "mirror">(X, W)', "int64[4] W = {0, 1, 0, 1}"),
    "zero step": Onnx(F32, "float[a,4]", "Y = Slice(X, W, e, W, W)", "int64[1] W = {0}, int64[1] e = {2}"),
    "top k": Onnx(F32, "float[N,9]", "Y, i = TopK(X, W)", "int64[1] W = {9}"),
    "declared type": Onnx(F32, "int32[N,4]", "Y = Abs(X)"),
    "undefined value": Onnx(F32, "float[N,4]", "Y = Sub(X, W)"),
    "determinant": Onnx("float[N,2,2] X", "float[N]", "Y = Det(X)"),
    "unique": Onnx("float[N] X", "float[a]", "Y = Unique<axis = 3>(X)"),
    "einsum": Onnx(F32, "float[N]", 'Y = Einsum<equation = "ijk->i">(X)'),
}

TENSOR = "tensor<Nx4xf32>"
UNARY = f"(%X: {TENSOR}) -> {TENSOR}"
RETURN = f"return %Y : {TENSOR}"
BUFFERIZE = ("--one-shot-bufferize",)
MLIR_OPT = {
    "wrong result type": Mlir(UNARY, f"%Y = tensor.cast %X : {TENSOR} to tensor<Nx5xf32>; return %X : {TENSOR}"),
    "return type": Mlir(f"(%X: {TENSOR}) -> f32", f"return %X : {TENSOR}"),
    "undefined value": Mlir(UNARY, RETURN),
    "missing callee": Mlir(UNARY, f"%Y = call @W(%X) : ({TENSOR}) -> {TENSOR}; {RETURN}"),
    "integer add of floats": Mlir(UNARY, f"%Y = arith.addi %X, %X : {TENSOR}; {RETURN}"),
    "indices": Mlir(f"(%X: {TENSOR}, %W: index) -> f32", f"%Y = tensor.extract %X[%W] : {TENSOR}; return %Y : f32"),
    "not bufferized": Mlir(UNARY, f"%Y = tosa.abs %X : ({TENSOR}) -> {TENSOR}; {RETURN}", BUFFERIZE),
    "no terminator": Mlir(f"(%X: {TENSOR})", f"%Y = math.sin %X : {TENSOR}"),
    "collapse": Mlir(UNARY, f"%Y = tensor.collapse_shape %X [[0, 1]] : {TENSOR} into tensor<5xf32>; return %X : {TENSOR}"),
    "null operand": Mlir(
        "(%X: i64)",
        "%W = arith.constant false; cf.cond_br %W, ^a, ^b; ^a:; %Y = arith.addi %X, %X : i64; func.call @F(%Y) : (i64) -> (); return; ^b:; return",
        ("--remove-dead-values",),
    ),
}  # fmt: skip


def elementwise(op, type="f32", operands="%X"):
    tensor = f"tensor<Nx4x{type}>"
    return Mlir(f"(%X: {tensor}) -> {tensor}", f"%Y = {op} {operands} : {tensor}; return %Y : {tensor}")


IREE = {
    "log10": elementwise("math.log10"),
    "ipowi": elementwise("math.ipowi", "i32", "%X, %X"),
    "custom call": Mlir(UNARY, f"%Y = stablehlo.custom_call @rotary(%X) : ({TENSOR}) -> {TENSOR}; {RETURN}"),
    "unranked": Mlir("(%X: tensor<*xf32>) -> tensor<*xf32>", "return %X : tensor<*xf32>"),
}


@dataclass(frozen=True)
class Torch:
    expression: str
    dtype: str = "float32"

    def write(self, folder, spelling):
        import torch

        source = "\n" * spelling + spelled(
            f"def forward(self, X):\n    X = X + X\n    return {self.expression}\n", spelling
        )
        script = Path(folder, f"{SPELLINGS[spelling]['F']}.py")
        script.write_text(source)
        names = {"torch": torch}
        exec(compile(source, str(script), "exec"), names)
        model = type("Model", (torch.nn.Module,), {"forward": names["forward"]})()
        example = torch.ones(int(SPELLINGS[spelling]["N"]), 4).to(getattr(torch, self.dtype))
        file = Path(folder, f"{STEMS[spelling]}.pt2")
        torch.export.save(torch.export.export(model, (example,)), file)
        return file


TORCH = {
    "silu in place": Torch("torch.nn.functional.silu(X, inplace=True)"),
    "cummax": Torch("torch.cummax(X, 1).values"),
    "chunk": Torch("X.chunk(2, 1)[0]"),
    "qr": Torch("torch.linalg.qr(X).R"),
}


# A second set, of other kinds of fault and for other tools.
MORE_ONNX = {
    "lstm direction": Onnx("float[N,1,2] X, float[1,4,2] W, float[1,4,1] r", "float[N,1,1,1]", 'Y = LSTM<hidden_size = 1, direction = "sideways">(X, W, r)'),
    "resize mode": Onnx("float[1,1,N,4] X", "float[1,1,a,b]", 'Y = Resize<mode = "lanczos">(X, , W)', "float[4] W = {1, 1, 2, 2}"),
    "split sizes": Onnx(F32, "float[N,1]", "Y, z = Split<axis = 1>(X, W)", "int64[2] W = {1, 9}"),
    "tile repeats": Onnx(F32, "float[a,b]", "Y = Tile(X, W)", "int64[3] W = {1, 2, 3}"),
    "expand": Onnx(F32, "float[a,b]", "Y = Expand(X, W)", "int64[2] W = {1, 5}"),
    "pool kernel": Onnx("float[1,1,N,4] X", "float[1,1,a,b]", "Y = MaxPool<kernel_shape = [2]>(X)"),
    "depth to space": Onnx("float[1,3,N,4] X", "float[1,a,b,c]", "Y = DepthToSpace<blocksize = 2>(X)"),
    "sequence position": Onnx(F32, "float[N,4]", "s = SequenceConstruct(X) Y = SequenceAt(s, W)", "int64 W = {5}"),
    "branch types": Onnx("float[N] X, bool W", "float[N]", "Y = If(W) <then_branch = t () => (float[N] a) { a = Abs(X) }, else_branch = e () => (int32[N] b) { b = Cast<to = 6>(X) }>"),
    "strings": Onnx("string[N] X", "float[N]", "Y = Cast<to = 1>(X)"),
}  # fmt: skip
STABLEHLO = {
    "no such call target": Mlir(UNARY, f"%Y = stablehlo.custom_call @rotary(%X) : ({TENSOR}) -> {TENSOR}; {RETURN}"),
    "dynamic size": Mlir("(%X: tensor<?x4xf32>) -> tensor<?x4xf32>", "%Y = stablehlo.abs %X : tensor<?x4xf32>; return %Y : tensor<?x4xf32>"),
    "op of another dialect": Mlir(UNARY, f"%Y = math.erf %X : {TENSOR}; {RETURN}"),
}  # fmt: skip
STABLEHLO = {name: replace(program, name="main") for name, program in STABLEHLO.items()}
MORE_TORCH = {
    "cummin": Torch("torch.cummin(X, 1).values"),
    "histogram": Torch("torch.histogram(X, 3).hist"),
    "eigenvalues": Torch("torch.linalg.eigvalsh(X.T @ X)"),
}
CONVERTER = "import onnx, sys; onnx.version_converter.convert_version(onnx.load(sys.argv[1]), 7)"
