"""The workarounds of Inductor: eager's kernel for one op, or one option. The search ends at the first that works."""

from collections.abc import Iterator
from dataclasses import replace

from oracles.tools.python_runner import PythonRunner
from oracles.tools.torch_runner import TorchRunner
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult

_MOST_FALLBACKS = 4
_FALLBACK = (
    "import torch._inductor.lowering; "
    "torch._inductor.lowering.make_fallback(torch.ops.{op}, warn=False, override_decomp=True)"
)
# Each turns off one optimisation. Those that cost the least speed come first.
_OPTIONS: tuple[tuple[str, object], ...] = (
    ("pattern_matcher", False),
    ("joint_graph_constant_folding", False),
    ("layout_optimization", False),
    ("emulate_precision_casts", True),
    ("max_fusion_size", 1),
    ("realize_opcount_threshold", 0),
    ("cpp.simdlen", 1),
)


def search(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    for name, line, runner in _settings(case):
        result = case.attempt(name, line, replace(case.oracle, runner=runner))
        yield result
        if result.works:
            return


def _settings(case: WorkaroundCase) -> Iterator[tuple[str, str, PythonRunner]]:
    runner = case.oracle.runner
    assert isinstance(runner, TorchRunner)
    ops = [op for op in dict.fromkeys(reversed(case.op_kinds)) if op.startswith("aten.") and op[5:].isidentifier()]
    for op in ops[:_MOST_FALLBACKS]:
        line = _FALLBACK.format(op=op)
        # The very line that the user is given is what runs.
        yield f"eager's kernel for {op}", line, runner.after(line)
    given = runner.load_options().get("options") or {}
    assert isinstance(given, dict)
    for name, value in _OPTIONS:
        options = {**given, name: value}
        yield f"{name}={value}", f"torch.compile(model, options={options!r})", runner.with_options(options=options)
