"""`--with onnxruntime`: load and run, fully optimised. As a reference, with optimisation off."""

from dataclasses import replace
from typing import Any

from oracles.errors import InputError
from oracles.job import Job
from oracles.spec import Bug, Tool
from oracles.tools.base import Optimisers, Setup
from oracles.tools.onnxruntime_optimisers import OrtOptimisers
from oracles.tools.python_runner import PythonRunner, short_script_of

CPU = "CPUExecutionProvider"
UNOPTIMISED: dict[str, object] = {"level": "ORT_DISABLE_ALL", "provider": CPU}


def load(
    model: str, level: str, provider: str, disabled: Any = (), provider_options: Any = None, **settings: Any
) -> Any:
    import ctypes

    import numpy as np
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    for name, value in settings.items():
        if "." in name:
            options.add_session_config_entry(name, str(value))
        else:  # An enum is given by the name of its member.
            setattr(options, name, getattr(getattr(options, name), "__members__", {}).get(value, value))
    # Where a provider refuses the model, the constructor would try again on the CPU.
    session = ort.InferenceSession(
        model, options, [provider], [provider_options or {}], disabled_optimizers=set(disabled), enable_fallback=0
    )
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise ImportError(f"{provider} is not available: onnxruntime fell back to the CPU")

    # The types that numpy lacks: each one's number in ONNX, its bits, and its name in an .npz.
    narrow = {
        "bfloat16": (16, 16, ""),
        "float8e4m3fn": (17, 8, "float8_e4m3fn"),
        "float8e4m3fnuz": (18, 8, "float8_e4m3fnuz"),
        "float8e5m2": (19, 8, "float8_e5m2"),
        "float8e5m2fnuz": (20, 8, "float8_e5m2fnuz"),
        "uint4": (21, 4, "uint4"),
        "int4": (22, 4, "int4"),
        "float4e2m1": (23, 4, "float4_e2m1fn"),
        "float8e8m0": (24, 8, "float8_e8m0fnu"),
        "uint2": (25, 2, "uint2"),
        "int2": (26, 2, "int2"),
    }

    def element(type: str) -> str:
        return type.rpartition("(")[2].rstrip(")")

    def require(is_possible: bool, what: str) -> None:
        if not is_possible:  # which is no bug of the runtime's
            raise ImportError(f"the Python API of onnxruntime {ort.__version__} can't {what}")

    def fed(array: Any, type: str) -> Any:
        type = type.removeprefix("optional(")
        if type.startswith("seq("):  # it is stored stacked
            require(element(type) not in narrow, f"take a {type}")
            return [fed(np.asarray(item), type[4:]) for item in array]
        if type.startswith("map("):
            return dict(array.tolist())
        if element(type) not in narrow:
            return array.astype(object) if array.dtype.kind == "U" else array
        require(hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"), f"take a {type}")
        number, bits, _ = narrow[element(type)]
        raw = array.view(f"u{array.itemsize}").copy()
        if bits < 8:  # packed at the front, lowest bits first
            packed = np.packbits(np.unpackbits(raw.reshape(-1, 1), 1, bits, "little"), bitorder="little")
            raw.flat[: packed.size] = packed
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(raw, number)

    def read(value: Any) -> Any:
        _, bits, name = narrow[element(value.data_type())]
        count = int(np.prod(value.shape()))
        raw = np.frombuffer(ctypes.string_at(value.data_ptr(), -(-count * bits // 8)), "u1")
        if bits < 8:
            raw = np.packbits(np.unpackbits(raw, None, count * bits, "little").reshape(-1, bits), 1, "little")
        return raw.view([(name, "u1")] if name else "V2").reshape(value.shape())

    def run(inputs: dict[str, Any]) -> Any:
        wanted = session.get_inputs() + session.get_overridable_initializers()
        given = {v.name: fed(inputs[v.name], v.type) for v in wanted if v.name in inputs}
        outputs = {v.name: v.type for v in session.get_outputs()}
        raw = [name for name, type in outputs.items() if element(type) in narrow]
        plain = [name for name in outputs if name not in raw]
        results = dict(zip(plain, session.run(plain, given))) if plain or not raw else {}  # noqa: B905
        if raw:
            types = [v.type for v in wanted if v.name in given] + [outputs[name] for name in raw]
            are_numbers = all(type.startswith("tensor(") and element(type) != "string" for type in types)
            require(are_numbers, f"return a {outputs[raw[0]]} from this model")
            wrap = ort.OrtValue.ortvalue_from_numpy
            values = {name: wrap(v) if isinstance(v, np.ndarray) else v for name, v in given.items()}
            results.update(zip(raw, map(read, session.run_with_ort_values(raw, values))))  # noqa: B905
        return {name: results[name] for name in outputs}

    return run


def profile(load: Any, options: Any, model: str, inputs: str, runs: int) -> Any:
    import gc
    import glob
    import json

    import numpy as np

    run = load(model, **options, enable_profiling=True, profile_file_prefix="nodes")
    arrays = dict(np.load(inputs))
    for _ in range(runs):
        run(arrays)
    del run
    gc.collect()  # A session writes its profile as it ends.
    with open(glob.glob("nodes*.json")[0]) as file:
        events = [each for each in json.load(file) if each["name"].endswith("_kernel_time")]
    times: dict[tuple[str, str], list[float]] = {}
    for event in events:
        node = event["name"][: -len("_kernel_time")], event["args"]["op_name"]
        times.setdefault(node, []).append(event["dur"] / 1e6)
    rows: list[dict[str, Any]] = []
    seen: dict[str, int] = {}
    for (name, op), seconds in times.items():
        seen[op] = seen.get(op, -1) + 1
        is_nameless = name.rpartition("_")[0] == op
        # A node in a loop runs several times in each run.
        total = min(seconds) * len(seconds) / runs
        rows.append({"name": name, "op": op, "seconds": total, "ordinal": seen[op] if is_nameless else -1})
    return rows


class OnnxRuntime(PythonRunner):
    """onnxruntime's Python API, on one execution provider."""

    title = module = "onnxruntime"
    load = load
    packages = ("onnxruntime", "onnxruntime-*")
    profile_function = profile
    is_default = optimises = takes_threads = True
    as_reference = "onnxruntime with optimisation off"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._provider = CPU
        if provider := setup.tool.provider:
            available = self.ask("onnx_jobs.providers")
            wanted = (provider.lower(), f"{provider.lower()}executionprovider")
            self._provider = next((name for name in available if name.lower() in wanted), "")
            if not self._provider:
                self.close()
                raise InputError(f"--provider {provider} is not available. There is: {', '.join(available)}.")

    def stand_in(self, job: Job) -> str | None:
        loaded = self.run(replace(job, inputs=None)).run
        return "onnx-reference" if not loaded.ok and "NOT_IMPLEMENTED" in loaded.stderr else None

    @classmethod
    def unoptimised(cls, bug: Bug, tool: Tool) -> Tool:
        return replace(tool, settings=(*tool.settings, f"graph_optimization_level={UNOPTIMISED['level']}"))

    def optimisers(self) -> Optimisers:
        return OrtOptimisers(self)

    def short_script(self, *, runs: bool) -> str:
        if self.setup.tool.settings or self.setup.tool.threads:
            return ""
        options = self.load_options()
        before = ""
        arguments = "sys.argv[1]"
        if self.setup.is_reference:
            level = f"ort.GraphOptimizationLevel.{options['level']}"
            before = f"options = ort.SessionOptions()\noptions.graph_optimization_level = {level}\n"
            arguments += ", options"
        loading = f"{before}session = ort.InferenceSession({arguments}, providers=[{options['provider']!r}])"
        return short_script_of("import onnxruntime as ort", loading, "session.run(None, inputs)" if runs else "")

    def load_options(self) -> dict[str, object]:
        """A setting is an attribute of `SessionOptions`, one of its config entries, or an argument of the session."""
        if self.setup.is_reference:
            return UNOPTIMISED
        settings = self.setup.tool.setting_values
        level = settings.pop("graph_optimization_level", "ORT_ENABLE_ALL")
        if self.setup.tool.threads:
            settings["intra_op_num_threads"] = self.setup.tool.threads
        if "disabled_optimizers" in settings:
            settings["disabled"] = settings.pop("disabled_optimizers")
        return {"level": level, "provider": self._provider, **settings}
