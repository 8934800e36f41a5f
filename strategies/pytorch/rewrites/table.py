"""The cures and rewrites, in the order in which they are tried: those that change the least come first."""

from strategies.pytorch.rewrites import (
    axes,
    barriers,
    casts,
    decompositions,
    means,
    moves,
    pads,
    pieces,
    shifts,
    special_values,
    whole,
    wider,
)
from strategies.pytorch.rewrites.base import Cure, Rewrite

FUNCTIONAL = Cure(
    "functional",
    "no ops in place",
    whole.functional,
    "# Call this on the exported program. It decomposes nothing, and takes out the ops that write in place.\n"
    "program = program.run_decompositions({})",
)
CURES = (
    Cure(
        "tensors-only",
        "only tensors as inputs",
        whole.as_it_is,
        "# Export a wrapper whose forward takes only tensors, passes any other argument itself, and returns a tuple.",
    ),
    FUNCTIONAL,
    Cure(
        "type-checks",
        "no checks of types",
        whole.without_type_checks,
        "check = torch.ops.aten._assert_tensor_metadata.default\n"
        "for node in program.graph.find_nodes(op='call_function', target=check):\n"
        "    program.graph.erase_node(node)",
    ),
    Cure(
        "fold",
        "its constants folded",
        whole.folded,
        "# Compute in __init__ what depends on no input, such as a torch.arange, and keep it with register_buffer.",
    ),
    Cure(
        "no-gradients",
        "gradients off",
        whole.without_gradients,
        "model.requires_grad_(False)",
        "the program can't be trained",
    ),
)
# It narrows what the program takes, so it waits until no rewrite helps.
LAST_CURE = Cure(
    "sizes",
    "the sizes of --dim",
    whole.with_given_sizes,
    "# Export with example inputs of those sizes, and leave those dims out of dynamic_shapes.",
    "those dimensions are no longer dynamic",
)

REWRITES = (
    Rewrite("shift", "with its shifts modulo the sizes", shifts.replace, ["roll"]),
    Rewrite("crop", "as a pad and then a slice", pads.replace, pads.OPS),
    Rewrite("axes", "with its axes counted from the front", axes.replace),
    Rewrite("casts", "with its casts spelled out", casts.replace, casts.OPS),
    Rewrite("pieces", "as a slice for each piece", pieces.replace, pieces.OPS),
    Rewrite("mean", "as sums divided by counts", means.replace, ["scatter_reduce"]),
    Rewrite("decompose", "as PyTorch decomposes it", decompositions.replace),
    Rewrite("core", "as PyTorch decomposes it, down to core ops", decompositions.unchanged, to_core=True),
    Rewrite("quadrants", "from atan, quadrant by quadrant", special_values.atan2, ["atan2", "arctan2"]),
    Rewrite("power", "with its signs and zeros spelled out", special_values.power, ["pow"]),
    Rewrite("wider", "in a wider type, between casts", wider.replace, wider.OPS),
    Rewrite("index", "as an index of the elements that it moves", moves.replace, moves.OPS, folds=True),
    Rewrite("barrier", "with a copy after it", barriers.after, breaks_pattern=True),
    Rewrite("barriers", "with copies before it", barriers.before, breaks_pattern=True),
    Rewrite("stored", "with its result stored in memory", barriers.stored, breaks_pattern=True),
    Rewrite(
        "output",
        "its result as an output",
        decompositions.unchanged,
        caveat="the program has a further, last result",
        breaks_pattern=True,
        returns_result=True,
    ),
)
