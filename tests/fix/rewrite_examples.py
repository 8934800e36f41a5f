"""For each rewrite, nodes that it is for, and nodes that it must leave alone. The node's first result is `y`."""

from dataclasses import dataclass, field

import onnx

from strategies.onnx.model import Model

X = "float[1,2,4,4] x"
Q = "<float s = {0.1}, uint8 z = {3}>"
BRANCHES = "then_branch = t () => (float[4] a) { a = Log(x) }, else_branch = e () => (float[4] b) { b = Neg(x) }"
LONGEST = 2**63 - 1


def parsed(text, opset=18):
    imports = f'"" : {opset}, "com.microsoft" : 1, "own" : 1'
    return Model(onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}"))


@dataclass(frozen=True)
class Example:
    rewrite: str
    text: str
    given: dict = field(default_factory=dict)  # for each input that steers the op, the values to try
    opset: int = 18
    steps: int = 0  # by which a quantised result may differ, since a tie may be rounded either way
    finite: bool = (
        False  # the definition leaves open what becomes of an infinity or a NaN, or onnxruntime departs from it
    )


def loop(operands, condition):
    return f"""(float[2] x, bool given) => (float[2] y, float[T,2] all) <int64 n = {{3}}, bool go = {{1}}, float most = {{1000}}> {{
        y, all = Loop({operands}) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {{
            t = Add(s, s) {condition} }}> }}"""


def guarded(then_nodes):
    return f"""(float[4] x, int64 i, bool c) => (float y) <int64 one = {{1}}> {{ y = If(c) <
        then_branch = t () => (float a) {{ {then_nodes} }}, else_branch = e () => (float b) {{ b = ReduceMax<keepdims = 0>(x) }}> }}"""


AXES = {"axes": [[0], [1], [-1], [-3]]}
TWO_AXES = {"axes": [[0, 1], [2, 0], [-1, 1]]}
PADS = {"p": [[1, 0, 2, 3], [0, -1, 0, 2], [-1, 1, 1, -2], [0, 0, 0, 0]]}
SIZES = {"n": [[1, 2, 3, 3], [1, 2, 8, 10], [1, 2, 1, 7], [1, 2, 6, 1], [1, 2, 2, 15]]}
ROUNDINGS = [
    ("round_prefer_floor", "half_pixel"),
    ("round_prefer_ceil", "pytorch_half_pixel"),
    ("floor", "asymmetric"),
    ("ceil", "align_corners"),
]
BOUNDS = {
    "a": [[-2], [0], [LONGEST], [-LONGEST], [1]],
    "b": [[-LONGEST], [LONGEST], [1], [-1]],
    "s": [[-2], [1], [3], [-1], [2], [-9], [99]],
    "axes": [[1], [0], [-1]],
}

