"""The title of an issue, as in "`mlir-opt` fails in `canonicalize`: `the tool's message (the.op)`"."""

from oracles.kinds import table as kinds
from oracles.tools import messages
from reducer.bundle.facts import Facts
from reducer.bundle.markdown import code
from reducer.wording import shortened

LONGEST_TITLE = 256  # This is GitHub's limit.
# The message is cut to the first of these lengths with which the title fits.
_MESSAGE_LENGTHS = (110, 40)


def of(facts: Facts) -> str:
    headline = facts.findings.headline or f"{{tool}} {kinds.of(facts.failure).verb}"
    start = facts.project.title_tag + headline.replace("{tool}", code(facts.tool[:40]), 1)
    if facts.findings.culprit:
        start += f" in {code(facts.findings.culprit[:60])}"

    message = messages.without_clutter(facts.summary)
    op = _op_to_name(facts)
    if op and not messages.is_helper_op(op):
        message = messages.without_helper_ops(message)
    for length in _MESSAGE_LENGTHS:
        shown = shortened(message, length)
        if op not in shown:
            shown += f" ({op})"
        title = f"{start}: {code(shown)}"
        if len(title) <= LONGEST_TITLE:
            return title
    return start[:LONGEST_TITLE]


def _op_to_name(facts: Facts) -> str:
    """The op that the message blames. The user's own op is better where that is only a wrapper or a constant."""
    blamed = facts.failure.op
    if facts.ops and messages.is_helper_op(blamed):
        return facts.ops[0]
    if not blamed and len(facts.ops) == 1:
        return facts.ops[0]
    return blamed
