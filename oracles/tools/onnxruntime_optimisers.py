"""onnxruntime's graph transformers and rewrite rules, by the names that `disabled_optimizers` takes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles.job import Job
from oracles.tools.base import Runner
from oracles.tools.python_runner import PythonRunner

# No log names the rules. These are only tried first: a rule that is missing here is found among the library's strings.
RULES = (
    "EliminateIdentity",
    "EliminateSlice",
    "UnsqueezeElimination",
    "EliminateDropout",
    "ExpandElimination",
    "CastElimination",
    "CastChainElimination",
    "PreShapeNodeElimination",
    "NoopElimination",
    "DivMulFusion",
    "FuseReluClip",
    "GemmSumFusion",
    "GemmTransposeFusion",
    "NotWhereFusion",
    "ConvAddFusion",
    "ConvMulFusion",
    "ConvBNFusion",
    "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion",
    "LabelEncoderFusion",
    "ClipQuantRewrite",
    "ReluQuantRewrite",
)
_LOGGED = re.compile(r"Applying graph transformer (\S+) on step|GraphTransformer (\S+) modified: (\d)")
_CPU = "CPUExecutionProvider"


class OrtOptimisers:
    """onnxruntime ignores a name that it does not know, so only a run shows that one has an effect."""

    def __init__(self, tool: PythonRunner) -> None:
        self._tool = tool

    @cached_property
    def levels(self) -> Sequence[str]:
        return self._tool.ask("onnx_jobs.optimization_levels")

    def runner(self, level: str, off: Sequence[str] = (), save_to: Path | None = None) -> Runner:
        saving = {"optimized_model_filepath": str(save_to)} if save_to else {}
        return self._tool.with_options(level=level, disabled=self._with_users(off), **saving)

    def that_ran(self, job: Job, level: str, off: Sequence[str], blank: Path) -> dict[str, bool]:
        disabled = self._with_users(off)
        verbose = self._tool.with_options(level=level, disabled=disabled, log_severity_level=0, log_verbosity_level=1)
        load = verbose.run(replace(job, inputs=None)).run
        logged = _LOGGED.findall(load.stderr)
        acted = dict.fromkeys((begun or ended for begun, ended, _ in logged), False)
        acted |= {ended: True for _, ended, modified in logged if modified == "1"}
        if load.ok:
            return acted
        if logged and logged[-1][0]:
            return acted | {logged[-1][0]: True}
        # Older releases log a transformer only once it has ended. The one that failed is the next in turn.
        usual = (
            ended for _, ended, _ in _LOGGED.findall(verbose.run(replace(job, file=blank, inputs=None)).run.stderr)
        )
        later = [name for name in dict.fromkeys(usual) if name and name not in acted]
        return acted | {name: name == later[0] for name in later}

    def _with_users(self, off: Sequence[str]) -> tuple[str, ...]:
        """Those that the user's own settings turn off stay off."""
        return (*self._tool.setup.tool.setting_values.get("disabled_optimizers", ()), *off)

    def within(self, name: str) -> Iterator[Sequence[str]]:
        if name.endswith("RuleBasedTransformer"):
            yield RULES
            yield self._tool.ask("names_in", "onnxruntime.capi.onnxruntime_pybind11_state")

    def line(self, file: str, level: str | None, off: Sequence[str] = ()) -> str:
        provider = self._tool.load_options()["provider"]
        off = self._with_users(off)
        is_text = file.lower().endswith((".onnxtxt", ".onnxtext"))
        arguments = [
            f"onnx.load({file!r}).SerializeToString()" if is_text else repr(file),
            *(["options"] if level else []),
        ]
        arguments += [f"providers={[provider]!r}"] if provider != _CPU else []
        arguments += [f"disabled_optimizers={list(off)!r}"] if off else []
        setting = (
            "options = onnxruntime.SessionOptions(); "
            f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}; "
        )
        return f"{setting if level else ''}onnxruntime.InferenceSession({', '.join(arguments)})"
