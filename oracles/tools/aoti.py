"""`--with aoti`: AOTInductor compiles the program to a package, which is loaded and run."""

from typing import Any

from oracles.tools.inductor import Inductor
from oracles.tools.torch_runner import Ask, Fault


def load(program: Any, backend: str = "", options: Any = None) -> Any:
    import tempfile

    import torch._inductor

    if backend:
        return torch.compile(program.module(), backend=backend, options=options if backend == "inductor" else None)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.pt2"
        package = torch._inductor.aoti_compile_and_package(program, package_path=path, inductor_configs=options)
        compiled = torch._inductor.aoti_load_package(package)
    print("stage: run", flush=True)
    return compiled


class Aoti(Inductor):
    """It shares all but its last steps with `torch.compile`."""

    title, is_default = "AOTInductor", False
    load = load
    locating_steps = ("pytorch_step",)

    def load_options(self) -> dict[str, object]:
        options = self.setup.tool.setting_values
        return {"options": options} if options else {}

    def call(self) -> str:
        options = self.setup.tool.setting_values
        arguments = f"program, inductor_configs={options!r}" if options else "program"
        package = f"package = torch._inductor.aoti_compile_and_package({arguments})"
        return f"{package}\nactual = torch._inductor.aoti_load_package(package)(*inputs)"

    def fault(self, ask: Ask, stage: str) -> Fault | None:
        if (outcome := ask(backend="inductor")).passes:
            return "AOTInductor's own steps", "torch.compile is free of it"
        return super().fault(ask, stage) if outcome.shows_bug else None
