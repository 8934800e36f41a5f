"""Shrinks what a crash reproducer carries below its IR: the pass pipeline, and the other external resources."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import CommandPart, PartKind
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Resource

Site = tuple[PartKind, str, int]  # a pass or an option, its text, and how often that came before


def groups(module: Module, _: Context) -> list[str]:
    return list(dict.fromkeys(each.group for each in module.resources if each.section == "external_resources"))


def drop_groups(module: Module, names: Sequence[str], _: Context) -> Module:
    kept = (each for each in module.resources if each.section != "external_resources" or each.group not in names)
    return replace(module, resources=tuple(kept))


def passes(module: Module, _: Context) -> list[Site]:
    return [site for each in module.resources for site in _sites(_parsed(each)) if site[0] is PartKind.PASS]


def options(module: Module, _: Context) -> list[Site]:
    return [site for each in module.resources for site in _sites(_parsed(each)) if site[0] is PartKind.OPTION]


def drop_parts(module: Module, chosen: Sequence[Site], _: Context) -> Module | None:
    resources, wanted = [], set(chosen)
    for each in module.resources:
        if tree := _parsed(each):
            gone = frozenset(part for site, part in _sites(tree).items() if site in wanted)
            if not (text := ",".join(filter(None, (parts.text(part, gone) for part in tree if part not in gone)))):
                return None
            each = each._replace(value=f'"{text}"')
        resources.append(each)
    return replace(module, resources=tuple(resources))


def _parsed(resource: Resource) -> tuple[CommandPart, ...]:
    if (resource.group, resource.key) != ("mlir_reproducer", "pipeline"):
        return ()
    try:
        return pipeline.parse(resource.value[1:-1])
    except ReadError:
        return ()


def _sites(tree: Sequence[CommandPart]) -> dict[Site, CommandPart]:
    found, seen = {}, Counter[str]()
    for part in parts.walk(tree):
        found[part.kind, part.words[0], seen[part.words[0]]] = part
        seen[part.words[0]] += 1
    return found
