"""The cures and rewrites, in the order in which they are tried: those that change the least come first."""

from functools import partial

from strategies.rewrites import (
    activations,
    axes,
    barriers,
    bodies,
    casts,
    control_flow,
    cumulative,
    folding,
    forms,
    matmuls,
    moves,
    norms,
    quantised,
    recurrent,
    reductions,
    resize,
    taps,
    whole,
)
from strategies.rewrites.base import Cure, Rewrite

INLINE = Cure("inline", "its functions inlined", whole.inlined)
CURES = (
    Cure("opset-17", "opset 17", partial(whole.to_opset, 17)),
    INLINE,
    Cure("undeclare", "its declared shapes dropped", whole.without_declared_shapes),
    Cure("fold", "its constants folded", folding.folded),
    Cure("opset-21", "opset 21", partial(whole.to_opset, 21)),
    Cure("infer", "its shapes inferred and declared", whole.with_inferred_shapes),
)
# It narrows what the model takes, so it waits until no rewrite helps.
LAST_CURE = Cure("sizes", "the sizes of --dim", whole.with_given_sizes, "those dimensions are no longer dynamic")

REWRITES = (
    Rewrite("pads", "explicit pads for auto_pad", forms.explicit_pads, forms.PADDED),
    Rewrite("outputs", "without its unused outputs", forms.without_unused_outputs, forms.WITH_OPTIONAL_OUTPUTS),
    Rewrite("squeeze", "as a Reshape", axes.squeeze_as_reshape, ["Squeeze"], since=13),
    Rewrite("unsqueeze", "as a Reshape", axes.unsqueeze_as_reshape, ["Unsqueeze"], since=13),
    Rewrite(
        "axes",
        "as reductions over constant axes, chosen at run time",
        reductions.over_any_axes,
        reductions.ALL,
        since=13,
    ),
    Rewrite("slice", "as Gathers", axes.slice_as_gathers, ["Slice"], since=11),
    Rewrite("pad", "as Gathers", axes.pad_as_gathers, ["Pad"], since=13),
    Rewrite("resize", "as Gathers and weighted sums", resize.as_gathers, ["Resize"], since=13),
    Rewrite("cumulative", "as shifted sums or products", cumulative.by_doubling, cumulative.OPS),
    Rewrite("bitcast", "as a Cast", casts.bitcast_as_cast, ["BitCast"]),
    Rewrite("branch", "the branch that is always taken", control_flow.taken_branch, ["If"]),
    Rewrite("loop", "unrolled", control_flow.unrolled_loop, ["Loop"]),
    Rewrite("scan", "unrolled", control_flow.unrolled_scan, ["Scan"], since=9),
    Rewrite("flatten", "both branches, and a Where", control_flow.both_branches, ["If"], "both branches now run"),
    Rewrite("recurrent", "unrolled, as standard ops", recurrent.unrolled, recurrent.GATES, since=11),
    Rewrite("integer", "as arithmetic", quantised.integer_product, quantised.INTEGER_PRODUCTS),
    Rewrite("qlinear-product", "as arithmetic", quantised.linear_product, quantised.LINEAR_PRODUCTS),
    Rewrite("qlinear", "in float32", quantised.linear_op, quantised.LINEAR_OPS),
    Rewrite("dequantize", "as arithmetic", quantised.dequantize, quantised.DEQUANTIZE),
    Rewrite("quantize", "as arithmetic", quantised.quantize, quantised.QUANTIZE),
    Rewrite("dynamic-quantize", "as arithmetic", quantised.dynamic_quantize, ["DynamicQuantizeLinear"]),
    Rewrite("layer-norm", "as standard ops", norms.layer_norm, (*norms.PLAIN, *norms.WITH_SKIP)),
    Rewrite("gelu", "as standard ops", activations.gelu, activations.GELUS),
    Rewrite("softplus", "as simpler ops", activations.softplus, ["Softplus"]),
    Rewrite("fused-matmul", "as standard ops", matmuls.fused_matmul, ["com.microsoft.FusedMatMul"]),
    Rewrite("sum", "by way of a ReduceSum", reductions.as_sum, (*reductions.SUMS, "ReduceLogSumExp")),
    Rewrite("barrier", "a Reshape to its own shape after it", barriers.after, breaks_pattern=True),
    Rewrite("body", "its schema's function body", bodies.function_body, bodies.EXACT),
    Rewrite("wider", "in a wider type, between casts", casts.in_wider_type),
    Rewrite("gather", "a Gather of the elements that it moves", moves.as_gather, moves.MOVED),
    Rewrite("taps", "a weighted sum of the elements that it reads", taps.as_weighted_taps, taps.LINEAR),
    Rewrite("float32", "in float32, between casts", casts.in_float32),
    Rewrite("barriers", "a Reshape to its own shape before it", barriers.before, breaks_pattern=True),
    Rewrite(
        "output",
        "its result as an output",
        barriers.as_output,
        caveat="the model has a further, last output",
        breaks_pattern=True,
    ),
)
