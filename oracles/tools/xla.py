"""`--with xla`: StableHLO on the CPU, through jaxlib."""

from typing import Any

from oracles.tools.python_runner import PythonRunner


def load(model: str, entry: str = "") -> Any:
    import jax
    import ml_dtypes
    import numpy as np
    from jax.extend.backend import get_backend, get_compile_options
    from jax.interpreters.mlir import ir, make_ir_context
    from jaxlib.xla_client import DeviceList

    def rename(function: Any, name: str) -> None:
        for op in module.body.operations:
            ir.SymbolTable.replace_all_symbol_uses(function.sym_name.value, name, op)
        ir.SymbolTable.set_symbol_name(function, name)

    def typed(array: Any) -> Any:
        """An .npz holds bfloat16 as two plain bytes, and a type of one byte as a record that is named for it."""
        if array.dtype.names:
            return array.view(getattr(ml_dtypes, array.dtype.names[0]))
        return array.view(ml_dtypes.bfloat16) if array.dtype == "V2" else array

    jax.config.update("jax_enable_x64", True)
    backend = get_backend("cpu")
    with make_ir_context(), open(model, "rb") as file:
        module = ir.Module.parse(file.read())
        functions = {op.sym_name.value: op for op in module.body.operations if op.operation.name == "func.func"}
        public = [name for name, op in functions.items() if "private" not in str(op.sym_visibility)]
        entry = entry or ("main" if "main" in public else next(iter(public), ""))
        if entry not in functions:
            raise ImportError(f"the file has no function @{entry or 'main'} to run")  # which is no bug of XLA's
        if entry != "main":  # XLA knows its entry by that name alone
            if "main" in functions:
                unused = "main" + "_" * max(map(len, functions))
                rename(functions["main"], unused)
            rename(functions[entry], "main")
        compiled = backend.compile_and_load(module, DeviceList(tuple(backend.devices()[:1])), get_compile_options(1, 1))

    def run(inputs: dict[str, Any]) -> Any:
        results = compiled.execute([jax.device_put(typed(each), backend.devices()[0]) for each in inputs.values()])
        return {f"result{n}": np.asarray(each) for n, each in enumerate(results)}

    return run


class Xla(PythonRunner):
    """Its own reference is IREE's vmvx backend."""

    title, module, reads = "XLA", "jax", ("MLIR",)
    load = load
    packages = ("jax",)
    as_reference = "XLA"

    def load_options(self) -> dict[str, object]:
        return {"entry": self.setup.tool.entry} if self.setup.tool.entry else {}

    @classmethod
    def reference_for(cls, format: str) -> str:
        return "iree"
