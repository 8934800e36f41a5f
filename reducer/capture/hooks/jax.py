"""Records the StableHLO of each function that JAX compiles, and the arguments of its first call.

Later calls go from C++ straight to the compiled code, so they cost nothing and are not seen.
"""

from __future__ import annotations

import functools
from typing import Any

from . import arrays, journal
from .program import Program, Unrecorded

_programs: dict[int, Program | None] = {}  # by the `id` of an executable


def install(jax: Any) -> None:
    from jax._src import compiler
    from jax._src.interpreters import pxla

    compile = compiler.compile_or_get_cached
    execute = pxla.ExecuteReplicated.__call__

    @functools.wraps(compile)
    def recorded_compile(backend: Any, computation: Any, *args: Any, **kwargs: Any) -> Any:
        program = None
        with journal.guarded("A function of JAX"):
            if backend.platform != "cpu":
                raise journal.CannotRecord(f"it is for {backend.platform}, and we run XLA only on the CPU")
            # The locations are the user's lines of Python.
            text = computation.operation.get_asm(enable_debug_info=True)
            program = Program(journal.stored_bytes("module.mlir", text.encode()), builtin="xla")
        with program.compiling() if program else Unrecorded():
            executable = compile(backend, computation, *args, **kwargs)
        _programs[id(executable)] = program
        return executable

    @functools.wraps(execute)
    def recorded_execute(self: Any, *args: Any) -> Any:
        program = _programs.get(id(self.xla_executable))
        with program.running(lambda: _entries(jax, self.kept_var_idx, args)) if program else Unrecorded():
            return execute(self, *args)

    compiler.compile_or_get_cached = recorded_compile
    pxla.ExecuteReplicated.__call__ = recorded_execute


def _entries(jax: Any, kept: set[int], args: tuple[Any, ...]) -> list[arrays.Entry]:
    """The module has no argument for what the function does not use. It takes a random key as its integers."""
    values: dict[str, Any] = {}
    for number, value in enumerate(args):
        if number in kept:
            is_key = jax.dtypes.issubdtype(getattr(value, "dtype", float), jax.dtypes.prng_key)
            values[f"arg{len(values)}"] = jax.random.key_data(value) if is_key else value
    return arrays.of_numpy(values)
