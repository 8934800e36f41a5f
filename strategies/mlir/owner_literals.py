"""Replaces the owner's numbers and strings wherever they stand: in attributes, types, aliases and resource keys."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from strategies.mlir import contents, literals, printer, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module
from strategies.mlir.symbols import signatures_of
from strategies.mlir.syntax import STRING
from strategies.remains import is_plain, is_telling

Site = tuple[str, str]  # "dense", "float", "string" or "resource"; and the text that goes, wherever it stands
_TOKEN = re.compile(rf"dense_resource<({STRING}|[^>\"]*+)>|@{STRING}|({STRING})|({contents.FLOAT})")
# One word, as a mode is. No verifier need know the modes, and with an unknown one it is no valid op.
_CHOICE = re.compile(r'"(?:[a-z_]+|[A-Z_]+)"')
_FIXED = ("sym_name", *contents.KEYWORDS)
_INDEX = re.compile(r"index|[su]?i(?:32|64)")


def sites(module: Module, context: Context) -> list[Site]:
    module, found = printer.without_unused(module), list[Site]()
    sizes = contents.sizes(module)
    for text, _, op, key in contents.texts(module):
        literal = literals.dense(text)
        is_owners = any(is_telling(values, sizes) for values in contents.numbers(text, module))
        is_discardable = op is not None and not literals.is_constant(op) and (key, text) in op.attributes
        if is_owners and literal and _splat(literal):
            # Small lists of indices may be sizes or positions, which few verifiers check. Large ones are weights.
            is_index = _INDEX.fullmatch(literal.shape.element) and not context.closed
            if (literal.shape.is_small or literal.is_splat) and not is_index:
                found.append(("dense", text))
        for resource, string, number in _TOKEN.findall(text) if key != "sym_name" else ():
            is_free = not _CHOICE.fullmatch(string) or (is_discardable and not key.startswith("torch.onnx."))
            if resource and not is_plain(resource) and resource != "__elided__":
                found.append(("resource", resource))
            elif string and is_free and not is_plain(string[1:-1]) and not literals.is_hex(string):
                found.append(("string", string))
            elif number and is_owners and not (literal and _splat(literal)):
                found.append(("float", number))
    fixed = signatures_of(module, context.fixed_signature)
    return [site for site in dict.fromkeys(found) if site[1] not in fixed]


def apply(module: Module, chosen: Sequence[Site], _: Context) -> Module:
    taken = {text for _, text in contents.strings(module)} | {resource.key for resource in module.resources}
    free = (name for n in itertools.count() if (name := f"s{n or ''}") not in taken)
    new = {site: next(free) if site[0] in ("string", "resource") else "0.5" for site in chosen}

    def token(match: re.Match[str]) -> str:
        if name := new.get(("resource", match[1])):
            return f"dense_resource<{name}>"
        if name := new.get(("string", match[2])):
            return f'"{name}"'
        return new.get(("float", match[3]), match[0])

    def changed(text: str) -> str:
        if literal := literals.dense(text):
            if ("dense", text) in new:
                text = _splat(literal) or text
            elif _splat(literal) and literal.keyword != "dense_resource":
                return text
        return _TOKEN.sub(token, text)

    resources = tuple(each._replace(key=new.get(("resource", each.key), each.key)) for each in module.resources)
    module = module.map_texts(changed, lambda key, text: text if key in _FIXED else changed(text))
    return replace(module, resources=resources)


def _splat(literal: literals.Dense) -> str | None:
    return literals.splat(literal.type, 0.5 if types.is_float(literal.shape.element) else 1)
