"""Real bugs of torch 2.13, onnxscript 0.7.2 and IREE 3.14, each in the middle of a small transformer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

WIDTH = 24


@dataclass(frozen=True)
class Case:
    tool: str
    trigger: Callable[[torch.Tensor], torch.Tensor] | None  # its result is added to its argument
    known: int  # ops of the smallest form that we know
    error: str = ""  # a part of the message. Without one, the numbers are wrong


def _masked_rows(x: torch.Tensor) -> torch.Tensor:
    return F.scaled_dot_product_attention(x[None], x[None], x[None], attn_mask=x[0, :, :10] > 2)[0]


CASES = {
    "onnx-atan2-zero": Case("torch-onnx", lambda x: torch.atan2(x.relu(), -x.relu()), 1),
    "onnx-masked-rows": Case("torch-onnx", _masked_rows, 1),
    "onnx-smoothing": Case("torch-onnx", lambda x: F.cross_entropy(x, x.argmax(1), label_smoothing=0.3), 1),
    "onnx-scatter-mean": Case("torch-onnx", lambda x: x.scatter_reduce(2, (x > 0).long(), x, "mean"), 1),
    "onnx-add-booleans": Case("torch-onnx", lambda x: (x > 0) + (x < -1), 1, "tensor(bool)"),
    "iree-pow-zero": Case("iree", lambda x: x.relu().pow(x.relu()), 1),
    "iree-sum-int8": Case("iree", lambda x: (x > 0).sum(1, True, dtype=torch.int8), 1, "dstOriginalDtype"),
    "iree-negative-pad": Case("iree", lambda x: F.pad(x, (2, -2), "replicate"), 1, "cast incompatible"),
    "iree-logsigmoid": Case("iree", lambda x: F.logsigmoid(x * 60) / 60, 1),
    "inductor-argmax": Case("inductor", lambda x: x.transpose(1, 2).sin().argmax() / 100, 2),
    "inductor-expm1": Case("inductor", lambda x: (x * 1e-9).expm1() * 1e9, 2),
    "inductor-arange-bool": Case("inductor", lambda x: torch.arange(WIDTH).bool() + x, 3),
}


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.merge = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.wide, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(self.norm(x)).unflatten(2, (3, 3, -1)).permute(2, 0, 3, 1, 4)
        weights = (heads[0] @ heads[1].transpose(2, 3) / 3).softmax(3)
        x = x + self.merge((weights @ heads[2]).transpose(1, 2).flatten(2))
        return x + self.narrow(F.silu(self.wide(x)))


class Network(nn.Module):
    def __init__(self, trigger: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.lower, self.upper, self.trigger = nn.Sequential(Layer(), Layer()), nn.Sequential(Layer(), Layer()), trigger

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.lower(x)
        return self.upper(x + self.trigger(x))


def write(trigger: Callable[[torch.Tensor], torch.Tensor], path: Path) -> Path:
    torch.manual_seed(0)
    torch.export.save(torch.export.export(Network(trigger).eval(), (torch.randn(2, 10, WIDTH),)), path)
    return path
