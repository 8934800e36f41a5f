"""Finds the ops of a text, and who defines and uses what, by its lines. Printers give each op a line of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from strategies.mlir.syntax import STRING, VALUE_NAME
from strategies.text import Text

VALUE = re.compile(rf"{STRING}|//.*|({VALUE_NAME})(#\d+)?")
SYMBOL = re.compile(rf"@({STRING}|[\w$.-]+)|{STRING}")
_START = re.compile(r"\s*(?:(%[^=]*?) = )?\"?([A-Za-z_][\w.]*)")
_NOT_CODE = re.compile(rf"{STRING}|//.*")
_RESULT = re.compile(rf"({VALUE_NAME})(?::(\d{{1,4}}))?")
_DEFINES = re.compile(rf"\s*[\w.]+ (?:[a-z_]+ |\{{[\w =]*\}} )*@({STRING}|[\w$.-]+)")
_FRAME = ("module", "builtin.module", "func.func", "return", "func.return", "util.func", "util.return")
_ENDS_BLOCK = re.compile(r"return$|yield$|\.(?:result|output|condition|terminator|unreachable|has_value|end)$|_end$")


@dataclass(eq=False)
class Statement:
    """An op. Its lines go by their positions in the text."""

    id: int  # the key of its first line
    name: str
    first: int
    last: int
    values: list[str]  # its results, as they are used: `%0:2` gives `%0#0` and `%0#1`
    parent: "Statement | None"
    scope: range = range(0)  # the lines of the region that holds it
    children: list["Statement"] = field(default_factory=list)
    symbol: str = ""  # that it defines
    ends_block: bool = False  # where its name need not say so: a branch, or the last op in one that has results

    @cached_property
    def results(self) -> list[str]:
        """The names that it defines."""
        return list(dict.fromkeys(value.partition("#")[0] for value in self.values))

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def is_terminator(self) -> bool:
        return self.ends_block or bool(_ENDS_BLOCK.search(self.name))

    @property
    def is_frame(self) -> bool:
        return self.name in _FRAME

    def ancestors(self) -> Iterator["Statement"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()


class TextOutline:
    """Of one text. What fits no op, such as an alias or a block's label, belongs to the op around it."""

    def __init__(self, text: Text) -> None:
        self.text, self.code = text, [_NOT_CODE.sub('""', line) for _, line in text.lines]
        self.statements: dict[int, Statement] = {}
        self.owner: list[Statement | None] = []  # of each line
        opened: list[tuple[Statement | None, int]] = []  # each with the line at which its present region began
        for n, ((id, line), code) in enumerate(zip(text.lines, self.code, strict=True)):
            parent, change = opened[-1][0] if opened else None, code.count("{") - code.count("}")
            own = parent
            if code.lstrip().startswith("}") and opened:
                self._end_region(*opened.pop(), n)
                change += 1
            elif (start := _START.match(line)) and ("." in start[2] or start[2] in ("module", "return", "call")):
                own = self.statements[id] = Statement(id, start[2], n, n, _values(start[1] or ""), parent)
                own.ends_block = "^" in code and not change
                if not (own.results or any(map(is_function, own.ancestors()))) and (found := _DEFINES.match(line)):
                    own.symbol = found[1].strip('"')
                if parent:
                    parent.children.append(own)
            elif change > 0 and parent and parent.children and parent.children[-1].last == n - 1:
                own = parent.children[-1]  # a region that starts on a line of its own, such as a loop's `cond {`
            self.owner.append(own)
            for each in (own, *own.ancestors()) if own else ():
                each.last = n
            opened += [(own, n)] * change
            del opened[len(opened) + min(change, 0) :]
        for each in self.statements.values():
            each.scope = each.scope or range(len(text.lines))

    def _end_region(self, holder: Statement | None, start: int, end: int) -> None:
        for each in holder.children if holder else ():
            each.scope = each.scope or range(start + 1, end)
        if holder and holder.values and holder.children and not holder.children[-1].values:
            holder.children[-1].ends_block = True

    def line(self, position: int) -> str:
        return self.text.lines[position][1]

    @cached_property
    def _mentions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for n, (_, line) in enumerate(self.text.lines):
            symbols = {"@" + name.strip('"') for name in SYMBOL.findall(line)}
            for name in symbols.union(name for name, _ in VALUE.findall(line)):
                found.setdefault(name, []).append(n)
        return found

    def users(self, statement: Statement, name: str) -> list[Statement]:
        """Of one of its results, or of its `@symbol`."""
        lines = (n for n in self._mentions.get(name, ()) if n in statement.scope or name[0] == "@")
        return list(dict.fromkeys(each for n in lines if n not in statement.lines and (each := self.owner[n])))

    def all_users(self, statement: Statement) -> list[Statement]:
        names = [*statement.results, *([f"@{statement.symbol}"] if statement.symbol else [])]
        return [user for name in names for user in self.users(statement, name)]

    def names_at(self, position: int) -> list[str]:
        return re.findall(VALUE_NAME, self.code[position])

    def is_mentioned(self, name: str, lines: range) -> bool:
        return any(n in lines for n in self._mentions.get(name, ()))

    def operands(self, statement: Statement) -> list[str]:
        """Those on its first line."""
        line = self.line(statement.first)
        found = VALUE.findall(line.partition(" = ")[2] if statement.results else line)
        return [name + number for name, number in found if name]

    @cached_property
    def ops(self) -> int:
        return sum(not each.is_frame for each in self.statements.values())


def _values(results: str) -> list[str]:
    found = _RESULT.findall(results)
    return [f"{name}#{n}" if count else name for name, count in found for n in range(int(count or 1))]


def is_function(statement: Statement) -> bool:
    """It is a symbol, and no holder of other symbols."""
    return bool(statement.symbol) and statement.name not in ("module", "builtin.module", "gpu.module", "firrtl.circuit")


@lru_cache(4)
def of(text: Text) -> TextOutline:
    return TextOutline(text)
