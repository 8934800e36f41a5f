"""Functions, calls and symbols, recognised by their attributes in any dialect."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from strategies.mlir import ports, syntax
from strategies.mlir.ir import Module, Op, walk
from strategies.mlir.syntax import STRING

T = TypeVar("T")
REFERENCE = re.compile(rf"@({STRING}|[\w$.-]+)|{STRING}")
SEGMENT_SIZES = ("operandSegmentSizes", "operand_segment_sizes")
_NOT_TERMINATED = re.compile(r"module$|\.executable|\.library$")


def name_of(op: Op) -> str | None:
    name = op.get("sym_name")
    return name and name[1:-1]


def references(op: Op) -> list[str]:
    """The symbols that an op itself names."""
    found = (name for _, value in op.attrs if "@" in value for name in REFERENCE.findall(value))
    return [name.strip('"') for name in found if name]


def callee(op: Op) -> str | None:
    target = op.get("callee") or op.get("moduleName")
    return target[1:].strip('"') if target and target.startswith("@") and "::" not in target else None


def is_function(op: Op) -> bool:
    return len(op.regions) == 1 and bool(op.regions[0]) and has_signature(op)


def has_signature(op: Op) -> bool:
    return op.get("function_type") is not None or ports.has_ports(op)


def inner_symbols(op: Op) -> list[str]:
    """Those by which a path through a circuit names one of its wires or instances."""
    return [name.strip('"') for name in REFERENCE.findall(op.get("inner_sym") or "") if name]


def is_container(op: Op) -> bool:
    """A module or its like: it holds symbols, not computations."""
    return op.name == "builtin.module" or (
        not op.results and not is_function(op) and any(name_of(o) for b in op.blocks for o in b.ops[:8])
    )


def has_implied_body(op: Op) -> bool:
    """The body of a named op, such as a matmul, only spells out what its name says. It can't lose a part."""
    return op.name.startswith("linalg.") and op.name not in ("linalg.generic", "linalg.map", "linalg.reduce")


def is_return(op: Op) -> bool:
    return not op.successors and op.name.lower().endswith(("return", "returnvalue", "hw.output"))


def is_terminator(op: Op, module: Module) -> bool:
    block = module.index.block.get(op.id)
    if not block or block.ops[-1] is not op or (op.results and not op.successors) or name_of(op):
        return False
    parent = module.index.parent[op.id]
    return op.name.endswith("_end") or not _NOT_TERMINATED.search(parent.name) or ports.has_ports(parent)


def returns(function: Op) -> list[Op]:
    return [block.ops[-1] for block in function.regions[0] if block.ops and is_return(block.ops[-1])]


def is_private(op: Op) -> bool:
    return op.get("sym_visibility") in ('"private"', '"nested"')


class Symbols:
    """Who defines and names each symbol."""

    def __init__(self, module: Module) -> None:
        self.definitions: dict[str, Op] = {}
        self.users: defaultdict[str, list[Op]] = defaultdict(list)
        self.functions: list[Op] = []
        self._count = Counter[str]()
        for op in module.index.ops.values():
            if op.properties or op.attributes:
                if name := name_of(op):
                    self.definitions.setdefault(name, op)
                    self._count[name] += 1
                for name in references(op):
                    if name not in (name_of(op), *inner_symbols(op)):  # a `fir.global` names itself
                        self.users[name].append(op)
                if is_function(op):
                    self.functions.append(op)

    def is_referenced(self, op: Op) -> bool:
        return bool(self.users.get(name_of(op) or ""))

    def calls(self, function: Op) -> list[Op]:
        """Its users, but for the paths that only lead through it."""
        return [op for op in self.users.get(name_of(function) or "", ()) if op.name != "hw.hierpath"]

    def can_change_signature(self, function: Op) -> bool:
        """Whether we see all that depends on the function's signature, and can write a new one."""
        name, users = name_of(function) or "", self.calls(function)
        known = (function.get("function_type") or "").startswith(("(", "!llvm.func<")) or ports.has_ports(function)
        return known and not (users and self._count[name] > 1) and all(callee(op) == name for op in users)

    def reachable(self, roots: Iterable[Op]) -> set[int]:
        """The ids of the symbols that `roots` need, at any remove."""
        found: set[int] = set()
        stack = list(roots)
        while stack:
            for name in [name for op in walk([stack.pop()]) for name in references(op)]:
                if (target := self.definitions.get(name)) and target.id not in found:
                    found.add(target.id)
                    stack.append(target)
        return found


@lru_cache(maxsize=2)
def symbols(module: Module) -> Symbols:
    return Symbols(module)


def signatures_of(module: Module, names: Container[str]) -> str:
    """The types of these functions, as one text."""
    return " ".join(f.get("function_type") or "" for f in symbols(module).functions if name_of(f) in names)


def result_types(function: Op) -> list[str]:
    if ports.has_ports(function):
        return [port.type for port in ports.of(function) if port.is_output]
    signature = function.get("function_type") or ""
    if signature.startswith("!llvm.func<"):
        result = signature[len("!llvm.func<") : signature.index(" (")]
        return [] if result == "void" else [result if re.match(r"[ibf]\w*\d|vector", result) else f"!llvm.{result}"]
    results = signature[syntax.end_of_group(signature, 0) :].strip().removeprefix("->").strip()
    return syntax.split(results[1:-1]) if results.startswith("(") else [results]


def segment_sizes(op: Op) -> list[int]:
    """The sizes of its operand groups, if it has such."""
    text = next(filter(None, map(op.get, SEGMENT_SIZES)), "")
    return list(map(int, re.findall(r"\b\d+", text.partition(":")[2])))


def drop_operands(op: Op, positions: Sequence[int]) -> Op:
    """An op without some operands, and with its operand groups resized."""
    for key in SEGMENT_SIZES:
        if op.get(key):
            sizes, start = [], 0
            for size in segment_sizes(op):
                sizes.append(size - sum(start <= position < start + size for position in positions))
                start += size
            op = op.set(key, f"array<i32: {', '.join(map(str, sizes))}>")
    return replace(op, operands=tuple(without(op.operands, positions)))


def without(items: Sequence[T], positions: Iterable[int]) -> list[T]:
    gone = set(positions)
    return [item for n, item in enumerate(items) if n not in gone]
