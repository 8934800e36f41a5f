"""What an MLIR repro still holds of its original."""

import re
from collections.abc import Collection, Iterator

from strategies.data import Array
from strategies.mlir import contents, printer
from strategies.mlir.ir import Module
from strategies.mlir.symbols import is_private, symbols
from strategies.mlir.syntax import STRING
from strategies.remains import Remains, is_telling, numbers_left, strings_left

_OF_A_DIALECT = re.compile(r"[#!](\w++)[.<]")
_BARE_WORD = re.compile(rf"{STRING}|(?<![\w.])([A-Za-z_][\w.]*+)")


def remains(
    original: Module, repro: Module, *, with_inputs: bool = True, dialects: Collection[str] | None = None
) -> Remains:
    """Without `with_inputs`, the data that the repro is run on is taken to stay with the user.

    `dialects` are those that the tool knows. The words of any other are the owner's. By default it knows all.
    """
    repro = printer.without_unused(repro)
    sizes = contents.sizes(repro)
    telling = ((where, values) for where, values in _numbers(repro) if is_telling(values, sizes))
    values = numbers_left(lambda: (values for _, values in _numbers(original)), telling)
    for function in symbols(repro).functions if with_inputs else ():
        for n, value in enumerate(() if is_private(function) else function.regions[0][0].args):
            if value.id in repro.data and not repro.data[value.id].seeded:
                values += (f"the data for the input arg{n}, which you gave or the original computed",)
    before, after = ([*contents.strings(side), *_foreign_words(side, dialects)] for side in (original, repro))
    return Remains(values, strings_left((text for _, text in before), after))


def _foreign_words(module: Module, known: Collection[str] | None) -> Iterator[tuple[str, str]]:
    if known is None:
        return
    for op in module.index.ops.values():
        if op.name.partition(".")[0] not in known:
            yield "op", op.name
            yield from (("attribute name", key) for key, _ in op.attrs)
    for text, *_ in contents.texts(module):
        if any(dialect not in known for dialect in _OF_A_DIALECT.findall(text)):
            yield from (("word", word) for word in _BARE_WORD.findall(text) if word)


def _numbers(module: Module) -> Iterator[tuple[str, Array]]:
    return ((each.where, values) for each in contents.texts(module) for values in contents.numbers(each.text, module))
