"""`--with eager`: PyTorch itself, op by op. It is the reference for exported programs."""

import contextlib
import copy
from typing import Any

from oracles.errors import MissingTool
from oracles.job import Variant
from oracles.tools.base import Runner
from oracles.tools.eager_erring import EagerErring
from oracles.tools.eager_latitude import EagerLatitude
from oracles.tools.torch_runner import TorchRunner


def load(program: Any) -> Any:
    import torch

    # Results that rest on chance, or on memory that nothing wrote, must differ from run to run.
    class Unwritten(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = function(*args, **kwargs or {})
            return result.copy_(torch.rand(result.shape) * 100) if "empty" in str(function) else result

    def run(*args: Any, **kwargs: Any) -> Any:
        with Unwritten():
            return program.module()(*args, **kwargs)

    torch.seed()
    return run if "empty" in str(program.graph) else program.module()


class Eager(TorchRunner):
    """It is opened to read a file too, which takes no torch."""

    title = as_reference = "eager PyTorch"
    load = load
    is_truth = True

    def call(self) -> str:
        return "actual = model(*inputs)"

    def with_latitude(self, nth: int) -> Runner:
        other = copy.copy(self)
        other.script = EagerLatitude.script_with(last_first=bool(nth), **self._variant_options())
        return other

    def as_variant(self, variant: Variant) -> Runner:
        other = copy.copy(self)
        if variant.widens:
            other.script = EagerLatitude.script_with(widens_halves=True, **self._variant_options())
        else:
            sign = 1 if variant is Variant.ERRING_UP else -1
            other.script = EagerErring.script_with(sign=sign, **self._variant_options())
        return other

    def _variant_options(self) -> dict[str, object]:
        return {"backward": True, "grad_enabled": True} if self.setup.tool.backward else {}

    def start(self) -> None:
        with contextlib.suppress(MissingTool):
            super().start()
