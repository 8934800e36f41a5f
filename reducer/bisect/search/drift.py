"""What differs in a message between versions though the bug is the same: source lines and C++ signatures."""

import re
from dataclasses import replace

from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure

_SOURCE_LINE = re.compile(r"(?<=\.)(cc|cpp|cxx|cu|c|hpp|h|inc|py):\d+(?::\d+)?")
# What __PRETTY_FUNCTION__ gives after a source line, as in onnxruntime's messages and in assertions.
_SIGNATURE = re.compile(
    r"(?<=\.)(?:cc|cpp|cxx|cu|c|hpp|h|inc):\d+:? (?:[\w:<>,*&~ ]{1,400})\((?:[^()]|\([^()]{0,200}\)){0,800}\)"
    r"(?: const)?(?: \[(?:with )?\w+ = [^\]]{0,800}\])?:?"
)
_PLACE = re.compile(r"[\w./+-]{0,300}\.\0")


def signature(failure: Failure) -> str:
    """What stays the same from version to version."""
    # Every version gets the same file, so its names need no blanking.
    return kinds.across_versions(replace(failure, message=without_cpp_places(failure.message), names=()))


def without_cpp_places(message: str) -> str:
    """A message without the source lines and C++ signatures in it."""
    return " ".join(_PLACE.sub("", _SOURCE_LINE.sub("\0", _SIGNATURE.sub("\0", message))).split())


def at_any_source_line(bug: Bug) -> Bug:
    """A pasted `graph.cc:1412` also matches the same message from another line of that file."""
    moved = [text for text in bug.texts if _SOURCE_LINE.search(text)]
    regexes = [re.escape(_SOURCE_LINE.sub("\\1:\0", text)).replace("\0", r"\d+(?::\d+)?") for text in moved]
    return replace(bug, texts=tuple(t for t in bug.texts if t not in moved), regexes=(*bug.regexes, *regexes))
