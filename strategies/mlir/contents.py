"""Lists a program's numbers and strings. It goes by the text of attributes and types, so any dialect is covered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from strategies.data import Array
from strategies.mlir import literals, ports, types
from strategies.mlir.attributes import STRUCTURAL
from strategies.mlir.ir import Module, Op
from strategies.mlir.symbols import REFERENCE, SEGMENT_SIZES, symbols
from strategies.mlir.syntax import STRING

QUOTED = re.compile(STRING)
FLOAT = r"(?<![\w.])-?\d++\.\d*+(?:[eE][-+]?\d++)?+"
RESOURCE = re.compile(rf"dense_resource<({STRING}|[^>\"]*+)>")
_NUMBER = re.compile(rf"{STRING}|({FLOAT})|(?<![\w.#])(-?\d++|0x[\dA-Fa-f]++)(?![\w.])")
_NESTED_KEY = re.compile(rf"{STRING}|[{{,] *+([A-Za-z_][\w.$]*+)(?= =|\}})")
_DIALECT = re.compile(r"[#!](\w++)[.<]")
_PRINTERS_ALIAS = re.compile(r"#(?:map|set|loc)\d*")
# Their strings are words of MLIR itself.
KEYWORDS = ("sym_visibility", "iterator_types")


class IrText(NamedTuple):
    """An attribute, a type, an alias or a resource."""

    text: str
    where: str
    op: Op | None = None  # of an attribute
    key: str = ""


def texts(module: Module) -> Iterator[IrText]:
    """All but the locations."""
    found: dict[str, None] = {}
    for op in module.index.ops.values():
        for key, value in op.attrs:
            if value and key not in (*SEGMENT_SIZES, *KEYWORDS) and (key, op.name) != ("name", "torch.operator"):
                where = op.kind if literals.is_constant(op) else f"the attribute {key} of {op.kind}"
                yield IrText(value, where, op, key)
        found.update((value.type, None) for value in (*op.results, *(a for b in op.blocks for a in b.args)))
    yield from (IrText(type, "a type") for type in found)
    yield from (IrText(value, f"the alias {name}") for name, value in module.aliases if not value.startswith("loc("))
    for _, group, key, value in module.resources:
        if group not in ("builtin", "mlir_reproducer"):
            yield IrText(value, f"the resource {key}")


def numbers(text: str, module: Module) -> Iterator[Array]:
    """The lists in an attribute or a type. Sizes of shaped types are none."""
    literal = literals.dense(text)
    is_packed = literal and (literal.keyword == "dense_resource" or literals.is_hex(literal.body))
    if is_packed and (values := literals.to_array(text, module)) is not None:
        yield values if any(values.strides) else values[(slice(1),) * values.ndim]  # a splat is one number
        return
    stored = (module.resource_values.get(key, "") for key in RESOURCE.findall(text))
    for quoted in (*stored, *QUOTED.findall(text)):
        if literals.is_hex(quoted):
            yield np.frombuffer(literals.hex_bytes(quoted, module), np.uint8)
    found = _NUMBER.findall(types.map_dims(text, lambda _: ()))
    if floats := [float(word) for word, _ in found if word]:
        yield np.array(floats)
    if whole := [int(word[:40], 0 if "x" in word else 10) for _, word in found if word and not _is_limit(word)]:
        is_narrow = literal is not None and bool(re.fullmatch(r"[su]?i(\d|1\d)", literal.shape.element))
        yield np.array([(number + (1 << 63)) % (1 << 64) - (1 << 63) for number in whole]).astype(
            np.int16 if is_narrow else np.int64
        )
    if literal and literal.shape.element == "i1" and not literal.is_splat:
        yield np.array([word == "true" for word in re.findall("true|false", literal.body)])


def sizes(module: Module) -> set[int | None]:
    values = (v for op in module.index.ops.values() for v in (*op.results, *(a for b in op.blocks for a in b.args)))
    return {dim for type in {value.type for value in values} for dims in types.all_dims(type) for dim in dims}


def strings(module: Module) -> Iterator[tuple[str, str]]:
    """Every string and name with what it is, but for the names of ops and of their own attributes."""
    ops, found = module.index.ops.values(), list(texts(module))
    dialects = {op.name.partition(".")[0] for op in ops} | {d for each in found for d in _DIALECT.findall(each.text)}
    keys = [key for op in ops if not literals.is_constant(op) for key, _ in op.attributes if key not in STRUCTURAL]
    yield from (("symbol", name) for name in symbols(module).definitions)
    yield from (("port", port.name.strip('"')) for op in ops if op.regions for port in ports.of(op))
    for text, *_ in found:
        yield from (("symbol", name.strip('"')) for name in REFERENCE.findall(text) if name)
        yield from (("resource name", key.strip('"')) for key in RESOURCE.findall(text) if key != "__elided__")
        yield from (("string", quoted[1:-1]) for quoted in QUOTED.findall(text) if not literals.is_hex(quoted))
        keys += filter(None, _NESTED_KEY.findall(text)) if "{" in text else ()
    for key in keys:
        if key.partition(".")[0] not in dialects and key not in KEYWORDS:
            yield "attribute name", key.strip('"')
    yield from (("location", text) for text in _location_strings(module))
    yield from (("alias", name[1:]) for name, _ in module.aliases if not _PRINTERS_ALIAS.fullmatch(name))
    for _, group, key, _ in module.resources:
        yield from (("resource name", name) for name in (group, key) if group not in ("builtin", "mlir_reproducer"))


def defined_names(module: Module) -> frozenset[str]:
    """Symbols, resource keys and the strings of locations. Not those that are also op names or attribute keys."""
    ops = module.index.ops.values()
    table = symbols(module)
    keys = (resource.key.strip('"') for resource in module.resources if resource.section == "dialect_resources")
    vocabulary = {word for op in ops for word in (op.name, op.kind, *(key for key, _ in op.attrs))}
    return frozenset({*table.definitions, *table.users, *keys, *_location_strings(module)} - vocabulary - {""})


def _location_strings(module: Module) -> Iterator[str]:
    ops = module.index.ops.values()
    located = [op.location for op in ops] + [text for op in ops for block in op.blocks for _, text in block.locations]
    located += [value for _, value in module.aliases if value.startswith("loc(")]
    return (quoted[1:-1] for text in dict.fromkeys(located) for quoted in QUOTED.findall(text))


def _is_limit(word: str) -> bool:
    """The bits of an infinity or of a NaN."""
    return bool(re.fullmatch(r"0x[7F][C-F][0-9A-F]0*", word))
