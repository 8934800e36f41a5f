"""The strategies for exported programs, in the order in which they are tried: cheap, large steps first."""

from collections.abc import Sequence
from functools import partial

from strategies.base import Search, Strategy
from strategies.pytorch import cuts, shapes, values, view
from strategies.pytorch.ir import Program
from strategies.pytorch.repair import Context

WHOLE, HALVES, GROWING, EACH = Search.WHOLE, Search.HALVES, Search.GROWING, Search.EACH
Cut = partial(Strategy, links=view.links_of, needs_flows=True)
CleanUp = partial(Strategy, polish=True)

# fmt: off
STRATEGIES: Sequence[Strategy[Program, Context]] = (
    Cut("blame", "keep the blamed op, or its neighbourhood", cuts.blamed, cuts.around, EACH,
        opening=True, follows_blame=True),
    Cut("ops", "delete ops, and feed the cut with eager's values", cuts.outer_ops, cuts.delete, HALVES,
        nearest=view.nearest),
    # It has no links, so each edit is run: a kernel that is fused anew can show a bug that a larger program hid.
    Cut("results", "drop results, and what only they need", cuts.results, cuts.drop_results, HALVES, links=None),
    Cut("hoist", "replace a cond or a loop with its body", cuts.bodies, cuts.hoist, EACH),
    Cut("bodies", "delete ops inside bodies", cuts.nested_ops, cuts.delete, nearest=view.nearest),
    Strategy("static", "fix dynamic dims and computed sizes", shapes.symbolic, shapes.to_static, needs_flows=True),
    Cut("bypass", "replace an op with one of its operands", cuts.bypasses, cuts.bypass, GROWING),
    CleanUp("defaults", "drop arguments that have their default", values.defaults, values.drop_options, odds=0.98),
    CleanUp("shapes", "shrink sizes, in inputs and arguments together", shapes.plans, shapes.shrink, EACH, odds=0.6),
    CleanUp("ranks", "drop axes", shapes.axes, shapes.drop_axis, EACH, odds=0.8),
    CleanUp("constants", "turn parameters and buffers into inputs", values.held, values.to_inputs, odds=0.9),
    CleanUp("strides", "make inputs contiguous", values.strided, values.to_contiguous, odds=0.9),
    CleanUp("inputs", "replace real data with seeded data", values.real, values.to_seeded, odds=0.85),
    CleanUp("options", "drop optional arguments", values.options, values.drop_options, EACH, odds=0.6),
    CleanUp("literals", "make numbers small and plain", values.literals, values.to_plain, EACH, odds=0.6),
)
