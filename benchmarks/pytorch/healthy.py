"""`python -m benchmarks.pytorch.healthy [--part PART] [TOOL...]` asks for wrong numbers in healthy programs.

Some are hard to judge: they draw random numbers, round coarsely, or break ties. A claim is printed with its repro.
The part `delicate` has results that are very small or only noise, in three types, and `ordinary` has the others.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from oracles import warm
from reducer import Bug, CannotTell, NotReproduced, Tool, reduce_file
from reducer.diagnose import reproduce

TOOLS = "torch-onnx", "iree", "inductor"
IMAGE, ROWS = (2, 4, 8, 8), (2, 8, 16)


class Then(nn.Module):
    """A layer, and a function of its result."""

    def __init__(self, layer: nn.Module, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.layer, self.function = layer, function

    def forward(self, x: torch.Tensor) -> Any:
        return self.function(self.layer(x))


def _encoder() -> nn.Module:
    return nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)


def _convolutions() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 5)
    )


def _perceptron() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16), nn.LayerNorm(16))


_AFTER_A_LAYER: dict[str, Callable[[Any], Any]] = {
    "softmax": lambda y: (y * 30).softmax(-1),
    "log_softmax": lambda y: y.log_softmax(1),
    "attention": lambda y: F.scaled_dot_product_attention(y[None], y[None], y[None], is_causal=True),
    "einsum": lambda y: torch.einsum("bij,bkj->bik", y, y),
    "rms": lambda y: y * y.square().mean(-1, keepdim=True).add(1e-6).rsqrt(),
    "gate": lambda y: F.silu(y[..., :8]) * y[..., 8:],
    "rotary": lambda y: y * y.cos() + torch.cat([-y[..., 8:], y[..., :8]], -1) * y.sin(),
    "nested results": lambda y: {"a": y.tanh(), "b": [y.sum(), y > 0]},
    "in place": lambda y: y.relu_().mul_(2),
    "cumsum": lambda y: y.cumsum(1),
    "gather": lambda y: y.gather(2, (y > 0).long()),
    "topk": lambda y: tuple(y.topk(3)),
    "argmax": lambda y: y.argmax(-1),
    "rounding": lambda y: (y * 100).round(),
    "a fine floor": lambda y: (y * 1e6).floor() % 2,
    "cancellation": lambda y: ((y + 1000) - 1000) * 1000,
    "a tiny variance": lambda y: F.layer_norm(y * 1e-3 + 100, (16,)),
    "a steep sine": lambda y: (y * 1e5).sin(),
    "a sum that is zero": lambda y: (y - y.mean()).sum().sign(),
    "overflow": lambda y: (y * 200).exp(),
    "not a number": lambda y: y.log(),
    "ties": lambda y: y.relu().topk(14)[1],
    "random": lambda y: y + torch.rand_like(y),
    "dropout": lambda y: F.dropout(y, 0.5, training=True),
    "unwritten": lambda y: y + torch.empty(16),
    "cond": lambda y: torch.cond(y.sum() > 0, lambda z: z.sin(), lambda z: z.cos(), (y,)),
}


_DELICATE: dict[str, Callable[[Any], Any]] = {
    "scaled": lambda y: y * 1e-4,
    "probabilities": lambda y: (y * 20).softmax(-1),
    "sigmoid's tail": lambda y: (y - 14).sigmoid(),
    "gelu's tail": lambda y: F.gelu(y - 5),
    "expm1 near zero": lambda y: (y * 1e-4).expm1(),
    "a centred sum": lambda y: (y - y.mean()).sum(),
    "a fused product": lambda y: y * 1.1 - 1.1 * y,
    "small beside a mask": lambda y: (y * 1e-3).masked_fill(y > 0, -1e4),
    "a sine of a product": lambda y: (y * 60 * y).sin(),
}


def delicate_programs() -> Iterator[tuple[str, Any]]:
    torch.manual_seed(0)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for name, function in _DELICATE.items():
            model = Then(nn.Linear(16, 16), function).eval().to(dtype)
            yield f"{name} in {dtype}", torch.export.export(model, (torch.randn(ROWS).to(dtype),))


def ordinary_programs() -> Iterator[tuple[str, Any]]:
    torch.manual_seed(0)
    of_images = (
        nn.Conv2d(4, 4, 3, groups=4),
        nn.ConvTranspose2d(4, 2, 3, 2),
        nn.GroupNorm(2, 4),
        nn.InstanceNorm2d(4),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Upsample(scale_factor=2),
        nn.PixelShuffle(2),
        nn.ZeroPad2d(1),
    )
    layers = [(type(each).__name__, each, IMAGE) for each in of_images]
    layers += [(type(each).__name__, each, ROWS) for each in (nn.Conv1d(8, 4, 3), nn.LSTM(16, 8), nn.GRU(16, 8))]
    layers += [(name, Then(nn.Linear(16, 16), function), ROWS) for name, function in _AFTER_A_LAYER.items()]
    for name, layer, shape in layers:
        yield name, torch.export.export(layer.eval(), (torch.randn(shape),))
    for make, shape in ((_encoder, ROWS), (_convolutions, IMAGE), (_perceptron, ROWS)):
        name, x = make.__name__.strip("_"), torch.randn(shape)
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            yield f"{name} in {dtype}", torch.export.export(make().eval().to(dtype), (x.to(dtype),))
        batch = {0: torch.export.Dim("batch", max=64)}
        yield f"{name}, dynamic", torch.export.export(make().eval(), (x,), dynamic_shapes=(batch,))


PARTS = {"delicate": delicate_programs, "ordinary": ordinary_programs}


def answer(file: Path, tool: str) -> tuple[str, str]:
    try:
        result = reduce_file(
            file, Bug(mismatch=True), Tool(builtin=tool), output=file.with_suffix(f".{tool}.pt2"), file_only=True
        )
    except NotReproduced as error:
        return ("can't tell", str(error)[:300]) if isinstance(error, CannotTell) else ("no bug", "")
    return "a claim", f"{result.report['summary']}\n{result.text}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS)
    parser.add_argument("tools", nargs="*", default=TOOLS)
    arguments = parser.parse_args()
    parts = [PARTS[arguments.part]] if arguments.part else PARTS.values()
    warnings.simplefilter("ignore")
    warm.keeps_idle_workers = True
    reproduce._TRIES = 1  # none of them is flaky
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for n, (name, program) in enumerate(each for part in parts for each in part()):
            torch.export.save(program, files.setdefault(name, Path(folder, f"{n}.pt2")))
        for tool in arguments.tools:
            counts = Counter[str]()
            for name, file in files.items():
                kind, said = answer(file, tool)
                counts[kind] += 1
                if said:
                    print(f"{tool} | {name} | {kind}: {said}", flush=True)
            print(f"{tool}, {len(files)} programs: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
