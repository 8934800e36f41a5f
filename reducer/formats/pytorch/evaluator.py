"""Has the torch under test export and run programs, in the workers that eager PyTorch runs in."""

import contextlib
import itertools
import json
import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oracles import python_code
from oracles.process import Limits, Run
from oracles.tools.base import Setup
from oracles.tools.eager import Eager
from reducer import files
from strategies.pytorch import printer, tensors
from strategies.pytorch.ir import Input, Program, Type
from strategies.pytorch.rewrites.base import Rewrite
from strategies.pytorch.tensors import Stored

_LEAST_SECONDS = 20.0
_FIRST_SECONDS = 3600.0  # the limit until we know how long the program takes
# Exported candidates are kept for reuse, up to these limits. The last two do not count towards the bytes.
_BYTES_KEPT = 256 << 20
_FILES_KEPT = 64


class TorchEvaluator:
    """A program is handed over as Python, so torch gives it the types, guards and metadata of any export."""

    def __init__(self, setup: Setup, work: Path, *, is_backward: bool = False) -> None:
        """With `is_backward`, a traced program tells which of its values have a gradient."""
        self._eager = Eager(setup)
        self._is_backward = is_backward
        self._work = work
        self._numbers = itertools.count()
        self._exported = OrderedDict[str, Path]()  # by the candidate's key, the oldest first
        self._lock = threading.Lock()
        self._seconds = _FIRST_SECONDS  # the limit for a job, since an edit may make a loop endless
        self.runs_eagerly = True  # False where eager PyTorch is what fails, so that jobs must not run the program
        self.complaint = ""  # what the last job that failed printed

    def export(self, program: Program, key: str, out: Path) -> None:
        """Writes the program as a `.pt2`. A program that is not valid leaves an empty file."""
        with self._lock:
            known = self._exported.get(key)
            if known:
                shutil.copyfile(known, out)
                return
        made = self._work / f"{next(self._numbers)}.pt2"
        if not self._job("export", program, made).ok:
            made.write_bytes(b"")
        with self._lock:
            shutil.copyfile(self._exported.setdefault(key, made), out)
            sizes = [each.stat().st_size for each in self._exported.values()]
            if len(sizes) > _FILES_KEPT or sum(sizes[:-2]) > _BYTES_KEPT:
                self._exported.popitem(last=False)[1].unlink()

    def traced(self, program: Program) -> Program | None:
        """The program with the types and the values of a run. None if the run fails."""
        values = self._work / f"{next(self._numbers)}.values"
        run = self._job("trace", program, values, is_traced=True)
        if not run.ok:
            return None
        self._seconds = min(self._seconds, max(_LEAST_SECONDS, 20 * run.seconds + len(program.ops) / 4))
        types = dict(program.types)
        flows: dict[str, Any] = {}
        for name, seen in json.loads(Path(f"{values}.json").read_bytes()).items():
            is_tensor = isinstance(seen, list)
            if not is_tensor:
                flows[name] = seen
                continue
            dtype, sizes, offset, strides, requires_grad = seen
            shape = tuple(sizes)
            old = types[name]
            dynamic = old.dynamic if len(old.shape) == len(shape) else _all_axes(old, shape)
            types[name] = Type(dtype, shape, dynamic, tuple(strides), requires_grad)
            # The worker stores only as many values as fit its limit.
            if offset is not None:
                flows[name] = Stored(values, offset, dtype, shape, tensors.contiguous(shape))
        return replace(program, types=types, flows=flows)

    def rewritten(self, part: Program, rewrite: Rewrite, *, has_writes: bool) -> Path | None:
        """The export of a program of one op under a rewrite. `has_writes` is of the program that it was cut from."""
        target = part.body.ops[0].target
        more = {
            "target": target,
            "rewrite": python_code.source_of(rewrite.replace),
            "function": rewrite.replace.__name__,
            "to_core": rewrite.to_core,
            "has_writes": has_writes,
        }
        out = self._work / f"{next(self._numbers)}.pt2"
        with self._request(part, public={target: "rewritten"}, more=more) as request:
            return out if self._run("torch_text_jobs.rewrite", request, out, seconds=self._seconds).ok else None

    def has_same_ops(self, program: Program, public: Mapping[str, str]) -> bool:
        """Whether the program exports to the same ops when it calls them by their public names, as `torch.add`."""
        with self._request(program, public=public) as other:
            return self._job("same_ops", program, other).ok

    def described(self, program: Program) -> dict[str, tuple[dict[str, str], str]]:
        """For each op that the program calls: the defaults of its arguments, and the name by which users call it."""
        run = self._run("torch_text_jobs.describe", *{op.target for op in program.ops.values()})
        return json.loads(run.stdout) if run.ok else {}

    def run_file(self, file: Path) -> Run:
        return self._run("torch_jobs.run", self._eager.script, file.absolute(), seconds=_FIRST_SECONDS)

    @cached_property
    def version(self) -> str:
        return self._eager.versions()["torch"]

    def close(self) -> None:
        self._eager.close()

    def _job(self, name: str, program: Program, out: Path, is_traced: bool = False) -> Run:
        with self._request(program, is_traced=is_traced) as request:
            run = self._run(f"torch_text_jobs.{name}", request, out, seconds=self._seconds)
        self.complaint = self.complaint if run.ok else run.stderr.strip()[-300:]
        return run

    def _run(self, *argv: str | Path, seconds: float = _LEAST_SECONDS) -> Run:
        return self._eager.pool.run(argv, Limits(seconds), self._work, self._work)

    @contextlib.contextmanager
    def _request(
        self,
        program: Program,
        *,
        is_traced: bool = False,
        public: Mapping[str, str] | None = None,
        more: Mapping[str, object] | None = None,
    ) -> Iterator[Path]:
        """Writes the file that tells a worker the program, as Python, and where the data of its inputs lies."""
        data: list[Any] = []

        def spell(each: Input) -> str:
            held = each.data
            if not isinstance(held, Stored):
                array = held.array
                file = folder / str(len(data))
                is_repeated = not any(array.strides)
                file.write_bytes(array.flat[:1].tobytes() if is_repeated else array.tobytes())
                strides = array.strides if is_repeated else tensors.contiguous(array.shape)
                held = Stored(file, 0, program.types[each.name].dtype, array.shape, strides)
            data.append([str(held.file), held.offset, held.length, held.dtype, held.shape, held.strides])
            return f"data({len(data) - 1})"

        with files.work_folder() as folder:
            text = printer.printed(program, spell, public, is_traced)
            asked = {"text": text, "data": data, "runs": self.runs_eagerly, "is_functional": program.is_functional}
            asked["backward"] = self._is_backward
            request = folder / "request.json"
            request.write_text(json.dumps({**asked, **(more or {})}))
            yield request


def _all_axes(old: Type, shape: tuple[int, ...]) -> frozenset[int]:
    """The dynamic axes of a value whose rank has changed: if any was dynamic, all that are longer than 1."""
    return frozenset(n for n, size in enumerate(shape) if old.dynamic and size > 1)
