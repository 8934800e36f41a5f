"""Prints MLIR's generic form. Equal programs give equal text, with only the aliases and resources in use."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from strategies.mlir import syntax
from strategies.mlir.ir import Attrs, Block, Module, Op, Resource, Value

BLOB = re.compile("\0(\\d+)\0")
_ALIAS_USE = re.compile(r"[#!][\w$.-]+")
_RESOURCE_USE = re.compile(rf"dense_resource<({syntax.STRING}|[^>]*)>")


@dataclass(frozen=True)
class Printed:
    """A module as text."""

    text: str  # with a placeholder for each blob
    blobs: Sequence[memoryview]
    op_at_line: dict[int, int]

    @property
    def blob_bytes(self) -> int:
        return sum(len(self.blobs[int(n)]) for n in BLOB.findall(self.text)) if self.blobs else 0

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            for n, piece in enumerate(BLOB.split(self.text)):
                file.write(self.blobs[int(piece)] if n % 2 else piece.encode(errors="surrogateescape"))


def show(module: Module) -> Printed:
    printer = _Printer()
    printer.name(module.ops)
    for op in module.ops:
        printer.op(op, "")
    body = "".join(f"{line}\n" for line in printer.lines)
    head = "".join(f"{name} = {value}\n" for name, value in _aliases(module.aliases, body))
    offset = head.count("\n") + 1
    text = head + body
    return Printed(
        text + _resources(_used_resources(module.resources, text)),
        module.blobs,
        {line + offset: id for line, id in printer.op_at_line.items()},
    )


def without_unused(module: Module) -> Module:
    """Only the aliases and resources that get printed."""
    if not module.aliases and not module.resources:
        return module
    body = show(Module(module.ops)).text
    aliases = _aliases(module.aliases, body)
    text = "\n".join([body, *(value for _, value in aliases)])
    return replace(module, aliases=aliases, resources=_used_resources(module.resources, text))


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[int, str] = {}
        self.op_at_line: dict[int, int] = {}
        self.numbers = itertools.count()

    def name(self, ops: Sequence[Op]) -> None:
        """Names come first, since a use may stand before its definition."""
        for op in ops:
            if len(op.results) == 1:
                self.names[op.results[0].id] = f"%{next(self.numbers)}"
            elif op.results:
                group = next(self.numbers)
                self.names.update((value.id, f"%{group}#{n}") for n, value in enumerate(op.results))
            for region in op.regions:
                for n, block in enumerate(region):
                    self.names[block.id] = f"^bb{n}"
                    self.names.update((value.id, f"%{next(self.numbers)}") for value in block.args)
                    self.name(block.ops)

    def op(self, op: Op, indent: str) -> None:
        names = self.names
        line = indent
        if op.results:
            count = f":{len(op.results)}" if len(op.results) > 1 else ""
            line += f"{names[op.results[0].id].partition('#')[0]}{count} = "
        line += f'"{op.name}"({", ".join([names[value.id] for value in op.operands])})'
        if op.successors:
            line += f"[{', '.join(names[block] for block in op.successors)}]"
        if op.properties:
            line += f" <{_dictionary(op.properties) if op.properties[0][0] else op.properties[0][1]}>"
        self.op_at_line[len(self.lines)] = op.id
        for n, region in enumerate(op.regions):
            self.lines.append(line + (", {" if n else " ({"))
            for position, block in enumerate(region):
                self.block(block, indent, labelled=position > 0)
            line = indent + ("})" if n == len(op.regions) - 1 else "}")
        if op.attributes:
            line += f" {_dictionary(op.attributes)}"
        line += f" : {syntax.function_type([v.type for v in op.operands], [v.type for v in op.results])}"
        self.lines.append(f"{line} {op.location}" if op.location else line)

    def block(self, block: Block, indent: str, labelled: bool) -> None:
        if labelled or block.args or not block.ops:
            locations = dict(block.locations)

            def argument(value: Value) -> str:
                return f"{self.names[value.id]}: {value.type} {locations.get(value.id, '')}".rstrip()

            args = f"({', '.join(map(argument, block.args))})" if block.args else ""
            self.lines.append(f"{indent}{self.names[block.id]}{args}:")
        for op in block.ops:
            self.op(op, indent + "  ")


def _dictionary(attrs: Attrs) -> str:
    return "{" + ", ".join([f"{key} = {value}" if value else key for key, value in attrs]) + "}"


def _aliases(aliases: Attrs, body: str) -> Attrs:
    if not aliases:
        return ()
    values, used, texts = dict(aliases), set[str](), [body]
    while texts:
        found = (set(_ALIAS_USE.findall(texts.pop())) & values.keys()) - used
        used |= found
        texts += [values[name] for name in found]
    return tuple((name, value) for name, value in aliases if name in used)


def _used_resources(resources: Sequence[Resource], text: str) -> tuple[Resource, ...]:
    used = set(_RESOURCE_USE.findall(text)) if resources else set()
    return tuple(
        each
        for each in resources
        if each.section != "dialect_resources" or (each.key in used if each.group == "builtin" else each.key in text)
    )


def _resources(resources: Sequence[Resource]) -> str:
    sections: dict[str, dict[str, list[str]]] = {}
    for section, group, key, value in resources:
        sections.setdefault(section, {}).setdefault(group, []).append(f"      {key}: {value}")

    def braces(indent: str, name: str, items: list[str]) -> str:
        return f"{indent}{name}: {{\n" + ",\n".join(items) + f"\n{indent}}}"

    parts = [
        braces("  ", section, [braces("    ", *group) for group in groups.items()])
        for section, groups in sections.items()
    ]
    return "\n{-#\n" + ",\n".join(parts) + "\n#-}\n" if parts else ""
