"""The Python API. The `reduce` command is a thin layer over it."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from oracles.errors import InputError, MissingTool
from oracles.predicate import Predicate
from oracles.spec import BUILTINS, Bug, Tool
from reducer import files, report, subject
from reducer.errors import NotReproduced
from reducer.followup import steps as followup
from reducer.output import Output
from reducer.progress import Progress
from reducer.reduction import Reduction, Settings, require_strategies

PathLike = str | os.PathLike[str]
SHOWN_BYTES = 64 << 10


@dataclass(frozen=True)
class Result:
    output: Path
    report_path: Path
    report: dict[str, Any]
    text: str | None  # the repro, where it is small enough to read


def reduce_file(
    file: PathLike,
    bug: Bug | Callable[[Path], bool] | None = None,
    tool: Tool | None = None,
    *,
    output: PathLike | None = None,
    report_path: PathLike | None = None,
    inputs: PathLike | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_time: float | None = None,
    skip: Sequence[str] = (),
    file_only: bool = False,
) -> Result:
    """Reduce `file`, and write the repro and its report. `docs/api.md` has the details."""
    if callable(bug):
        jobs = jobs or 1  # it need not be safe to call from threads
    settings = Settings(cores() if jobs is None else jobs, timeout, max_time, None, tuple(skip), file_only)
    out, json, given = (None if path is None else Path(path) for path in (output, report_path, inputs))
    return reduce_with(Path(file), bug or Bug(), tool or Tool(), out, json, given, settings, Progress())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def reduce_with(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool,
    out: Path | None, json: Path | None, inputs: Path | None, settings: Settings, progress: Progress,
) -> Result:  # fmt: skip
    if settings.jobs < 1 or not all(
        limit is None or limit > 0 for limit in (settings.timeout, settings.max_time, settings.memory)
    ):
        raise InputError("-j, --timeout, --max-time and --memory-limit take positive numbers.")
    require_strategies(settings.skip)
    files.require_readable(file)
    output = Output(file, out, json, inputs)
    with _reproduced(file, bug, tool, output, inputs, settings, progress) as reduction:
        extra: dict[str, Any] = {}
        try:
            reduction.run()
            for fields in followup.run(reduction, settings, progress):
                extra |= fields
        except KeyboardInterrupt:
            if reduction.saved:
                _finish(file, reduction, extra)
                progress.note(f"Interrupted. The best so far, {reduction.saved.ops} ops, is in {output.out}")
            raise
        return _finish(file, reduction, extra)


@contextlib.contextmanager
def _reproduced(
    file: Path, bug: Bug | Callable[[Path], bool], tool: Tool,
    output: Output, inputs: Path | None, settings: Settings, progress: Progress,
) -> Iterator[Reduction]:  # fmt: skip
    """A reduction whose first run has shown the bug. For ONNX with no tool named, each is tried in turn."""
    runner = None
    if callable(bug):
        runner = Predicate(bug)
        bug = Bug(test=runner.name)
    bug, tool = subject.with_placeholders(bug, tool, file)
    tools = _tools(file, bug, tool)
    misses: list[tuple[Tool, Exception]] = []
    for tool in tools:
        with (
            tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as work,
            contextlib.ExitStack() as stack,
        ):
            try:
                source = subject.open_source(file, bug, tool, Path(work), inputs, runner)
                stack.callback(source.close)
                reduction = Reduction(source, output, settings, progress, Path(work))
                failure = reduction.reproduce()
            except (NotReproduced, MissingTool) as error:
                if len(tools) == 1:
                    raise
                misses.append((tool, error))
                continue
            if len(tools) > 1:
                progress.note(f"--with {tool.builtin} shows the bug.")
            taken = "No bug was named, so this one is taken" if bug.is_unnamed else "The bug"
            progress.note(f"{taken}: {failure.summary}")
            yield reduction
            return
    kind = NotReproduced if any(isinstance(error, NotReproduced) for _, error in misses) else InputError
    raise kind("\n".join(["No built-in tool shows the bug.", *(f"--with {t.builtin}: {e}" for t, e in misses)]))


def _tools(file: Path, bug: Bug, tool: Tool) -> list[Tool]:
    if tool.is_named or bug.test is not None:
        return [tool]
    names = list(BUILTINS[: 2 if bug.mismatch else 3])
    if tool.provider:
        names = ["onnxruntime"]
    elif not files.is_onnx(file) or tool.compile_flags or tool.import_flags or tool.device:
        names = ["iree"]
    return [replace(tool, builtin=name) for name in names]


def _finish(file: Path, reduction: Reduction, extra: dict[str, Any]) -> Result:
    output, oracle, best, format = reduction.output, reduction.oracle, reduction.saved, reduction.format
    assert best and format and reduction.outcome and reduction.outcome.failure
    size = output.out.stat().st_size
    text = format.text(output.out) if best.bytes <= SHOWN_BYTES else None
    if output.text and text:
        with files.replacing(output.text) as partial:
            partial.write_text(text, "utf-8")
    inputs = None if best.inputs is None else output.inputs
    fields = {
        "input": str(file),
        "output": str(output.out),
        "sha256": files.digest(output.out),
        "inputs": inputs and inputs.name,
        "verified": reduction.verified,
        "finished": reduction.verified and not reduction.out_of_time,
        "runs": oracle.runs,
        "seconds": round(reduction.seconds, 2),
        "before": {"ops": reduction.source.ops, "bytes": reduction.source.bytes},
        "after": {"ops": best.ops, "bytes": size},
        "bug": asdict(oracle.bug),
        "tool": asdict(oracle.tool),
        "command": oracle.runner.template(),
        "minimal_command": oracle.runner.template(),
        "paste": oracle.runner.command(str(output.out), str(inputs) if inputs else None),
        "failure": asdict(reduction.outcome.failure),
        "summary": reduction.outcome.failure.summary,
        "versions": oracle.runner.versions(),
        "caveat": format.caveat or None,
        "weights_left": format.weights_left(best),
        "other_failures": [{"file": str(path), "message": f.summary} for path, f in output.save_others()],
        "history": reduction.history,
        **extra,
    }
    report.write(output.report, fields)
    return Result(output.out, output.report, {"format": report.FORMAT, **fields}, text)
