"""`--with inductor`: `torch.compile`, with its default backend."""

from collections.abc import Callable
from typing import Any, ClassVar

from oracles.tools.torch_runner import Ask, Fault, TorchRunner

# Each backend stops one step later than the one before.
_STEPS = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "aot_eager_decomp_partition": "Inductor's decompositions"}


def load(program: Any, backend: str = "inductor", options: Any = None, grad_enabled: bool = True) -> Any:
    import torch

    torch.set_grad_enabled(grad_enabled)
    compiled = torch.compile(program.module(), backend=backend, options=options if backend == "inductor" else None)
    names = program.graph_signature.user_inputs
    examples = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    examples = [each for each in examples if isinstance(each, torch.Tensor)]

    def run(*args: Any, **kwargs: Any) -> Any:
        tensors = [each for each in torch.utils._pytree.tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        for tensor, example in zip(tensors, examples):  # noqa: B905
            torch._dynamo.maybe_mark_dynamic(
                tensor, [n for n, size in enumerate(example.shape) if type(size) is not int]
            )
        return compiled(*args, **kwargs)

    return run


def hasten() -> None:
    """To try each instruction set, torch would start a Python and import itself. A fork has it already."""
    import ctypes
    import os

    from torch._inductor.cpu_vec_isa import VecISA

    def loads(_: object, library: str) -> bool:
        if not (child := os.fork()):
            try:
                ctypes.CDLL(library)
                os._exit(0)
            finally:
                os._exit(1)
        return not os.waitpid(child, 0)[1]

    VecISA._probe_load = loads


class Inductor(TorchRunner):
    """The dims that the program has as dynamic are marked so."""

    title = "torch.compile"
    load: ClassVar[Callable[..., Any]] = load
    hasten = hasten
    packages = ("torch",)
    is_default = hides_bugs_when_traced = builds_code = True
    locating_steps: ClassVar[tuple[str, ...]] = ("pytorch_step", "inductor_part")

    def load_options(self) -> dict[str, object]:
        """Each setting is one of Inductor's options, apart from `grad_enabled`."""
        found = super().load_options()
        options = self.setup.tool.setting_values
        if not options.pop("grad_enabled", True):
            found["grad_enabled"] = False
        if options:
            found["options"] = options
        return found

    def call(self) -> str:
        given = self.load_options()
        mode = "torch.set_grad_enabled(False)\n" if "grad_enabled" in given else ""
        options = f", options={given['options']!r}" if "options" in given else ""
        return f"{mode}actual = torch.compile(model{options})(*inputs)"

    def fault(self, ask: Ask, stage: str) -> Fault | None:
        """Most faults are Inductor's, so the last of the earlier backends is asked first."""
        found, evidence = "Inductor's lowering or code generation", ""
        for backend, step in reversed(_STEPS.items()):
            if (outcome := ask(backend=backend)).passes:
                return found, f'{evidence}backend="{backend}" is free of it'
            if not outcome.shows_bug:
                return (
                    (f"{found}, or an earlier step", f'{evidence}backend="{backend}" can\'t tell') if evidence else None
                )
            found, evidence = step, f'backend="{backend}" shows it, and '
        return found, evidence.removesuffix(", and ")
