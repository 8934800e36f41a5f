"""The ONNX strategies, in the order in which they are tried: cheap, large steps first."""

from collections.abc import Sequence
from functools import partial

from strategies.base import Search, Strategy, in_turn
from strategies.onnx import (
    blame,
    bypass,
    carried,
    columns,
    delete,
    feeds,
    fold,
    functions,
    hoist,
    interface,
    literals,
    names,
    ranks,
    shapes,
    simpler,
    sparse,
    trees,
    values,
    view,
    weights,
)
from strategies.onnx.model import Context, Model

WHOLE, HALVES, GROWING, EACH = Search.WHOLE, Search.HALVES, Search.GROWING, Search.EACH
Cut = partial(Strategy, links=view.links_of, needs_types=True)
CleanUp = partial(Strategy, polish=True)

# fmt: off
STRATEGIES: Sequence[Strategy[Model, Context]] = (
    Cut("blame", "keep the blamed node, or its neighbourhood", blame.sites, blame.apply, EACH,
        opening=True, needs_flows=True, follows_blame=True),
    Strategy("weights", "turn all weights into inputs or fills", weights.all_large, weights.drop, WHOLE, opening=True),
    Cut("ops", "delete nodes, and cut the graph there", delete.outer_nodes, delete.delete, HALVES,
        nearest=view.nearest, needs_flows=True),
    Strategy("functions", "inline and drop model-local functions", functions.sites, functions.apply),
    # It has no links, so each edit is run: a larger model may have passed only because it returned other values.
    Cut("results", "drop outputs, and what only they need", interface.outputs, interface.drop_outputs, HALVES,
        links=None),
    Cut("hoist", "replace an If, Loop or Scan with its body", hoist.sites, hoist.apply, EACH),
    Cut("bodies", "delete nodes inside subgraphs", delete.nested_nodes, delete.delete, nearest=view.nearest),
    Strategy("carried", "drop carried and scanned values", carried.sites, in_turn(carried.sites, carried.apply),
             needs_types=True),
    Strategy("fold", "fold constant and shape subgraphs", fold.sites, fold.apply, needs_types=True),
    Cut("values", "replace a computed size or position with its real value", values.sites, values.to_constants,
        needs_flows=True),
    Cut("bypass", "replace a node with one of its inputs", bypass.sites, bypass.apply, GROWING),
    Cut("untyped", "bypass nodes where a type is unknown", bypass.untyped_sites, bypass.apply_untyped, GROWING),
    Strategy("simpler", "swap a chain of producers for one simple node", simpler.sites, simpler.apply, EACH,
             polish=True, fine_tuning=True, needs_types=True),
    CleanUp("constants", "turn the weights that can be into inputs", weights.weights, weights.to_inputs, odds=0.7),
    CleanUp("arguments", "drop unused inputs and initializers", interface.unused, interface.drop_unused, odds=0.95),
    CleanUp("trees", "drop trees and branches of an ensemble", trees.sites, trees.apply, odds=0.7),
    CleanUp("columns", "drop rows of attribute lists that run in parallel", columns.sites, columns.apply,
            odds=0.7, needs_types=True),
    CleanUp("sparse", "drop entries of sparse tensors", sparse.entries, sparse.drop, odds=0.85),
    CleanUp("options", "drop optional inputs, outputs and attributes", interface.options, interface.drop_option, EACH,
            odds=0.65, needs_types=True),
    CleanUp("shapes", "shrink dims and initializers together", shapes.sites, shapes.apply, EACH,
            odds=0.75, needs_types=True),
    CleanUp("ranks", "drop leading axes", ranks.sites, ranks.apply, EACH, odds=0.8, needs_types=True),
    CleanUp("fills", "turn large weights into ConstantOfShape", weights.large, weights.to_fills, odds=0.5),
    CleanUp("splats", "give weights one made-up value", weights.to_replace, weights.to_uniform, odds=0.85),
    CleanUp("numbers", "give weights seeded values", weights.to_replace, weights.to_seeded, odds=0.85),
    CleanUp("literals", "replace the numbers and strings that are left", literals.sites, literals.apply, odds=0.85),
    CleanUp("inputs", "replace real input data with seeded data", feeds.real_inputs, feeds.to_seeded, EACH, odds=0.9),
    CleanUp("types", "drop value_info", names.declared, names.undeclare, odds=0.85),
    CleanUp("names", "strip names, doc strings and metadata", names.parts, names.strip, odds=0.98, only_renames=True),
)
