"""The cures and rewrites, in the order in which they are tried: those that change the least come first."""

from functools import partial

from strategies.rewrites import (
    barriers,
    contrib,
    control_flow,
    folding,
    forms,
    implied,
    learned,
    quantised,
    recurrent,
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

# fmt: off
REWRITES = (
    Rewrite("pads", "explicit pads for auto_pad", forms.explicit_pads),
    Rewrite("outputs", "without its unused outputs", forms.without_unused_outputs),
    Rewrite("implied", "with the constant operand that its shapes imply", implied.as_constant, implied.OP_TYPES,
            prepares=True),
    Rewrite("axes", "over each set of axes that fits its shapes", implied.each_possible_reduction, implied.REDUCTIONS),
    Rewrite("slice", "as Gathers", implied.slice_as_gathers, ["Slice"]),
    Rewrite("branch", "the branch that is always taken", control_flow.taken_branch, ["If"]),
    Rewrite("loop", "unrolled", control_flow.unrolled_loop, ["Loop"]),
    Rewrite("scan", "unrolled", control_flow.unrolled_scan, ["Scan"]),
    Rewrite("flatten", "both branches, and a Where", control_flow.both_branches, ["If"], "both branches now run"),
    Rewrite("recurrent", "unrolled, as standard ops", recurrent.unrolled, recurrent.GATES),
    Rewrite("integer", "in float32", quantised.integer_op, ["ConvInteger", "MatMulInteger"],
            "sums above 2^24 are rounded"),
    Rewrite("qlinear", "in float32", quantised.linear_op, quantised.LINEAR),
    Rewrite("dequantize", "as arithmetic", quantised.dequantize, ["DequantizeLinear"]),
    Rewrite("quantize", "as arithmetic", quantised.quantize, ["QuantizeLinear"]),
    Rewrite("layer-norm", "as standard ops", contrib.layer_norm, contrib.LAYER_NORMS),
    Rewrite("gelu", "as standard ops", contrib.gelu, contrib.GELUS),
    Rewrite("fused-matmul", "as standard ops", contrib.fused_matmul, ["FusedMatMul"]),
    Rewrite("barrier", "a Reshape to its own shape after it", barriers.after, breaks_pattern=True),
    Rewrite("body", "its schema's function body", forms.function_body),
    Rewrite("wider", "in a wider type, between casts", forms.in_wider_type),
    Rewrite("gather", "a Gather, learned from the reference", learned.as_gather),
    Rewrite("matmul", "MatMuls, learned from the reference", learned.as_matmul,
            caveat="a NaN or an infinity in its input now spreads further"),
    Rewrite("float32", "in float32, between casts", forms.in_float32, caveat="float64 has only float32's precision"),
    Rewrite("barriers", "a Reshape to its own shape before it", barriers.before, breaks_pattern=True),
    Rewrite("output", "its result as an output", barriers.as_output, caveat="the model has a further, last output",
            breaks_pattern=True),
)
