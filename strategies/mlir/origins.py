"""Which ops of the original a candidate's ops came from. An op's id is its position in the original, from 1."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from strategies.mlir import syntax
from strategies.mlir.ir import Module, Op
from strategies.mlir.symbols import is_container, is_function, is_terminator, name_of, symbols

Saved = Sequence[Sequence[int]]
_LOCATION_PART = re.compile(rf"({syntax.STRING})(?::(\d+):\d+)?|(#[\w$.-]+)")
_LOCATION_START = re.compile(rf"{syntax.STRING}|//.*|(?P<start>(?:#[\w$.-]+ *= *)?(?<![\w.%@])loc)\(")
_MOST_PLACES, _MOST_CALLS = 3, 8


def origins(module: Module) -> frozenset[int]:
    """Those that it keeps, and those that were folded into its constants."""
    return frozenset(id for op in module.index.ops.values() for id in (op.origin, *op.folded_from) if id)


def is_frame(module: Module, op: Op) -> bool:
    """A module, a function, or the end of a region."""
    return is_function(op) or is_container(op) or (is_terminator(op, module) and not op.successors)


def describe(original: Module, ids: Collection[int], places_of: Callable[[int], list[str]] | None = None) -> list[str]:
    """A phrase an op. `places_of` takes an op's position, and stands in for the module's own locations."""
    aliases, wanted, found = dict(original.aliases), set(ids), []
    for position, op in enumerate(original.index.ops.values()):
        if op.origin in wanted:
            function = next(filter(is_function, original.index.ancestors(op)), None)
            at = places_of(position) if places_of else places(op.location, aliases, "")
            if places_of and at and not any(place[-1].isdigit() for place in at):
                at += _places_of_callers(original, op, places_of)
            inside = f" in @{name_of(function)}" if function else ""
            found.append(f"{op.kind}{inside}, at {', '.join(at)}" if at else f"{op.kind}{inside}")
    return found


def _places_of_callers(module: Module, op: Op, places_of: Callable[[int], list[str]]) -> list[str]:
    """JAX gives the user's line to the call of a library function, and only a name to the ops within."""
    positions = {id: n for n, id in enumerate(module.index.ops)}
    for _ in range(_MOST_CALLS):
        function = next(filter(is_function, module.index.ancestors(op)), None)
        if not (calls := symbols(module).users.get((function and name_of(function)) or "")):
            break
        found = (place for call in calls for place in places_of(positions[call.id]) if re.search(r":\d+$", place))
        if lines := list(dict.fromkeys(found))[:_MOST_PLACES]:
            return [f"called from {' or '.join(lines)}"]
        op = calls[0]
    return []


def without_locations(text: str) -> str:
    """A file with its own locations blanked. An opt tool then locates each op by its line in that file."""
    pieces, done = [], 0
    for match in _LOCATION_START.finditer(text):
        if match["start"] and match.start() >= done:
            end = syntax.end_of_group(text, match.end() - 1)
            pieces += [text[done : match.start()], "\n" * text.count("\n", match.start(), end)]
            done = end
    return "".join([*pieces, text[done:]])


def with_file_named(module: Module, old: str, new: str) -> Module:
    """In the locations, which an opt tool prints as aliases."""
    return replace(module, aliases=tuple((name, text.replace(f'"{old}"', f'"{new}"')) for name, text in module.aliases))


def saved(module: Module) -> list[list[int]]:
    """The origins as plain data. A file does not hold them."""
    return [[op.origin, *op.folded_from] for op in module.index.ops.values()]


def restored(module: Module, origins: Saved) -> Module | None:
    """Gives a program that was written and read again its origins back. None if they are another's."""
    if len(origins) != len(module.index.ops) or not all(origins):
        return None
    by_id = dict(zip(module.index.ops, origins, strict=True))
    return module.rewritten(lambda op: replace(op, origin=by_id[op.id][0], folded_from=tuple(by_id[op.id][1:])))


def places(location: str, aliases: dict[str, str], file: str) -> list[str]:
    """A place in `file` is given by its line alone."""
    found, seen = dict[str, None](), set[str]()
    stack: list[Iterable[str]] = _LOCATION_PART.findall(location)[::-1]
    while stack and len(found) < _MOST_PLACES:
        name, line, alias = stack.pop()
        if alias and alias not in seen:
            seen.add(alias)
            stack += _LOCATION_PART.findall(aliases.get(alias, ""))[::-1]
        elif line:
            found[f"line {line}" if name[1:-1] == file else f"{name[1:-1]}:{line}"] = None
        elif name:
            found[name] = None
    return list(found)
