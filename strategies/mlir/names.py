"""Gives symbols and their ports plain names, which say nothing of the owner's model."""

import itertools
import re
from collections.abc import Container, Iterator, Sequence

from strategies.mlir import ports
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op
from strategies.mlir.symbols import REFERENCE, callee, has_signature, is_function, name_of, symbols
from strategies.remains import is_plain

_PLAIN = re.compile(r"main|[fg]\d*")


def sites(module: Module, context: Context) -> list[str]:
    """In a program that is run, a function without a body names something outside the file, and keeps its name."""
    return [
        name
        for name, op in symbols(module).definitions.items()
        if not context.must_keep(name) and not (context.is_run and _is_declaration(op))
        if not (_PLAIN.fullmatch(name) and all(is_plain(port.name) for port in ports.of(op)))
    ]


def rename(module: Module, chosen: Sequence[str], _: Context) -> Module:
    table, new = symbols(module), dict[str, str]()
    free = {letter: _free_names(letter, table.definitions) for letter in "fg"}
    for name in chosen:
        letter = "f" if has_signature(table.definitions[name]) else "g"
        new[name] = name if _PLAIN.fullmatch(name) else next(free[letter])

    def reference(match: re.Match[str]) -> str:
        return f"@{new[match[1].strip(chr(34))]}" if match[1] and match[1].strip('"') in new else match[0]

    def change(op: Op) -> Op:
        target = table.definitions.get(name_of(op) or callee(op) or "")
        if target and name_of(target) in new and ports.has_ports(target):
            op = ports.with_plain_names(op)
        if (name := name_of(op)) in new:
            is_label = op.name == "builtin.module" and not table.is_referenced(op)
            op = op.set("sym_name", None if is_label else f'"{new[name]}"')
        return op.map_attrs(lambda _, value: REFERENCE.sub(reference, value) if "@" in value else value)

    return module.rewritten(change)


def _is_declaration(op: Op) -> bool:
    return has_signature(op) and not is_function(op)


def _free_names(letter: str, taken: Container[str]) -> Iterator[str]:
    return (name for n in itertools.count() if (name := f"{letter}{n or ''}") not in taken)
