"""A message without what differs from file to file: the file's own names, paths, numbers and sizes.

A word counts as a name only where the file defines it. Every pattern here takes time linear in the text.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator
from functools import lru_cache

OWN_FILE = "<file>"  # stands for the path of the file under test
_LONGEST_NAME = 400
_WORD = r"""[^\s'"`(),;{}\[\]<>=]+"""
_QUOTED_OR_WORD = re.compile(rf"""(?<!\w)(['"`])([^'"`\n]{{1,{_LONGEST_NAME}}})\1|{_WORD}""")
_DIM = r"(?:\d{1,20}|\?|\[\d{1,20}\])"
# onnxruntime and onnx's checker put these before the message of a node inside an If, a Loop or a function.
_WRAPPER = re.compile(
    r"Non-zero status code returned while running \w+ node\. Name:'[^']{0,400}' Status Message: (?=Non-zero status)"
    r"|Node(?: \([^()]{0,400}\) Op \(\w+\) \[\w+\]|:\S{0,400}) Graph attribute inferencing failed: "
    r"|\(op_type:\w+(?:, node name: [^()]{0,400})?\): (?:\[\w+\] )?Inference error\(s\): "
)


def _compiled(*rules: tuple[str, str]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


# Places that hold a name by the syntax of the message.
_BY_SYNTAX = _compiled(
    (r': (?:%\S{1,400} = )?"[\w.]{1,400}"\(.*', ""),  # the op, printed inline
    (r"\bLoad model from .{1,1000}? failed:", "Load model from PATH failed:"),
    (r"#[\w.]{1,400}<(?:.*>|.*)", "#A"),
    (r", node name: [^\s)]*", ""),
    (r"\b((?:[Nn]ode [Nn]|N)ame: ?)(?:'[^']{0,400}'|[^\s,)]*)", r"\1X"),
    (r"\b(Node|node) \((?![A-Z][a-z]\w*\))[^()\s]{0,400}\)", r"\1 (X)"),
    (r'@"[^"]{0,400}"|[%@^][\w$.#-]+', "%"),
    (r"(?<![\w$])[\w$]{0,400}_dispatch_\d[\w$]*", "X"),
)
_SIZES = _compiled(
    (rf"(?<=<)(?:{_DIM}x)+", ""),
    (r"\b0x[0-9a-fA-F]+\b|(?<![A-Za-z\d])\d+(?:\.\d+)?(?:e[-+]?\d+)?", "N"),
    (r"""(?<!\w)(['"])N?\1""", r"\1X\1"),
)
_LISTS = _compiled((r"(?<=[\[{(])(?:-?N|\?)(?:, ?(?:-?N|\?))*(?=[\]})])", "N"), (r"\s+", " "))
_LIST_OF_NAMES = re.compile(r"""(?<=[\[{(])(['"])N\1(?:, ?\1N\1)*(?=[\]})])""")
# A compiler of dynamic shapes quotes sizes as arithmetic on symbols, such as `FloorDiv(s77, 2)*u0 + 1`.
_SIZE_SYMBOL = re.compile(r"\b(?:s|u|ks|zuf)(?:N|\d{1,6})\b")
_ARITHMETIC = _compiled(
    (r"\b(?:[A-Z]\w{1,30}|floor|ceiling)\(-?[§N](?:, -?[§N]){0,8}\)", "§"),
    (r"(?<!\w)\(-?§\)", "§"),
    (r"(?:§|\bN)(?: ?(?:\*\*|//|[-+*/%]) ?(?:§|N\b))+", "§"),
)
_MOST_NESTED = 16
_PLACEHOLDER = re.compile(r"\b(?:X|PATH)\b")


def unwrapped(message: str) -> str:
    return _WRAPPER.sub("", message)


def names_in(message: str, defined: Container[str]) -> tuple[str, ...]:
    """The words of a message that the file defines, or that a tool made from such a word, as `conv1_token_3`."""
    found = (word for word in _words(message) if word in defined or _is_derived(word, defined))
    odd = (name for name in (_odd(defined) if isinstance(defined, frozenset) else ()) if name in message)
    return tuple(dict.fromkeys([*odd, *found]))


@lru_cache(4)
def _odd(names: frozenset[str]) -> list[str]:
    """Those with a space, a quote or a bracket, which no split of a message into words would find. Longest first."""
    odd = (name for name in names if not re.fullmatch(_WORD, name) and re.search(r"\w", name) and name[2:])
    return sorted(odd, key=lambda name: (-len(name), name))


def normalise(message: str, names: Collection[str] = ()) -> str:
    """For a person to read. A name that is a plain word, such as `input`, goes only where it is set off as one."""
    return _rewritten(_without_names(message, set(names), everywhere=False), _LISTS).strip()


def key(message: str, names: Collection[str] = ()) -> str:
    """For comparing two messages. `names` are those of both files."""
    blanked = _PLACEHOLDER.sub("N", _without_names(message, set(names), everywhere=True))
    return _rewritten(_LIST_OF_NAMES.sub("N", _without_size_arithmetic(blanked)), _LISTS).strip()


def _without_size_arithmetic(text: str) -> str:
    """Each op adds to such an expression, so it is a size like any other. `§` marks the parts that are done."""
    marked = _SIZE_SYMBOL.sub("§", text)
    if marked == text:
        return text
    for _ in range(_MOST_NESTED):
        simpler = _rewritten(marked, _ARITHMETIC)
        if simpler == marked:
            break
        marked = simpler
    return marked.replace("§", "N")


def _without_names(message: str, names: set[str], everywhere: bool) -> str:
    def blank(match: re.Match[str]) -> str:
        if match[1]:
            inside = "X" if match[2] in names else _QUOTED_OR_WORD.sub(blank, match[2])
            return f"{match[1]}{inside}{match[1]}"
        start, word, end = _parts(match[0], names)
        is_set_off = match.string[match.start() - 1 : match.start()] == "(" and match.string.startswith(
            ")", match.end()
        )
        if word in names and (everywhere or is_set_off or start or not word.isalpha()):
            return f"{start}{word if word.isdecimal() and not is_set_off else 'X'}{end}"
        return f"PATH{end}" if _is_path(start + word) else match[0]

    for name in _odd(frozenset(names)):
        message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "X", message)
    text = _rewritten(unwrapped(message).replace(OWN_FILE, "PATH"), _BY_SYNTAX)
    return _rewritten(_QUOTED_OR_WORD.sub(blank, text), _SIZES)


def _rewritten(text: str, rules: list[tuple[re.Pattern[str], str]]) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def _words(message: str) -> Iterator[str]:
    for match in _QUOTED_OR_WORD.finditer(message):
        if match[1]:
            yield match[2]
            yield from _words(match[2])
        elif len(word := match[0]) <= _LONGEST_NAME:
            yield from (word, bare := word.rstrip(".:!?"), bare.partition(":")[2])


def _parts(word: str, names: Container[str]) -> tuple[str, str, str]:
    """A label such as `Output:`, the word itself, and the punctuation after it."""
    bare = word if word in names else word.rstrip(".:!?")
    label, colon, rest = bare.partition(":")
    if bare not in names and rest in names:
        return label + colon, rest, word[len(bare) :]
    return "", bare, word[len(bare) :]


def _is_derived(word: str, defined: Container[str]) -> bool:
    if not re.search(r"^_|/|_\d|\$", word) or re.search(r"[\s<]", word):
        return False
    cuts = [match.start() for match in re.finditer(r"[_/$]", word)]
    return any(word[:at] in defined or word[at + 1 :] in defined for at in cuts[:16] + cuts[16:][-16:])


def _is_path(word: str) -> bool:
    """`input/output` is none."""
    path = word.partition(":")[0]
    has_suffix = bool(re.search(r"\w\.[A-Za-z]\w{0,7}$", path[-10:]))
    if re.search(r"\w\.(?:onnx|mlir|mlirbc|vmfb)$", path[-10:]):
        return True
    return "/" in path and (has_suffix or path.startswith(("./", "../")) or (path[0] == "/" and "/" in path[1:]))
