"""`--with xla`: StableHLO on the CPU, through jaxlib."""

from typing import Any

from oracles.tools.python_runner import PythonRunner


def load(model: str) -> Any:
    import jax
    import numpy as np
    from jax.extend.backend import get_backend, get_compile_options
    from jax.interpreters.mlir import ir, make_ir_context
    from jaxlib.xla_client import DeviceList

    jax.config.update("jax_enable_x64", True)
    backend = get_backend("cpu")
    with make_ir_context(), open(model, "rb") as file:
        module = ir.Module.parse(file.read())
        functions = [op for op in module.body.operations if op.operation.name == "func.func"]
        if not any(op.sym_name.value == "main" for op in functions):  # XLA knows its entry by that name alone
            public = next(op for op in functions if "private" not in str(op.sym_visibility))
            public.attributes["sym_name"] = ir.StringAttr.get("main")
        compiled = backend.compile_and_load(module, DeviceList(tuple(backend.devices()[:1])), get_compile_options(1, 1))

    def run(inputs: dict[str, Any]) -> Any:
        given = [a.view(jax.numpy.bfloat16) if a.dtype == "V2" else a for a in inputs.values()]
        results = compiled.execute([jax.device_put(each, backend.devices()[0]) for each in given])
        return {f"result{n}": np.asarray(each) for n, each in enumerate(results)}

    return run


class Xla(PythonRunner):
    """Its own reference is IREE's vmvx backend."""

    title, module, reads = "XLA", "jax", ("MLIR",)
    load = load
    packages = ("jax",)
    as_reference = "XLA"

    @classmethod
    def reference_for(cls, format: str) -> str:
        return "iree"
