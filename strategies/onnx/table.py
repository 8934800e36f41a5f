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
    names,
    shapes,
    weights,
)
from strategies.onnx.model import Context, Model

WHOLE, CHUNKS, EACH = Search.WHOLE, Search.CHUNKS, Search.EACH

# fmt: off
STRATEGIES: Sequence[Strategy[Model, Context]] = (
    Strategy("weights", "turn all weights into inputs or fills", weights.all_large, weights.drop, WHOLE),
    Strategy("blame", "keep the blamed node, or its neighbourhood", blame.sites, blame.apply, EACH),
    Strategy("ops", "delete nodes, and cut the graph there", delete.outer_nodes, delete.cut),
    Strategy("functions", "inline and drop model-local functions", functions.sites, functions.apply),
    Strategy("results", "drop outputs, and what only they need", interface.outputs, interface.drop_outputs),
    Strategy("hoist", "replace an If, Loop or Scan with its body", hoist.sites, hoist.apply, EACH),
    Strategy("bodies", "delete nodes inside subgraphs", delete.nested_nodes, delete.cut),
    Strategy("carried", "drop carried and scanned values", carried.sites, carried.apply, EACH),
    Strategy("fold", "fold constant and shape subgraphs", fold.sites, fold.apply),
    Strategy("bypass", "replace a node with one of its inputs", bypass.sites, bypass.apply),
    Strategy("untyped", "bypass nodes where a type is unknown", bypass.untyped_sites, bypass.apply_untyped),
    Strategy("constants", "turn the weights that can be into inputs", weights.weights, weights.to_inputs),
    Strategy("arguments", "drop unused inputs and initializers", interface.unused, interface.drop_unused),
    Strategy("options", "drop optional inputs, outputs and attributes",
             interface.options, interface.drop_option, EACH, True),
    Strategy("shapes", "shrink dims and initializers together", shapes.sites, shapes.apply, EACH, True),
    Strategy("fills", "turn large weights into ConstantOfShape", weights.large, weights.to_fills, CHUNKS, True),
    Strategy("splats", "give weights one made-up value", weights.to_replace, weights.to_uniform, CHUNKS, True),
    Strategy("numbers", "give weights seeded values", weights.to_replace, weights.to_seeded, CHUNKS, True),
    Strategy("inputs", "replace real input data with seeded data", feeds.real_inputs, feeds.to_seeded, EACH, True),
    Strategy("types", "drop value_info", names.declared, names.undeclare, CHUNKS, True),
    Strategy("names", "strip names, doc strings and metadata", names.parts, names.strip, CHUNKS, True),
)
# fmt: on
