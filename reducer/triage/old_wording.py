"""Signatures as release 1a56170 worded them. Its `triage.json` does not say which words were names in the model."""

import re

from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure

_LONGEST = 2000  # of a message. Some of these patterns take quadratic time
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
    message = message[:_LONGEST]
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    return message.strip()


def signature(failure: Failure) -> str:
    """In place of `kinds.across_versions`."""
    text = normalise(failure.message) if kinds.of(failure).signature(failure) else ""
    op = f"[{failure.op}]" if failure.op not in text else ""
    return " ".join(filter(None, (f"{failure.kind}:", text, op)))
