"""A `.pt2` file, which `torch.export.save` wrote, as it was read.

We read the archive ourselves, and its weights stay in the file. Only a worker of the environment under test imports
torch. Loading a `.pt2` can run code, so unless the user trusts the file, tools get a *clean copy*, which `safety.py`
writes from the parts that we have checked.
"""

import difflib
import json
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles.errors import InputError
from oracles.spec import Bug, Tool
from oracles.tools.base import Setup
from reducer.formats import user_inputs
from reducer.formats.pytorch import safety
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.formats.pytorch.program import TorchFormat, names_in
from reducer.formats.source import OpenedFile, Opening
from strategies import data
from strategies.data import Datum
from strategies.pytorch import reader, tensors
from strategies.pytorch.archive import Archive
from strategies.pytorch.ir import Body, Input, Op, Program, Ref, Type

_USERS_OWN_CLASS = re.compile(r'"type": "(?!builtins\.|collections\.|torch\.)')


class TorchFile(OpenedFile):
    """An exported program, with the user's `--inputs` in place of its example inputs."""

    def __init__(self, path: Path, opening: Opening) -> None:
        super().__init__(opening)
        self.name = path  # the file that we were given
        self.bytes = path.stat().st_size
        self.loadable = path  # that file, or its clean copy
        self.torch_version = ""  # the release that wrote it
        self.tools_lack = ""  # in words, what a tool would need beside `loadable` to run it
        self._given_axes: dict[str, frozenset[int]] = {}
        # The evaluator comes first, so that its worker imports torch while we read the file.
        setup = Setup(Bug(), Tool(), self.oracle.env, self.oracle.format)
        self.evaluator = TorchEvaluator(setup, opening.work, is_backward=self.oracle.tool.backward)
        try:
            self.program = self._read()
            self._require_gradients()
        except BaseException:
            self.evaluator.close()
            raise
        self.ops = len(self.program.ops)

    @cached_property
    def path(self) -> Path:  # type: ignore[override]
        """A built-in tool can't load a program whose results are of a class of the user's, so it gets a flat copy."""
        assert not self.opening.is_only_read
        if not (self.tools_lack and self.oracle.tool.builtin):
            return self.loadable
        self.reading = f"{self.name.name} with flat inputs and results, since the tool would lack {self.tools_lack}"
        flat = self.opening.work / "flat.pt2"
        self.format.candidate(self.program).write(flat)
        if not flat.stat().st_size:
            raise InputError(f"{self.name} can't be exported again: {self.evaluator.complaint}")
        return flat

    @property
    def is_fed(self) -> bool:
        """Whether input data is written beside the program, in addition to the example inputs within it."""
        return self.oracle.runner.needs_inputs or self.opening.inputs is not None or any(self._given_axes.values())

    @cached_property
    def format(self) -> TorchFormat:
        format = TorchFormat(self.oracle, self.opening.runs, self.evaluator, lambda: self.traced, self.is_fed)
        format.given_axes = self._given_axes
        return format

    @cached_property
    def traced(self) -> Program:
        """The program with the types and values of an eager run, as far as those can be had."""
        traced = self.evaluator.traced(self.program)
        if traced:
            return traced
        # Eager PyTorch itself may be what fails. Without a real run, it can still work out the types.
        self.evaluator.runs_eagerly = False
        return self.evaluator.traced(self.program) or self.program

    def names(self) -> frozenset[str]:
        return names_in(self.program)

    def write_empty_program(self) -> Path:
        only_input = Input("x", "input", tensors.seeded("x", "float32", (2,)))
        program = Program((only_input,), Body((), (), (Ref("x"),)), {"x": Type("float32", (2,))})
        empty = self.opening.work / "empty.pt2"
        self.format.candidate(program).write(empty)
        return empty

    def close(self) -> None:
        self.evaluator.close()
        super().close()

    def _read(self) -> Program:
        with safety.opened(self.name, self.opening.work) as archive:
            self.torch_version = str(archive.graph.get("torch_version", ""))[:40]
            program = reader.read(archive)
            self.tools_lack = _what_tools_lack(archive, program)
            program = self._with_users_dims(self._with_users_inputs(self._with_origins(program)))
            if not self._needs_clean_copy():
                return program
            self.loadable = safety.clean_copy(archive, self.oracle, self.opening.work)
            self.tools_lack = ""
        # Candidates are printed as Python and run, so they too must be made from the clean copy.
        with safety.opened(self.loadable, self.opening.work) as copy:
            return _with_data_and_places_of(program, reader.read(copy))

    def _require_gradients(self) -> None:
        """Otherwise `--backward` would compare nothing more, and we would say that the gradients agree."""
        is_asked = self.oracle.tool.backward and not (self.opening.is_derived or self.opening.is_only_read)
        if is_asked and not any(each.requires_grad for each in self.program.inputs):
            raise InputError(
                f"--backward has no gradient to compute: no input or parameter of {self.name} has requires_grad. "
                "Export it with example inputs that do."
            )

    def _needs_clean_copy(self) -> bool:
        # The repro of an earlier run has lain in the user's folder since, so anyone may have changed it.
        is_ours = self.opening.is_derived and not self.opening.is_resumed
        is_trusted = is_ours or self.oracle.tool.trust_run_line
        return not is_trusted and not self.opening.is_only_read

    def _with_origins(self, program: Program) -> Program:
        """Tells each op of a derived file which op of the user's file it came from."""
        if not self.opening.is_derived:
            return program
        saved = self.opening.origins or []  # the kind and the origin of each op, before the file was exported
        ops = list(program.ops.values())
        # Export may have added or merged checks and sizes, so the two lists are matched by the kinds of their ops.
        matcher = difflib.SequenceMatcher(None, [op.kind for op in ops], [kind for kind, _ in saved], autojunk=False)
        origins = {}
        for first_op, first_saved, count in matcher.get_matching_blocks():
            for offset in range(count):
                _, origin = saved[first_saved + offset]
                origins[ops[first_op + offset].id] = origin
        return program.with_ops(lambda op: [replace(op, origin=origins.get(op.id, 0))])

    def _with_users_dims(self, program: Program) -> Program:
        """A dynamic dim is named by its input and its axis, as in `x.0`. The name `?` stands for all the others."""
        dims = self.oracle.tool.dims
        if not (dims and self.opening.checks_dims):
            return program
        given = [each for each in program.inputs if each.role == "input"]
        names = [f"{each.name}.{axis}" for each in given for axis in sorted(program.types[each.name].dynamic)]
        user_inputs.require_known_dims(dims, [*names, "?"] if names else [])
        types = dict(program.types)
        resized = {}
        for each in given:
            type = types[each.name]
            sizes = {axis: dims.get(f"{each.name}.{axis}", dims.get("?")) for axis in type.dynamic}
            self._given_axes[each.name] = frozenset(axis for axis, size in sizes.items() if size is not None)
            shape = tuple(sizes.get(axis) or size for axis, size in enumerate(type.shape))
            types[each.name] = replace(type, shape=shape)
            if shape != type.shape:
                resized[each.name] = replace(each, data=data.resized(Datum(each.data.array), shape))
        return replace(program, inputs=tuple(resized.get(each.name, each) for each in program.inputs), types=types)

    def _with_users_inputs(self, program: Program) -> Program:
        if not self.opening.inputs:
            return program
        types = dict(program.types)
        wanted = {}
        for each in program.inputs:
            if each.role == "input":
                type = types[each.name]
                dims = [None if axis in type.dynamic else size for axis, size in enumerate(type.shape)]
                wanted[each.name] = (dims, tensors.numpy_type(type.dtype))
        given = user_inputs.load(self.opening.inputs, wanted)
        types |= {name: replace(types[name], shape=array.shape) for name, array in given.items()}
        inputs = (
            replace(each, data=Datum(given[each.name])) if each.name in given else each for each in program.inputs
        )
        return replace(program, inputs=tuple(inputs), types=types)


def _what_tools_lack(archive: Archive, program: Program) -> str:
    """What a tool would need beside the file itself, to load and run it."""
    signature = json.dumps(archive.graph["graph_module"]["module_call_graph"][0]["signature"]).replace("\\", "")
    if _USERS_OWN_CLASS.search(signature):
        return "the classes of its inputs or results"
    return "example inputs" if any(each.data.seeded for each in program.inputs) else ""


def _with_data_and_places_of(original: Program, copy: Program) -> Program:
    """The program of a clean copy, with the data of the original and the places of its ops in the user's Python."""
    inputs = []
    types = dict(copy.types)
    for of_copy, of_original in zip(copy.inputs, original.inputs, strict=True):
        inputs.append(replace(of_original, name=of_copy.name))
        types[of_copy.name] = original.types[of_original.name]

    def placed(op: Op) -> list[Op]:
        return [replace(op, origin=original.ops[op.id].origin, where=original.ops[op.id].where)]

    return replace(copy, inputs=tuple(inputs), types=types).with_ops(placed)
