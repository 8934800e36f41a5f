"""Tells the user what happened in a run that did not show the bug."""

import difflib

from oracles.formats import table as tool_formats
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from oracles.spec import Bug
from oracles.standalone import diagnostics

_MOST_LINES_SHOWN = 12
_MOST_MESSAGES_COMPARED = 2000
_WIDTH = 240
_ADVICE = {
    End.TIMED_OUT: " Raise --timeout or, if that is the bug, give --hang S.",
    End.OUT_OF_MEMORY: " Raise --memory-limit or, if that is the bug, give --out-of-memory GB.",
}


def explain(outcome: Outcome, oracle: Oracle) -> str:
    """What happened in place of the bug, with what the tool printed."""
    format = tool_formats.of(oracle.format)
    left_out = format.left_out(oracle.tool) if outcome.passes else ""
    parts = [_what_happened(outcome, oracle), left_out, format.what_ran(oracle.tool)]
    return "\n".join(part for part in parts if part)


def _what_happened(outcome: Outcome, oracle: Oracle) -> str:
    run = outcome.run
    if outcome.reason:
        return f"The bug can't be confirmed: {outcome.reason}.{_ADVICE.get(run.end, '')}"
    if outcome.failure:
        instead = f"the tool {kinds.of(outcome.failure).verb} in another way"
    else:
        instead = outcome.remark or oracle.kind.miss(oracle.bug, run)
    # What a successful compiler writes to its standard output is the compiled program, which tells the user nothing.
    is_successful_tool = run.ok and oracle.bug.test is None
    output = diagnostics.plain(run.stderr if is_successful_tool else run.output)
    return "\n".join([f"The bug does not show: {instead}.", *_excerpt(output), *_near_misses(output, oracle.bug)])


def _excerpt(output: str) -> list[str]:
    lines = [line for line in output.splitlines() if line.strip()]
    if not lines:
        return []
    excerpt = ["It printed:", *(f"  {line[:_WIDTH]}" for line in lines[:_MOST_LINES_SHOWN])]
    if len(lines) > _MOST_LINES_SHOWN:
        excerpt.append(f"  ... and {len(lines) - _MOST_LINES_SHOWN} more lines")
    return excerpt


def _near_misses(output: str, bug: Bug) -> list[str]:
    """For each --oracle text that no message matches, the message that is most like it. The user may have mistyped."""
    messages = [message.text for message in diagnostics.messages(output)][:_MOST_MESSAGES_COMPARED]
    lines = []
    for wanted, pattern in zip((*bug.texts, *bug.regexes), bug.patterns, strict=True):
        if messages and not any(pattern.search(message) for message in messages):
            lines += [f"The closest line to {wanted!r}:", f"  {_closest(wanted, messages)[:_WIDTH]}"]
    return lines


def _closest(wanted: str, lines: list[str]) -> str:
    def likeness(line: str) -> int:
        matcher = difflib.SequenceMatcher(None, wanted.lower(), line[:400].lower(), autojunk=False)
        # Squaring makes one long shared piece count for more than many short ones.
        return sum(block.size**2 for block in matcher.get_matching_blocks())

    return max(lines, key=likeness)
