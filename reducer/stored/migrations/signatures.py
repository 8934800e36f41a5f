"""Compares today's failures with those in a `triage.json` of release 1a56170.

A signature is a failure's message with its names and numbers blanked, by which triage groups models. That release
blanked every word in quotes, and did not store which of them were names in the model. So its signatures can't be
brought up to date. We blank today's failures in the old way instead, and compare those.
"""

import re

from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure

# The `wording` of a `triage.json` that does not have this field.
FIRST_WORDING = 1
# Some of the patterns take quadratic time, so only the start of a message counts.
_LONGEST_MESSAGE = 2000
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r': (?:%\S+ = )?"[\w.]+"\(.*', ""),
        (r"#[\w.]+<.*>", "#A"),
        (r", node name: [^\s)]*", ""),
        (r"(?<![\w.])(?!(?:op|operation) )(?<!op )(?<!operation )'(?![\w.!]+<|[fi]\d+')[^'\s]*'(?! op)", "'X'"),
        (r'"[^"\s]*"', '"X"'),
        (r"(?i)\b((?:node )?name: ?)[^\s,)]*", r"\1X"),
        (r"\b(Node|node|arg|input|output|Input|Output) \([^()\s]*\)", r"\1 (X)"),
        (r"[%@^][\w$.#-]+", "%"),
        (r"<file>|[\w.+-]*/[\w./+-]+", "PATH"),
        (r"(?<=<)(?:(?:\d+|\?|\[\d+\])x)+", ""),
        (r"\b\w+_\d+(?:_\w+)?\b", "X"),
        (r"\b0x[0-9a-fA-F]+\b|(?<![A-Za-z\d])\d+(?:\.\d+)?(?:e[-+]?\d+)?", "N"),
        (r"(?<=[\[{(])(?:-?N|\?)(?:, ?(?:-?N|\?))*(?=[\]})])", "N"),
        (r"\s+", " "),
    )
]


def normalise(message: str) -> str:
    message = message[:_LONGEST_MESSAGE]
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    return message.strip()


def signature(failure: Failure) -> str:
    """What `kinds.across_versions` gave in that release."""
    has_message = bool(kinds.of(failure).signature(failure))
    text = normalise(failure.message) if has_message else ""
    op = f"[{failure.op}]" if failure.op not in text else ""
    return " ".join(filter(None, (f"{failure.kind}:", text, op)))


def was_first_line(old: Failure, first_line: str) -> bool:
    """Whether an old failure is merely the first line that the tool prints for a model today.

    That release took the first line for the failure, even a line that the tool prints for any input.
    """
    return not old.op and normalise(first_line) == normalise(old.message)
