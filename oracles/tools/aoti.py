"""`--with aoti`: AOTInductor compiles the program to a package, which is loaded and run."""

from typing import Any

from oracles.tools.inductor import Inductor
from oracles.tools.torch_runner import Ask, Fault


def load(program: Any, backend: str = "") -> Any:
    import tempfile

    import torch._inductor

    if backend:
        return torch.compile(program.module(), backend=backend)
    with tempfile.TemporaryDirectory() as folder:
        package = torch._inductor.aoti_compile_and_package(program, package_path=f"{folder}/model.pt2")
        compiled = torch._inductor.aoti_load_package(package)
    print("stage: run", flush=True)
    return compiled


class Aoti(Inductor):
    """It shares all but its last steps with `torch.compile`."""

    title, is_default = "AOTInductor", False
    load = load
    call = "actual = torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program))(*inputs)"

    def fault(self, ask: Ask, stage: str) -> Fault | None:
        if (outcome := ask(backend="inductor")).passes:
            return "AOTInductor's own steps", "torch.compile is free of it"
        return super().fault(ask, stage) if outcome.shows_bug else None
