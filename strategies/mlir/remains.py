"""What an MLIR repro still holds of its original."""

from collections.abc import Iterator

from strategies.data import Array
from strategies.mlir import contents, printer
from strategies.mlir.ir import Module
from strategies.mlir.symbols import is_private, symbols
from strategies.remains import Remains, is_telling, numbers_left, strings_left


def remains(original: Module, repro: Module, *, with_inputs: bool = True) -> Remains:
    """Without `with_inputs`, the data that the repro is run on is taken to stay with the user."""
    repro = printer.without_unused(repro)
    sizes = contents.sizes(repro)
    telling = ((where, values) for where, values in _numbers(repro) if is_telling(values, sizes))
    values = numbers_left(lambda: (values for _, values in _numbers(original)), telling)
    for function in symbols(repro).functions if with_inputs else ():
        for n, value in enumerate(() if is_private(function) else function.regions[0][0].args):
            if value.id in repro.data and not repro.data[value.id].seeded:
                values += (f"the data for the input arg{n}, which you gave or the original computed",)
    return Remains(values, strings_left((text for _, text in contents.strings(original)), contents.strings(repro)))


def _numbers(module: Module) -> Iterator[tuple[str, Array]]:
    return ((each.where, values) for each in contents.texts(module) for values in contents.numbers(each.text, module))
