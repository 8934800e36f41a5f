"""The shell lines that run a repro: for the script, and for a reader who has only the issue's text."""

import contextlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from oracles import placeholders
from oracles.iree import VMVX, Iree
from oracles.onnx_tools import CPU, OnnxRuntime
from oracles.spec import Bug, Tool
from reducer.attach.case import Case
from reducer.attach.portable import Portable

INPUTS = "inputs.npz"
HELPER = "results.py"
_HELP = f'"$python" {HELPER}'
_CHECK = "import sys, onnx; onnx.checker.check_model(onnx.load(sys.argv[1]), full_check=True)"
_SESSION = """python - <<'END'
import numpy as np, onnxruntime as ort
for level, provider in {sides}:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    session = ort.InferenceSession("{file}", options, providers=[provider])
    print(level, {result})
END"""


@dataclass(frozen=True)
class Recipe:
    file: str
    run: str
    shown: str
    reference: str = ""
    differ: str = ""  # compares saved results. Without it, what the two sides print is compared
    template: tuple[str, ...] = ()  # `run` as one command with `{}`, where it is one


def of_case(case: Case, file: str, portable: Portable, stage: Path) -> Recipe:
    runner, tool = case.oracle.runner, case.oracle.tool
    if isinstance(runner, Iree):
        return _iree(case, runner, file, portable, stage)
    if isinstance(runner, OnnxRuntime):
        return _onnxruntime(case, runner, file)
    if tool.builtin:
        arguments = shlex.join(["-c", _CHECK, file])
        return Recipe(file, f'"$python" {arguments}', f"python {arguments}")
    return of_tool(case.bug, tool if case.bug.test is None else Tool(command=tuple(runner.template())), file, portable)


def of_tool(bug: Bug, tool: Tool, file: str, portable: Portable) -> Recipe:
    # What `--emits` looks for may be in a file that the command writes.
    outputs = None if bug.emits is None else Path("out")
    if tool.shell is None:
        template = portable.command(tool.command)
        run, shown = (shlex.join(placeholders.fill_command(template, file, to)) for to in (outputs, None))
    else:
        template = placeholders.shell_as_command(line := portable.shell(tool.shell))
        run, shown = (placeholders.fill_shell(line, file, to) for to in (outputs, None))
    if bug.reference is None:
        return Recipe(file, run, shown, template=tuple(template))
    reference = placeholders.fill_shell(portable.shell(bug.reference), file)
    return Recipe(file, run, f"{shown}\n# The reference:\n{reference}", reference)


def _iree(case: Case, runner: Iree, file: str, portable: Portable, stage: Path) -> Recipe:
    tool, is_onnx = case.oracle.tool, file.endswith(".onnx")
    flags, source = portable.command(["iree-compile", *runner.flags])[1:], "imported.mlir" if is_onnx else file
    importing = [portable.command(["iree-import-onnx", *tool.import_flags])] if is_onnx else []
    first = [shlex.join([words[0], file, *words[1:], "-o", source]) for words in importing]
    if not runner.needs_inputs:
        output = "/dev/null" if case.bug.emits is None else "-"
        line = _chain([*first, shlex.join(["iree-compile", source, *flags, "-o", output])])
        return Recipe(file, line, line, template=() if is_onnx else ("iree-compile", "{}", *flags, "-o", output))

    def side(flags: list[str], device: str, saving: str) -> list[str]:
        from oracles import iree_run

        with contextlib.chdir(stage):
            signature, entry = (None, None) if is_onnx else (Path(file), tool.entry)
            *unpack, run = map(shlex.join, iree_run.pasted(Path(INPUTS), signature, entry, device))
        if saving:
            unpack, run = ['"$python"' + line.removeprefix("python") for line in unpack], f"{_HELP} iree {saving} {run}"
        return [shlex.join(["iree-compile", source, *flags, "-o", "module.vmfb"]), *unpack, run]

    run, shown = (_chain(first + side(flags, tool.device or "local-sync", to)) for to in ("got.npz", ""))
    if not case.bug.mismatch:
        return Recipe(file, run, shown)
    if is_onnx:
        sides = [("ORT_DISABLE_ALL", CPU)]
        reference, trusted = _session("want.npz", file, *sides[0], True), _shown_session(file, sides, True)
    else:
        reference, trusted = (_chain(side(list(VMVX), "local-sync", to)) for to in ("want.npz", ""))
    return Recipe(file, run, f"{shown}\n# The reference:\n{trusted}", reference, _differ(case))


def _onnxruntime(case: Case, runner: OnnxRuntime, file: str) -> Recipe:
    tested, trusted, has_inputs = ("ORT_ENABLE_ALL", runner.provider), ("ORT_DISABLE_ALL", CPU), bool(case.inputs)
    run = _session("got.npz", file, *tested, has_inputs)
    if not case.bug.mismatch:
        return Recipe(file, run, _shown_session(file, [tested], has_inputs))
    reference = _session("want.npz", file, *trusted, has_inputs)
    return Recipe(file, run, _shown_session(file, [trusted, tested], has_inputs), reference, _differ(case))


def _session(out: str, file: str, level: str, provider: str, has_inputs: bool) -> str:
    return f"{_HELP} {shlex.join(['onnxruntime', out, file, level, provider, *[INPUTS] * has_inputs])}"


def _shown_session(file: str, sides: list[tuple[str, str]], has_inputs: bool) -> str:
    result = f'session.run(None, dict(np.load("{INPUTS}")))' if has_inputs else '"loads"'
    return _SESSION.format(sides=sides, file=file, result=result)


def _differ(case: Case) -> str:
    """With the tolerances that the reduction used, which go by each result's type."""
    from oracles import compare

    attempt = case.oracle.reference(case.file, case.inputs)
    results = attempt.results.values() if attempt and isinstance(attempt.results, dict) else ()
    defaults = [
        compare.TOLERANCE.get(a.dtype.name, compare.DEFAULT_TOLERANCE * (a.dtype.kind not in "iub")) for a in results
    ]
    rtol, atol = (
        ",".join(map(str, defaults or [compare.DEFAULT_TOLERANCE])) if given is None else str(given)
        for given in (case.bug.rtol, case.bug.atol)
    )
    return f"{_HELP} differ got.npz want.npz {rtol} {atol}"


def _chain(lines: list[str]) -> str:
    return " &&\n  ".join(lines)
