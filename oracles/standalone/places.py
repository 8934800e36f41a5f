"""Tells the place in a message from its reason, by comparing the messages for two spellings of one program.

What changes when a program is only renamed, moved or printed anew is its *place*, such as a path or a mangled name.
A *template* is a message in the form of `wording.key`, with a wildcard for each such part.
"""

from __future__ import annotations

import difflib
import re

WILDCARD = "\N{HORIZONTAL ELLIPSIS}"
_TOKEN = re.compile(r"""(?<!\w)(['"`])[^'"`]{0,400}\1|\w+|\S""")
_MOST_TOKENS = 400
# A place may have a few plain words, such as "unknown location". More are another reason.
_MOST_WORDS_IN_A_PLACE = 2
_FEWEST_WORDS_IN_A_REASON = 3


def template(ours: str, theirs: str) -> str | None:
    """What two messages share. None if they differ in more than a place. `ours` may be a template already."""
    our_tokens = _tokens(ours)
    their_tokens = _tokens(theirs)
    if max(len(our_tokens), len(their_tokens)) > _MOST_TOKENS:
        return None
    shared: list[str] = []
    matcher = difflib.SequenceMatcher(None, our_tokens, their_tokens, autojunk=False)
    for change, start, end, their_start, their_end in matcher.get_opcodes():
        if change == "equal":
            shared += our_tokens[start:end]
        elif _is_place(our_tokens[start:end], their_tokens[their_start:their_end]):
            shared.append(WILDCARD)
        else:
            return None
    return " ".join(shared) if _plain_words(shared) >= _FEWEST_WORDS_IN_A_REASON else None


def fits(template: str, message: str) -> bool:
    """Whether a message differs from a template only in its places."""
    first, *others = (f" {piece.strip()} " if piece.strip() else " " for piece in template.split(WILDCARD))
    text = f" {' '.join(_tokens(message))} "
    if not others:
        return text == first
    if not text.startswith(first):
        return False
    at = len(first) - 1
    for piece in others[:-1]:
        found = text.find(piece, at)
        if found < 0 or not _may_fill_wildcard(text[at:found]):
            return False
        at = found + len(piece) - 1
    last = others[-1]
    end = len(text) - len(last)
    return end >= at and text.endswith(last) and _may_fill_wildcard(text[at:end])


def _may_fill_wildcard(text: str) -> bool:
    return _plain_words(_tokens(text)) <= _MOST_WORDS_IN_A_PLACE


def _is_place(ours: list[str], theirs: list[str]) -> bool:
    """One plain word in place of another is a new reason, and so is a word that is only added."""
    if max(_plain_words(ours), _plain_words(theirs)) > _MOST_WORDS_IN_A_PLACE:
        return False
    has_no_words = any(side and not _plain_words(side) for side in (ours, theirs))
    adds_more_than_words = not (ours and theirs) and _plain_words([*ours, *theirs]) < len([*ours, *theirs])
    return has_no_words or adds_more_than_words


def _tokens(message: str) -> list[str]:
    return [found[0] for found in _TOKEN.finditer(message)]


def _plain_words(tokens: list[str]) -> int:
    """A lone N stands for a name or a number."""
    return sum(token.isalpha() and token != "N" for token in tokens)
