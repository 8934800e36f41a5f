"""Records the StableHLO of each function that JAX compiles, and the arguments of its first call.

Later calls go from C++ straight to the compiled code, so they cost nothing and are not seen, except with `--steps`.
"""

from __future__ import annotations

import functools
import os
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
            program.is_step = False  # `_count_steps` sets it for the user's own functions.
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
    if journal.options()["steps"]:
        _count_steps(jax)


def _count_steps(jax: Any) -> None:
    """Keeps the calls of the user's functions in Python, where they are counted.

    JAX compiles each of its own ops too, and a script may call one many times before its first step.
    """
    from jax._src import pjit

    fast_path_of = pjit._get_fastpath_data

    @functools.wraps(fast_path_of)
    def fast_path_unless_counted(executable: Any, *args: Any, **kwargs: Any) -> Any:
        with journal.guarded("A step of JAX"):
            program = executable and _programs.get(id(executable.xla_executable))
            if program and _is_users_function(jax, executable):
                program.is_step = True
                return None
        return fast_path_of(executable, *args, **kwargs)

    pjit._get_fastpath_data = fast_path_unless_counted


def _is_users_function(jax: Any, executable: Any) -> bool:
    source = executable._all_args_info.debug_info.func_filename
    return bool(source) and not source.startswith(os.path.dirname(jax.__file__) + os.sep)


def _entries(jax: Any, kept: set[int], args: tuple[Any, ...]) -> list[arrays.Entry]:
    """The module has no argument for what the function does not use. It takes a random key as its integers."""
    values: dict[str, Any] = {}
    for number, value in enumerate(args):
        if number in kept:
            is_key = jax.dtypes.issubdtype(getattr(value, "dtype", float), jax.dtypes.prng_key)
            values[f"arg{len(values)}"] = jax.random.key_data(value) if is_key else value
    return arrays.of_numpy(values)