APPLIES = [
    Example(
        "pads",
        f'({X}) => (float[1,2,2,2] y) {{ y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER">(x) }}',
    ),
    Example(
        "pads",
        '(float[N,1,5] x, float[1,1,4] w) => (float[N,1,A] y) { y = ConvTranspose<strides = [2], output_padding = [1], auto_pad = "SAME_UPPER">(x, w) }',
    ),
    Example(
        "pads",
        '(float[1,1,6] x, float[1,1,1] w) => (float[1,1,3] y) { y = Conv<strides = [2], auto_pad = "SAME_LOWER">(x, w) }',
    ),
    Example("outputs", "(float[2,4] x, float[4] g) => (float[2,4] y) { y, mean = LayerNormalization(x, g) }"),
    # These declare the result for one batch and one value of the operand. The rewrite must hold for the others too.
    Example("squeeze", "(float[1,N,1] x, int64[1] axes) => (float[1,1] y) { y = Squeeze(x, axes) }", AXES),
    Example("unsqueeze", "(float[N,4] x, int64[1] axes) => (float[1,1,4] y) { y = Unsqueeze(x, axes) }", AXES),
    Example("unsqueeze", "(float[0,4] x, int64[2] axes) => (float[1,1,0,4] y) { y = Unsqueeze(x, axes) }", TWO_AXES),
    Example("axes", "(float[N,3,2] x, int64[1] axes) => (float[3,2] y) { y = ReduceSum<keepdims = 0>(x, axes) }", AXES),
    Example("axes", "(float16[2,3,N] x, int64[2] axes) => (float16[1,1,2] y) { y = ReduceMean(x, axes) }", TWO_AXES),
    Example("axes", "(float[2,0,3] x, int64[1] axes) => (float[2,1,3] y) { y = ReduceL2(x, axes) }", AXES),
    Example(
        "axes", "(int32[2,2,3] x, int64[2] axes) => (int32[3] y) { y = ReduceMin<keepdims = 0>(x, axes) }", TWO_AXES
    ),
    Example(
        "axes", "(float[2,3] x, int64[0] axes) => (float[2,3] y) { y = ReduceSum<noop_with_empty_axes = 1>(x, axes) }"
    ),
    Example(
        "slice",
        "(float[N,6] x, int64[1] a, int64[1] b, int64[1] axes, int64[1] s) => (float[3,2] y) { y = Slice(x, a, b, axes, s) }",
        BOUNDS,
    ),
    Example("slice", "(float[5,6] x, int64[1] a, int64[1] b) => (float[3,6] y) { y = Slice(x, a, b) }", BOUNDS),
    *(
        Example("pad", f'(float[3,4] x, int64[4] p) => (float[3,4] y) {{ y = Pad<mode = "{mode}">(x, p) }}', PADS, 19)
        for mode in ("constant", "edge", "reflect", "wrap")
    ),
    Example(
        "pad",
        "(int32[3,4] x, int64[2] p, int32 v, int64[1] axes) => (int32[3,4] y) { y = Pad(x, p, v, axes) }",
        {"p": [[1, 2], [-1, 5], [2, -3], [0, 0], [-3, 0]], **AXES},
    ),
    *(
        Example(
            "resize",
            f'(float[1,2,N,5] x, int64[4] n) => (float[1,2,3,3] y) {{ y = Resize<nearest_mode = "{mode}", coordinate_transformation_mode = "{transform}">(x, , , n) }}',
            SIZES,
            19,
        )
        for mode, transform in ROUNDINGS
    ),
    Example(
        "resize",
        '(float[N,2,3,5] x) => (float[1,2,6,2] y) <float[4] k = {1, 1, 2, 0.5}> { y = Resize<mode = "linear">(x, , k) }',
    ),
    Example(
        "resize",
        '(float[2,1,4,5] x, int64[2] n) => (float[2,1,3,3] y) { y = Resize<mode = "cubic", antialias = 1, axes = [2, 3]>(x, , , n) }',
        {"n": [[3, 3], [2, 9], [7, 1]]},
        finite=True,
    ),
    Example(
        "resize",
        '(float[1,1,4,5] x, float[4] r, int64[2] n) => (float[1,1,3,3] y) { y = Resize<mode = "linear", axes = [3, 2], coordinate_transformation_mode = "tf_crop_and_resize", extrapolation_value = 7.0>(x, r, , n) }',
        {
            "n": [[3, 3], [2, 9], [7, 1], [5, 2], [5, 4]],
            "r": [[0.1, 0.2, 0.9, 0.7], [-0.3, 0.6, 1.2, 0.1], [0.1, float("nan"), 0.9, 0.7]],
        },
        finite=True,
    ),
    Example(
        "resize",
        '(float[1,1,4,5] x, float[4] k) => (float[1,1,4,5] y) { y = Resize<mode = "linear">(x, , k) }',
        {"k": [[1, 1, 1.1, 1.1], [1, 1, 1.1, 0.7]]},
        finite=True,
    ),
    Example(
        "cumulative",
        "(float[3,5] x, int64 axis) => (float[3,5] y) { y = CumSum<exclusive = 1, reverse = 1>(x, axis) }",
        {"axis": [0, 1, -1, -2]},
    ),
    Example("cumulative", "(int32[N,7] x) => (int32[N,7] y) <int32 axis = {-1}> { y = CumProd(x, axis) }", opset=26),
    Example("bitcast", "(int32[9] x) => (uint32[9] y) { y = BitCast<to = 12>(x) }", opset=26),
    Example(
        "dynamic-quantize",
        "(float[N] x) => (uint8[N] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }",
        finite=True,
    ),
    Example(
        "recurrent",
        '(float[3,2,4] x, float[2,6,4] w, float[2,6,2] r, float[2,12] b) => (float[3,2,2,2] y) { y = GRU<hidden_size = 2, direction = "bidirectional">(x, w, r, b) }',
        finite=True,
    ),
    Example(
        "recurrent",
        '(float[3,2,4] x, float[1,8,4] w, float[1,8,2] r, float[1,6] p) => (float[3,1,2,2] y, float[1,2,2] c) { y, h, c = LSTM<hidden_size = 2>(x, w, r, "", "", "", "", p) }',
    ),
    Example(
        "recurrent",
        '(float[3,2,4] x, float[2,8,4] w, float[2,8,2] r, int32[2] n, float[2,2,2] h0) => (float[3,2,2,2] y, float[2,2,2] h, float[2,2,2] c) { y, h, c = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r, "", n, h0, h0) }',
        {"n": [[3, 1], [2, 0], [1, 1]]},
    ),
    Example("branch", f"(float[4] x) => (float[4] y) <bool c = {{0}}> {{ y = If(c) <{BRANCHES}> }}"),
    Example(
        "branch",
        f"(float[4] x) => (float[4] y) <int64 four = {{4}}> {{ n = Size(x) c = Equal(n, four) y = If(c) <{BRANCHES}> }}",
    ),
    Example("flatten", f"(float[4] x, bool c) => (float[4] y) {{ y = If(c) <{BRANCHES}> }}"),
    Example("loop", loop("n, go, x", "d = Identity(c) u = Identity(s)")),
    Example("loop", loop("n, , x", "d = Identity(go) u = Neg(s)")),
    Example(
        "scan",
        """(float[2] x, float[2,3] rows) => (float[2] y, float[3,2] all) { y, all = Scan(x, rows) <num_scan_inputs = 1,
        scan_input_axes = [-1], scan_input_directions = [1], scan_output_directions = [1],
        body = b (float[2] s, float[2] r) => (float[2] t, float[2] u) { t = Add(s, r) u = Neg(t) }> }""",
    ),
    Example(
        "integer",
        "(uint8[2,3000] x, uint8[3000,2] w) => (int32[2,2] y) <uint8 z = {3}> { y = MatMulInteger(x, w, z, z) }",
    ),
    Example(
        "integer",
        "(uint8[1,1,3,3] x, uint8[2,1,2,2] w) => (int32[1,2,4,4] y) <uint8 z = {3}> { y = ConvInteger<pads = [1,1,1,1]>(x, w, z) }",
    ),
    Example(
        "integer",
        "(uint8[1,512,3,3] x, uint8[2,512,3,3] w) => (int32[1,2,1,1] y) <uint8 z = {255}> { y = ConvInteger(x, w, , z) }",
    ),
    Example(
        "qlinear-product",
        "(uint8[1,2,3,3] x, uint8[2,2,2,2] w) => (uint8[1,2,2,2] y) <float s = {0.1}, float[2] t = {0.01, 0.002}, uint8 z = {3}, int32[2] b = {-900, 70}> { y = QLinearConv(x, s, z, w, t, z, s, z, b) }",
        steps=1,
    ),
    Example(
        "qlinear-product",
        "(uint8[2,3] x, uint8[3,2] w) => (uint8[2,2] y) <float s = {0.1}, float[2] t = {0.01, 0.002}, uint8 z = {3}, uint8[2] u = {1, 9}> { y = QLinearMatMul(x, s, z, w, t, u, s, z) }",
        steps=1,
    ),
    Example(
        "qlinear",
        f"(uint8[4] x, uint8[4] w) => (uint8[4] y) {Q} {{ y = com.microsoft.QLinearAdd(x, s, z, w, s, z, s, z) }}",
    ),
    Example(
        "qlinear",
        "(int8[4] x) => (int8[4] y) <float s = {0.1}, int8 z = {-3}> { y = com.microsoft.QLinearLeakyRelu<alpha = 0.3>(x, s, z, s, z) }",
        steps=1,
    ),
    Example(
        "dequantize",
        "(uint8[2,3] x) => (float[2,3] y) <float[2] s = {0.5, 2}> { y = DequantizeLinear<axis = 0>(x, s) }",
    ),
    Example(
        "dequantize",
        "(int8[2,3] x, float16[2,2] s, int8[2,2] z) => (float16[2,3] y) { y = DequantizeLinear<block_size = 2>(x, s, z) }",
        opset=21,
    ),
    Example("quantize", f"(float[40] x) => (uint8[40] y) {Q} {{ y = QuantizeLinear(x, s, z) }}"),
    Example(
        "layer-norm",
        "(float[1,2,4] x, float[1,2,4] r, float[4] g, float[4] b) => (float[1,2,4] y) { y = com.microsoft.SkipLayerNormalization(x, r, g, b, g) }",
    ),
    Example(
        "layer-norm",
        "(float16[1,2,8] x, float16[1,2,8] r, float16[8] g) => (float16[1,2,8] y, float16[1,2,8] sum) { y, , , sum = com.microsoft.SkipSimplifiedLayerNormalization(x, r, g) }",
    ),
    Example(
        "layer-norm",
        "(float16[N,2,4] x, float16[2,4] g) => (float16[N,2,4] y) { y = LayerNormalization<axis = 1>(x, g) }",
    ),
    Example(
        "layer-norm", "(float16[N,4] x, float16[4] g) => (float16[N,4] y) { y = RMSNormalization(x, g) }", opset=23
    ),
    Example("gelu", "(float[4] x, float[4] b) => (float[4] y) { y = com.microsoft.BiasGelu(x, b) }"),
    Example("gelu", "(float16[4] x) => (float16[4] y) { y = com.microsoft.FastGelu(x) }"),
    Example("gelu", "(float[4] x) => (float[4] y) { y = com.microsoft.QuickGelu(x) }"),
    Example("softplus", "(float[1] x) => (float[1] y) { y = Softplus(x) }"),
    Example(
        "fused-matmul",
        "(float[3,2] x, float[3,4] w) => (float[2,4] y) { y = com.microsoft.FusedMatMul<transA = 1, alpha = 2.0>(x, w) }",
    ),
    Example(
        "fused-matmul", "(float[3] x, float[3,2] w) => (float[2] y) { y = com.microsoft.FusedMatMul<transA = 1>(x, w) }"
    ),
    Example(
        "fused-matmul",
        "(float[3,5,2] x, float[5,3,4] w) => (float[5,2,4] y) { y = com.microsoft.FusedMatMul<transA = 1, transBatchA = 1>(x, w) }",
    ),
    Example("sum", "(float16[2,8] x) => (float16[2] y) { y = ReduceL2<axes = [1], keepdims = 0>(x) }", opset=17),
    Example("sum", "(float[2,3] x) => (float y) { y = ReduceLogSumExp<keepdims = 0>(x) }"),
    Example("body", "(float[4] x) => (float[4] y) { y = Selu<alpha = 2.0>(x) }"),
    Example("body", "(float16[2,4] x) => (float16[2,4] y) { y = Softmax(x) }"),
    Example("wider", "(int8[9] x, int8[9] w) => (int8[9] y) { y = Max(x, w) }"),
    Example("wider", "(int32[9] x, int32[9] w) => (int32[9] y) { y = Mul(x, w) }"),
    Example("float32", "(int8[1,1,9] x) => (int8[1,1,8] y) { y = MaxPool<kernel_shape = [2]>(x) }"),
    Example(
        "gather",
        f"({X}) => (float[1,2,4,2] y) <int64[1] a = {{3}}, int64[1] b = {{-9}}, int64[1] s = {{-2}}> {{ y = Slice(x, a, b, a, s) }}",
    ),
    Example("gather", "(float[3,3] x) => (float[3,3] y) { y = Trilu(x) }"),
    Example(
        "gather", "(int8[20,9] x, int8 fill) => (int8[21,8] y) <int64[4] p = {1, 0, 0, -1}> { y = Pad(x, p, fill) }"
    ),
    Example("gather", "(float[3] x) => (float[4] y) { y = Pad<pads = [1, 0], value = 2.0>(x) }", opset=10),
    Example(
        "taps",
        f'({X}) => (float[1,2,2,2] y) <float[4] k = {{1, 1, 0.5, 0.5}}> {{ y = Resize<mode = "linear", antialias = 1>(x, "", k) }}',
    ),
    Example(
        "taps",
        "(float[N,2,4,4] x) => (float[N,2,3,3] y) { y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1, ceil_mode = 1>(x) }",
    ),
    Example(
        "taps",
        "(float[1,1,3] x) => (float[1,1,7] y) <float[1,1,2] w = {0, -2}> { y = ConvTranspose<strides = [2], output_padding = [1]>(x, w) }",
    ),
    Example("taps", "(float16[1,2,5,5] x) => (float16[1,2,1,1] y) { y = GlobalAveragePool(x) }"),
    Example("barrier", "(float[N,0] x) => (float[N,0] z) { y = Sin(x) z = Cos(y) }"),
    Example("barriers", "(float[4] x) => (float[4] y) { y = Sin(x) }"),
    Example("output", "(float[4] x) => (float[4] z) { y = Sin(x) z = Cos(y) }"),
]

