"""The MLIR strategies, in the order in which they are tried: cheap, large steps first."""

from collections.abc import Sequence
from functools import partial

from strategies.base import Search, Strategy, in_turn
from strategies.mlir import (
    attributes,
    blame,
    branches,
    bypass,
    carried,
    delete,
    elementwise,
    feeds,
    fold,
    functions,
    groups,
    hoist,
    inline,
    links,
    names,
    owner_literals,
    regions,
    reproducer,
    shapes,
    signatures,
    weights,
)
from strategies.mlir.context import Context
from strategies.mlir.ir import Module

WHOLE, HALVES, GROWING, EACH = Search.WHOLE, Search.HALVES, Search.GROWING, Search.EACH
Cut = partial(Strategy, links=links.of)
CleanUp = partial(Strategy, polish=True)

# fmt: off
STRATEGIES: Sequence[Strategy[Module, Context]] = (
    Cut("blame", "keep the blamed op, or its neighbourhood", blame.sites, blame.apply, EACH,
        opening=True, needs_flows=True, follows_blame=True),
    Strategy("weights", "turn all large constants into splats", weights.all_large, weights.to_splats, WHOLE,
             opening=True),
    Cut("functions", "remove functions and globals", functions.sites, delete.delete, HALVES),
    Cut("inline", "inline a function at its one call", inline.calls, inline.inline),
    Cut("ops", "delete ops, and cut the graph there", delete.outer_ops, delete.delete, HALVES,
        nearest=links.nearest, needs_flows=True),
    Cut("entry", "make an inner function the entry", functions.entries, functions.as_entry, EACH),
    Cut("results", "drop results, and what only they need", signatures.results, signatures.drop, HALVES),
    Cut("bodies", "delete ops inside regions", delete.nested_ops, delete.delete, nearest=links.nearest),
    Strategy("carried", "drop loop-carried values", carried.sites, in_turn(carried.sites, carried.apply)),
    Cut("hoist", "replace an op with its body", hoist.sites, hoist.apply, EACH),
    Cut("branches", "take one way of a branch", branches.ways, branches.take),
    Cut("blocks", "join blocks, and drop unreachable ones", branches.blocks, branches.join),
    Cut("exits", "return in place of a branch", branches.exits, branches.take, EACH),
    Strategy("block-arguments", "drop block arguments", branches.arguments, branches.drop_arguments),
    Cut("fold", "fold constant subgraphs", fold.sites, fold.apply),
    Cut("bypass", "replace an op with one of its operands", bypass.operands, bypass.apply, GROWING),
    Cut("globals", "inline globals that never change", inline.loads, inline.to_constants),
    Cut("constants", "turn constants into arguments", delete.constant_ops, delete.to_arguments),
    Strategy("external", "drop external resources", reproducer.groups, reproducer.drop_groups),
    Strategy("pipeline", "drop passes of a reproducer's pipeline", reproducer.passes, reproducer.drop_parts, HALVES),
    Strategy("groups", "drop optional operand groups", groups.sites, groups.apply, EACH, polish=True),
    Strategy("regions", "empty optional regions", regions.optional, regions.empty, EACH, polish=True),
    Cut("ends", "delete a block's last op, if it is no terminator", regions.last_ops, regions.delete_last, EACH,
        polish=True),
    Cut("symbols", "drop unused symbols and declarations", functions.unused_symbols, delete.delete, polish=True),
    Strategy("elementwise", "apply a body's ops to whole tensors", elementwise.sites, elementwise.apply, EACH,
             polish=True),
    Cut("stubs", "replace an op with a constant", delete.replaceable_ops, delete.to_constants, GROWING, polish=True),
    Cut("reuse", "replace an op with an earlier value", bypass.earlier_values, bypass.apply, EACH,
        polish=True, fine_tuning=True),
    Strategy("operands", "drop operands of variadic ops", signatures.operands, signatures.drop_operand, EACH,
             polish=True, fine_tuning=True),
    CleanUp("arguments", "drop unused arguments", signatures.arguments, signatures.drop, odds=0.9),
    CleanUp("splats", "turn the large constants that can be into splats", weights.large, weights.to_splats, odds=0.9),
    CleanUp("locations", "strip locations", attributes.located, attributes.drop_locations, odds=0.95),
    CleanUp("attributes", "drop discardable attributes", attributes.discardable, attributes.drop, odds=0.85),
    CleanUp("properties", "drop optional properties", attributes.inherent, attributes.drop, EACH,
            odds=0.7, fine_tuning=True),
    CleanUp("pass-options", "drop options in a reproducer's pipeline", reproducer.options, reproducer.drop_parts,
            odds=0.7),
    CleanUp("resources", "spell out small resources", weights.resources, weights.spell_out, odds=0.95),
    CleanUp("shapes", "shrink sizes", shapes.sizes, shapes.shrink, EACH, odds=0.65, fine_tuning=True),
    CleanUp("ranks", "drop leading axes", shapes.ranks, shapes.drop_axis, EACH, odds=0.8, fine_tuning=True),
    CleanUp("numbers", "simplify the values of constants", weights.numbers, weights.simplify,
            odds=0.85, fine_tuning=True),
    CleanUp("literals", "replace the numbers and strings that are left", owner_literals.sites, owner_literals.apply,
            odds=0.85, fine_tuning=True),
    CleanUp("inputs", "replace real input data with seeded data", feeds.real_inputs, feeds.to_seeded, EACH, odds=0.9),
    CleanUp("names", "give symbols plain names", names.sites, names.rename, odds=0.98),
)
