"""The MLIR strategies, in the order in which they are tried: cheap, large steps first."""

from collections.abc import Sequence

from strategies.base import Search, Strategy
from strategies.mlir import (
    attributes,
    blame,
    branches,
    bypass,
    carried,
    delete,
    feeds,
    fold,
    functions,
    hoist,
    inline,
    names,
    owner_literals,
    shapes,
    signatures,
    weights,
)
from strategies.mlir.context import Context
from strategies.mlir.ir import Module

WHOLE, EACH = Search.WHOLE, Search.EACH

# fmt: off
STRATEGIES: Sequence[Strategy[Module, Context]] = (
    Strategy("weights", "turn all large constants into splats", weights.all_large, weights.to_splats, WHOLE,
             opening=True),
    Strategy("blame", "keep the blamed op, or its neighbourhood", blame.sites, blame.apply, EACH,
             opening=True, needs_flows=True, follows_blame=True),
    Strategy("functions", "remove functions and globals", functions.sites, delete.delete),
    Strategy("inline", "inline a function at its one call", inline.calls, inline.inline),
    Strategy("ops", "delete ops, and cut the graph there", delete.outer_ops, delete.delete, needs_flows=True),
    Strategy("entry", "make an inner function the entry", functions.entries, functions.as_entry, EACH),
    Strategy("results", "drop results, and what only they need", signatures.results, signatures.drop),
    Strategy("bodies", "delete ops inside regions", delete.nested_ops, delete.delete),
    Strategy("carried", "drop loop-carried values", carried.sites, carried.apply, EACH),
    Strategy("hoist", "replace an op with its body", hoist.sites, hoist.apply, EACH),
    Strategy("branches", "take one way of a branch", branches.ways, branches.take),
    Strategy("blocks", "join blocks, and drop unreachable ones", branches.blocks, branches.join),
    Strategy("exits", "return in place of a branch", branches.exits, branches.take, EACH),
    Strategy("block-arguments", "drop block arguments", branches.arguments, branches.drop_arguments),
    Strategy("fold", "fold constant subgraphs", fold.sites, fold.apply),
    Strategy("bypass", "replace an op with one of its operands", bypass.operands, bypass.apply),
    Strategy("globals", "inline globals that never change", inline.loads, inline.to_constants),
    Strategy("constants", "turn constants into arguments", delete.constant_ops, delete.to_arguments),
    Strategy("splats", "turn the large constants that can be into splats", weights.large, weights.to_splats),
    Strategy("arguments", "drop unused arguments", signatures.arguments, signatures.drop),
    Strategy("stubs", "replace an op with a constant", delete.replaceable_ops, delete.to_constants, polish=True),
    Strategy("reuse", "replace an op with an earlier value", bypass.earlier_values, bypass.apply, EACH,
             polish=True, fine_tuning=True),
    Strategy("operands", "drop operands of variadic ops", signatures.operands, signatures.drop_operand, EACH,
             polish=True, fine_tuning=True),
    Strategy("locations", "strip locations", attributes.located, attributes.drop_locations, polish=True),
    Strategy("attributes", "drop discardable attributes", attributes.discardable, attributes.drop, polish=True),
    Strategy("properties", "drop optional properties", attributes.inherent, attributes.drop, EACH,
             polish=True, fine_tuning=True),
    Strategy("resources", "spell out small resources", weights.resources, weights.spell_out, polish=True),
    Strategy("shapes", "shrink sizes", shapes.sizes, shapes.shrink, EACH,
             polish=True, fine_tuning=True),
    Strategy("ranks", "drop leading axes", shapes.ranks, shapes.drop_axis, EACH,
             polish=True, fine_tuning=True),
    Strategy("numbers", "simplify the values of constants", weights.numbers, weights.simplify,
             polish=True, fine_tuning=True),
    Strategy("literals", "replace the numbers and strings that are left", owner_literals.sites, owner_literals.apply,
             polish=True, fine_tuning=True),
    Strategy("inputs", "replace real input data with seeded data", feeds.real_inputs, feeds.to_seeded, EACH,
             polish=True),
    Strategy("names", "give symbols plain names", names.sites, names.rename, polish=True),
)