LEFT_ALONE = [
    Example(
        "pads",
        f'({X}) => (float[1,2,4,4] y) {{ y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2], auto_pad = "SAME_UPPER">(x) }}',
    ),
    Example(
        "pads",
        '(float[1,1,N] x) => (float[1,1,2] y) <float[1,1,4] a> { a = Relu(x) y = MaxPool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">(a) }',
    ),
    Example(
        "outputs",
        "(float[2,2] x, float[2] s) => (float[2,2] y) { y, m, v = BatchNormalization<training_mode = 1>(x, s, s, s, s) }",
    ),
    Example("gather", "(int64[1,128] x) => (int64[1,128] y) <int64 last = {511}> { y = Min(x, last) }"),
    Example("gather", "(float[8] x) => (float[8] y) { y = Round(x) }"),
    Example("gather", "(float[3,3] x) => (float[3,3] y) { y = own.Trilu(x) }"),
    Example("gather", "(float[N,3] x) => (float[3,3] y) <float[3,3] a> { a = Relu(x) y = Trilu(a) }"),
    Example("gather", "(float[3,3] x, int64 k) => (float[3,3] y) <int64 k = {1}> { y = Trilu(x, k) }"),
    Example(
        "gather",
        "(float[3,3] x, int64[2] s) => (float[9,1] y) <int64[2] s = {9, 1}> { a = Reshape(x, s) y = Transpose(a) }",
    ),
    Example(
        "gather",
        '(float[3] x, float[1] u) => (float[3] y) <int64[1] i = {0}> { y = ScatterElements<reduction = "max">(x, i, u) }',
    ),
    Example(
        "taps", "(float[4] x) => (float[4] y) <float low = {-1000}, float high = {1000}> { y = Clip(x, low, high) }"
    ),
    Example(
        "taps", "(float[1,1,3] x) => (float[1,1,3] y) <float[1,1,1] w = {2}, float[1] b = {1e-9}> { y = Conv(x, w, b) }"
    ),
    Example(
        "taps",
        '(int8[1,1,2,2] x) => (int8[1,1,4,4] y) <float[4] k = {1, 1, 2, 2}> { y = Resize<mode = "linear">(x, "", k) }',
    ),
    Example("body", "(float[4] x) => (float[4] y) { y = Softplus(x) }"),
    Example("body", "(float[4] x) => (float[4] y) { y = Bernoulli(x) }"),
    Example("body", "(float[4] x, float low) => (float[4] y) { y = Clip(x, low) }"),
    Example("float32", "(double[4] x) => (double[4] y) { y = Sin(x) }"),
    Example("float32", "(int16[4] x) => (int16[4] y) { y = Mul(x, x) }"),
    Example("wider", "(int32[4] x) => (int32[1] y) { y = ReduceMean(x) }"),
    Example("wider", "(int8[N] x) => (int8[1] y) { y = ReduceMax(x) }"),
    Example("wider", "(float[4] x, float16[1] like) => (float16[4] y) { y = CastLike(x, like) }"),
    Example("bitcast", "(float[9] x) => (int32[9] y) { y = BitCast<to = 6>(x) }", opset=26),
    Example("branch", f"(float[4] x, bool c) => (float[4] y) <bool c = {{0}}> {{ y = If(c) <{BRANCHES}> }}"),
    Example(
        "branch",
        f"(float[4] x, float[N] w) => (float[4] y) <int64 four = {{4}}, float[4] v> {{ v = Neg(w) n = Size(v) c = Equal(n, four) y = If(c) <{BRANCHES}> }}",
    ),
    Example("flatten", guarded("a = Gather(x, i)")),
    Example("flatten", guarded("q = Div(one, i) a = Cast<to = 1>(q)")),
    Example("flatten", guarded("m = ReduceMin<keepdims = 0>(x) a = RandomNormalLike(m)")),
    Example(
        "flatten",
        "(float[N] x, float[4] w, bool c) => (float[4] y) { y = If(c) <then_branch = t () => (float[4] a) { a = Add(x, w) }, else_branch = e () => (float[4] b) { b = Neg(w) }> }",
    ),
    Example("loop", loop("n, , x", "top = ReduceMax<keepdims = 0>(t) d = Less(top, most) u = Neg(s)")),
    Example("loop", loop("n, given, x", "d = Identity(c) u = Neg(s)")),
    Example("loop", loop("n, go, x", "d = Identity(c) u = RandomNormalLike<seed = 1.0>(s)")),
    Example(
        "scan",
        """(float[2] x, float[N,2] rows) => (float[2] y) <float[3,2] a> { a = Neg(rows) y = Scan(x, a) <num_scan_inputs = 1,
        body = b (float[2] s, float[2] r) => (float[2] t) { t = Add(s, r) }> }""",
    ),
    Example(
        "layer-norm",
        "(float[1,2,4] x, float[4] g) => (float[1,2,4] y, float[1,2,1] mean) { y, mean = com.microsoft.SkipLayerNormalization(x, x, g) }",
    ),
]
