"""MLIR cases: the programs here and what real passes make of them, with triggers picked at random among their ops.

A trigger's known size is that of the smallest of a few forms, built directly, that the verifier takes.
"""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.wide.worker import GENERIC, SCAFFOLD, holds, mlir_ops, printed
from oracles.environment import unwrapped
from strategies.base import ReadError
from strategies.mlir import printer, reader, syntax
from strategies.mlir.ir import Attrs, Block, Module, Op, Region, Value, walk
from strategies.mlir.symbols import references, symbols

PROGRAMS = Path(__file__).with_name("programs")
_KINDS = ("op", "op", "pair", "pair", "inside", "both")
_FUNCTIONS = (("tt.func", "tt.return"), ("hw.module", "hw.output"))
_LARGEST_KNOWN = 10  # ops; a larger form is too likely to be far from the smallest
_OPS = range(6, 400)  # in a program


def programs(folder: Path, opt: str, iree: Path) -> Iterator[tuple[str, str, str]]:
    """A name, generic text, and the tool that reads it."""
    for file in sorted(folder.rglob("*.mlir")):
        text = file.read_text(errors="replace")
        if phases := re.findall(r"// COMPILE-TO: (.*)", text):
            for phase in phases:
                flags = "--iree-hal-target-backends=vmvx", f"--compile-to={phase}", GENERIC
                compiled = printed(str(iree / "iree-compile"), text, "-", *flags)
                yield f"{file.stem}-{phase}", compiled, str(unwrapped(iree / "iree-opt"))
            continue
        yield file.stem, printed(opt, text, GENERIC), opt
        for n, passes in enumerate(re.findall(r"// LOWER: (.*)", text), 1):
            yield f"{file.stem}-{n}", printed(opt, text, GENERIC, f"--pass-pipeline=builtin.module({passes})"), opt


def cases(
    found: Iterator[tuple[str, str, str]], count: int, rng: random.Random, work: Path, by_dialect: bool = True
) -> Iterator[dict[str, Any]]:
    """Dialects take turns, or else each name of an op is as likely. A trigger with no known form has `known` None."""
    groups = defaultdict(list)
    for n, (name, text, opt) in enumerate(found):
        if len(mlir_ops(text)) in _OPS:
            (file := work / f"{n}-{name}.mlir").write_text(text)
            try:
                module = reader.read(file)
            except ReadError:
                continue
            for op in module.index.ops.values():
                if op.name not in SCAFFOLD:
                    groups[op.name.partition(".")[0] if by_dialect else op.name].append((file, opt, module, op))
    seen = set()
    turns = sorted(groups) if by_dialect else rng.sample(sorted(groups), len(groups))
    for group in itertools.islice(itertools.cycle(turns), 50 * count):
        file, opt, module, op = rng.choice(groups[group])
        dialect = op.name.partition(".")[0]
        others = _partners(module, op, kind := rng.choice(_KINDS))
        if not others:
            continue
        ops = list(dict.fromkeys([rng.choice(others), op]))
        if (trigger := (kind, *(each.name for each in ops))) not in seen:
            seen.add(trigger)
            known = _known_size(module, ops, trigger, opt)
            yield {"file": str(file), "opt": opt, "dialect": dialect, "trigger": trigger, "known": known}
            if not (count := count - (known is not None)):
                return


def _partners(module: Module, op: Op, kind: str) -> list[Op]:
    index = module.index
    if kind == "op":
        return [op]
    found = {
        "pair": [index.producer[value.id] for value in op.operands if value.id in index.producer],
        "inside": list(index.ancestors(op)),
        "both": list(index.ops.values()),
    }[kind]
    return [other for other in found if other.name not in SCAFFOLD and other.name != op.name]


def _known_size(module: Module, ops: list[Op], trigger: Sequence[str], opt: str) -> int | None:
    texts = set()
    for form in itertools.starmap(
        _form, itertools.product([module], [ops], (0, 1, 99), range(6), *[(False, True)] * 2)
    ):
        try:
            texts.add(printer.show(form).text)
        except KeyError:  # it uses a value or a block that it lacks
            continue
    # Through custom syntax, as a repro goes: that gives a named op its whole body back.
    custom = printed(opt, "// -----\n".join(sorted(texts)), "--split-input-file")
    valid = printed(opt, custom, GENERIC, "--split-input-file").split("// -----")
    sizes = (len(found) for found in map(mlir_ops, valid) if holds(found, trigger))
    return min((size for size in sizes if size <= _LARGEST_KNOWN), default=None)


def _form(module: Module, ops: list[Op], producers: int, parents: int, terminators: bool, wrapped: bool) -> Module:
    """These ops, with so many levels of what feeds them and of what holds them, and the symbols that they name."""
    index, table, kept = module.index, symbols(module), {op.id for op in ops}
    for op in ops:
        kept.update(each.id for each in itertools.islice(index.ancestors(op), parents))
        between = list(index.ancestors(op))
        for holder in (other for other in ops if other in between):
            kept.update(each.id for each in between[: between.index(holder)])
    named = set[int]()
    for level in range(16):
        for op in [index.ops[id] for id in kept]:
            named.update(table.definitions[name].id for name in references(op) if name in table.definitions)
            if terminators:
                kept.update(region[-1].ops[-1].id for region in op.regions if region and region[-1].ops)
            if level < producers:
                kept.update(index.producer[value.id].id for value in op.operands if value.id in index.producer)
        kept |= named

    def as_one_block(region: Region) -> Region:
        return region and (replace(region[0], ops=(*pruned([op for block in region for op in block.ops]),)),)

    def pruned(inside: Sequence[Op]) -> Iterator[Op]:
        for op in inside:
            regions = list(map(as_one_block, op.regions))
            if op.id in kept:
                yield replace(op, regions=tuple(regions))
            else:
                yield from (inner for region in regions for block in region for inner in block.ops)

    top = list(pruned(module.ops))
    if not wrapped:
        return replace(module, ops=tuple(top))
    body = [op for op in top if not op.get("sym_name")]
    defined = {v.id for op in walk(body) for v in (*op.results, *(a for block in op.blocks for a in block.args))}
    args = tuple({v.id: v for op in walk(body) for v in op.operands if v.id not in defined}.values())
    edited = (*(op for op in top if op not in body), _function(module, args, body))
    if any(name.startswith("ttg.") for name, _ in module.ops[0].attrs):  # layouts are checked against these
        edited = (replace(module.ops[0], regions=((Block(ops=edited),),)),)
    return replace(module, ops=edited)


def _function(module: Module, args: tuple[Value, ...], body: list[Op]) -> Op:
    """Of the kind that the program's own tool knows."""
    names, types = {op.name for op in module.index.ops.values()}, [value.type for value in args]
    name, end = next((pair for pair in _FUNCTIONS if pair[0] in names), ("func.func", "func.return"))
    signature: Attrs = (("function_type", syntax.function_type(types, [])),)
    if name == "hw.module":
        ports = ", ".join(f"input p{n} : {type}" for n, type in enumerate(types))
        signature = ("module_type", f"!hw.modty<{ports}>"), ("parameters", "[]")
    return Op(name, properties=(*signature, ("sym_name", '"known"')), regions=((Block(args, (*body, Op(end))),),))
