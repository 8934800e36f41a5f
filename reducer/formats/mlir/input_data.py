"""Gives the arguments of an MLIR module's entry function their values: the user's `--inputs`, or seeded data."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.errors import InputError
from reducer.formats.input_data import InputData
from reducer.formats.mlir.file import MlirFile
from strategies import data
from strategies.mlir import feeds
from strategies.mlir.ir import Module


class MlirInputData(InputData):
    """Arguments have no names in MLIR, so in an `.npz` they are called `arg0`, `arg1` and so on."""

    def __init__(self, file: MlirFile) -> None:
        self._file = file
        self._numbers = itertools.count()
        self.current_set = 0  # the number of the last set that `input_sets` gave

    def input_sets(self) -> Iterator[Path | None]:
        file = self._file
        if not file.oracle.runner.needs_inputs:
            yield None
            return
        # numpy is slow to import, and most MLIR bugs need no inputs.
        from oracles.standalone import arrays

        for number in range(1 if file.opening.inputs else data.SETS):
            self.current_set = number
            module = self.with_inputs(file.require_module())
            path = file.opening.work / f"first{next(self._numbers)}.npz"
            arrays.save(path, feeds.arrays(module, file.oracle.tool.entry or ""))
            yield path

    def with_inputs(self, module: Module) -> Module:
        """The module with the current set's value for each argument of its entry function."""
        from reducer.formats import user_inputs

        opening = self._file.opening
        tool = self._file.oracle.tool
        entry = tool.entry or ""
        arguments = {f"arg{n}": value for n, value in enumerate(feeds.arguments(module, entry))}
        wanted = {}
        dynamic_dims = []
        for position, (name, value) in enumerate(arguments.items()):
            shape = feeds.shape_of(value)
            if not shape:
                raise InputError(
                    f"Argument {position} of @{entry} has type {value.type}, for which we can't make data."
                )
            wanted[name] = (shape.dims, feeds.dtype_of(shape))
            dynamic_dims += [f"{name}.{axis}" for axis, size in enumerate(shape.dims) if size is None]
        if opening.checks_dims:
            user_inputs.require_known_dims(tool.dims, [*dynamic_dims, "?"] if dynamic_dims else [])
        arrays = user_inputs.load(opening.inputs, wanted) if opening.inputs else {}
        given = {value.id: data.Datum(arrays[name]) for name, value in arguments.items() if name in arrays}
        fed = feeds.fed(replace(module, data=given), entry, self.current_set, tool.dims)
        assert fed
        return fed
