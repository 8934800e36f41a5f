"""The strategies for custom syntax. The tool's own parser is their verifier, so each try costs a run."""

from collections.abc import Sequence
from functools import partial

from strategies import text
from strategies.base import Search, Strategy
from strategies.custom import blocks, bodies, chains, clean_up, edits, values
from strategies.custom.clean_up import everything
from strategies.text import Text

WHOLE, HALVES, EACH = Search.WHOLE, Search.HALVES, Search.EACH
CleanUp = partial(Strategy, polish=True)

# fmt: off
STRATEGIES: Sequence[Strategy[Text, None]] = (
    text.SECTIONS,
    text.COMMENTS,
    Strategy("locations", "strip locations and their aliases", everything, clean_up.without_locations, WHOLE),
    Strategy("weights", "turn all large constants into splats", everything, clean_up.with_splats, WHOLE),
    Strategy("functions", "remove functions and globals", edits.symbols, edits.cut, HALVES),
    Strategy("feeders", "make a value an argument, and drop what fed it", values.feeders, values.to_argument, EACH),
    Strategy("chains", "replace many ops with earlier values of their types", chains.links, chains.shorten, HALVES),
    Strategy("ops", "delete ops, and cut the graph there", edits.ops, edits.cut, HALVES),
    Strategy("bypass", "replace an op with another value of its type", values.stand_ins, values.bypass, EACH),
    Strategy("hoist", "replace an op with its body", bodies.own, bodies.hoist, EACH),
    Strategy("blocks", "join blocks, and drop the branches between them", blocks.labels, blocks.join),
    Strategy("slices", "delete ops with all their users", edits.ops, edits.with_users, HALVES, polish=True),
    Strategy("reshapes", "drop a broadcast, and its shape everywhere", values.reshapes, values.without_reshape, EACH,
             polish=True),
    Strategy("constants", "turn constants into arguments", edits.constants, edits.cut, polish=True),
    Strategy("types", "make a value an argument, of a type that its user suggests", values.guessed_types,
             values.to_argument_of_type, EACH, polish=True),
    Strategy("users", "delete an op, but keep its constants", edits.last_users,
             partial(edits.cut, keeps_constants=True), EACH, polish=True),
    Strategy("wrappers", "replace nested ops with an inner body", bodies.deeper, bodies.hoist, EACH, polish=True),
    Strategy("housing", "make a global's body a function, or a function's body the program", bodies.housings,
             bodies.rehouse, EACH, polish=True),
    CleanUp("arguments", "drop unused arguments", edits.unused_arguments, edits.drop_arguments, odds=0.9),
    CleanUp("attributes", "drop attribute dictionaries", clean_up.dictionaries, clean_up.drop_dictionaries, odds=0.6),
    CleanUp("symbols", "drop unused declarations", edits.unused_symbols, edits.cut, odds=0.9),
    CleanUp("aliases", "drop unused aliases", everything, clean_up.without_unused_aliases, WHOLE, odds=0.98),
    CleanUp("names", "give values and symbols plain names", everything, clean_up.with_plain_names, WHOLE, odds=0.9),
)
