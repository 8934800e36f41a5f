"""The ONNX strategies, in the order in which they are tried: cheap, large steps first."""

from collections.abc import Sequence

from strategies.base import Search, Strategy
from strategies.onnx import (
    blame,
    bypass,
    carried,
    delete,
    feeds,
    fold,
    functions,
    hoist,
    interface,
    literals,
    names,
    shapes,
    weights,
)
from strategies.onnx.model import Context, Model

WHOLE, EACH = Search.WHOLE, Search.EACH

# fmt: off
STRATEGIES: Sequence[Strategy[Model, Context]] = (
    Strategy("weights", "turn all weights into inputs or fills", weights.all_large, weights.drop, WHOLE, opening=True),
    Strategy("blame", "keep the blamed node, or its neighbourhood", blame.sites, blame.apply, EACH,
             opening=True, needs_types=True, needs_flows=True, follows_blame=True),
    Strategy("ops", "delete nodes, and cut the graph there", delete.outer_nodes, delete.delete,
             needs_types=True, needs_flows=True),
    Strategy("functions", "inline and drop model-local functions", functions.sites, functions.apply),
    Strategy("results", "drop outputs, and what only they need", interface.outputs, interface.drop_outputs),
    Strategy("hoist", "replace an If, Loop or Scan with its body", hoist.sites, hoist.apply, EACH, needs_types=True),
    Strategy("bodies", "delete nodes inside subgraphs", delete.nested_nodes, delete.delete, needs_types=True),
    Strategy("carried", "drop carried and scanned values", carried.sites, carried.apply, EACH, needs_types=True),
    Strategy("fold", "fold constant and shape subgraphs", fold.sites, fold.apply, needs_types=True),
    Strategy("bypass", "replace a node with one of its inputs", bypass.sites, bypass.apply, needs_types=True),
    Strategy("untyped", "bypass nodes where a type is unknown", bypass.untyped_sites, bypass.apply_untyped,
             needs_types=True),
    Strategy("constants", "turn the weights that can be into inputs", weights.weights, weights.to_inputs),
    Strategy("arguments", "drop unused inputs and initializers", interface.unused, interface.drop_unused),
    Strategy("options", "drop optional inputs, outputs and attributes",
             interface.options, interface.drop_option, EACH, polish=True),
    Strategy("shapes", "shrink dims and initializers together", shapes.sites, shapes.apply, EACH,
             polish=True, needs_types=True),
    Strategy("fills", "turn large weights into ConstantOfShape", weights.large, weights.to_fills, polish=True),
    Strategy("splats", "give weights one made-up value", weights.to_replace, weights.to_uniform, polish=True),
    Strategy("numbers", "give weights seeded values", weights.to_replace, weights.to_seeded, polish=True),
    Strategy("literals", "replace the numbers and strings that are left", literals.sites, literals.apply, polish=True),
    Strategy("inputs", "replace real input data with seeded data", feeds.real_inputs, feeds.to_seeded, EACH,
             polish=True),
    Strategy("types", "drop value_info", names.declared, names.undeclare, polish=True),
    Strategy("names", "strip names, doc strings and metadata", names.parts, names.strip, polish=True),
)
