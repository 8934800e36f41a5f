"""`torch_programs.py FOLDER` writes small exported programs, each with an `erf` and one feature of the format."""

import dataclasses
import sys
from pathlib import Path

import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F


class Weights(nn.Module):
    def __init__(self):
        super().__init__()
        self.secret, self.head = nn.Embedding(50, 12), nn.Linear(12, 50)
        self.head.weight = self.secret.weight
        self.register_buffer("scale", torch.rand(12), persistent=False)
        self.shift = torch.rand(12)

    def forward(self, ids):
        return self.head((self.secret(ids) * self.scale + self.shift).erf() * 0.7319)


class Dynamic(nn.Module):
    def forward(self, x):
        flat = x.sin().reshape(x.shape[0] * 2, -1)
        return flat.erf() + torch.arange(flat.shape[0])[:, None]


class DataDependent(nn.Module):
    def forward(self, x):
        count = (x > 0).sum().item()
        torch._check(count >= 0)
        return x[x > 0].erf().sum() + torch.ones(count).sum()


class Nested(nn.Module):
    def forward(self, pair, times, *, more):
        return {"a": (pair[0] * times + pair[1]).erf(), "b": [more["z"].cos(), None, 3]}


class Results(nn.Module):
    def forward(self, x):
        first, _, third = x.split(2, 1)
        values, indices = (first + third).topk(1, 1)
        return values.erf() * indices


class Mutation(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(6))

    def forward(self, x):
        self.steps.add_(1)
        y = x * self.steps
        y[:, :2] = y[:, 2:4].erf()
        x.mul_(2)
        return y.cos()


class Cond(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 6)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda y: y.cos() * 2, lambda y: self.layer(y).erf() + 1, (x.sin(),)).tanh()


class Loop(nn.Module):
    def forward(self, x):
        start = torch.tensor(0), x.sin()
        return torch.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, (y + x).erf() * 2), start)[1].cos()


class NoGrad(nn.Module):
    def forward(self, x):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            y = x.sin().erf()
        return y + x


class Types(nn.Module):
    def forward(self, x, z):
        return F.pad(x.erf().float().clamp(min=float("-inf")), (1, 1, 0, 0), "reflect").sum(), (z * 2j).real


class Vmap(nn.Module):
    def forward(self, x):
        return torch.vmap(lambda row: row.erf().sum())(x)


class Sqrt(nn.Module):
    def forward(self, x):
        return x.erf() / torch.sym_sqrt(x.shape[0])


class Keys(nn.Module):
    def forward(self, batch, mode):
        return {"last-state": F.gelu(batch["input-ids"].erf(), approximate="tanh")}


@dataclasses.dataclass
class Answer:
    logits: torch.Tensor


class OwnClass(nn.Module):
    def forward(self, x):
        return Answer(x.sin().erf().cos())


class Wrong(nn.Module):
    """The ONNX exporter drops the divisor, and has no rule for cummax. IREE rolls wrongly, and Inductor sums so."""

    def __init__(self, trigger):
        super().__init__()
        self.layer, self.trigger = nn.Linear(6, 6), trigger

    def forward(self, x):
        return self.trigger(self.layer(x).tanh()).cos()


class Atan2OfPieces(nn.Module):
    """iree-turbine refuses the pieces, and the ONNX exporter is wrong where both are zero."""

    def forward(self, x):
        return torch.atan2(*x.chunk(2, 1))


def main(folder):
    torch.manual_seed(0)
    torch.export.register_dataclass(Answer, serialized_type_name="mine.Answer")
    x = torch.randn(4, 6)
    image = torch.randn(1, 3, 4, 4).bfloat16().contiguous(memory_format=torch.channels_last)
    export = torch.export.export
    programs = {
        "weights": export(Weights(), (torch.tensor([[3, 41, 7]]),)),
        "dynamic": export(Dynamic(), (x,), dynamic_shapes=({0: Dim("batch", max=64)},)),
        "data-dependent": export(DataDependent(), (x,)),
        "nested": export(Nested(), ((x, x.cos()), 3), {"more": {"z": x[0]}}),
        "results": export(Results(), (x,)),
        "mutation": export(Mutation(), (x.clone(),)),
        "functional": export(Mutation(), (x.clone(),)).run_decompositions(),
        "cond": export(Cond(), (x,)),
        "loop": export(Loop(), (x,)),
        "no-grad": export(NoGrad(), (x,)),
        "types": export(Types(), (image, torch.randn(3, dtype=torch.complex64))),
        "vmap": export(Vmap(), (x,)),
        "sqrt": export(Sqrt(), (x,), dynamic_shapes=({0: Dim.AUTO},)),
        "keys": export(Keys(), ({"input-ids": x.clone().requires_grad_()}, "fast")),
        "own-class": export(OwnClass(), (x,)),
        "pool": export(Wrong(lambda y: F.avg_pool2d(y[None], 3, 1, 1, divisor_override=2)), (x,)),
        "two-errors": export(Wrong(lambda y: y.cummax(1)[0].sin().median(1)[0]), (x,)),
        "roll": export(Wrong(lambda y: y.roll(8, 1)), (x,)),
        "cumsum": export(Wrong(lambda y: y * torch.full((6,), 2.7).cumsum(0, dtype=torch.int64)), (x,)),
        # No other test may build the kernels of these two.
        "unbuilt-1": export(Wrong(lambda y: y * 1.101), (x,)),
        "unbuilt-2": export(Wrong(lambda y: y * 1.102), (x,)),
        "in-place": export(Wrong(lambda y: F.silu(y + 1, inplace=True)), (x,)),
        "pieces": export(Wrong(lambda y: torch.cat(y.split(4, 1)[::-1], 1)), (x,)),
        "pieces-atan2": export(Atan2OfPieces(), (x,)),
        "random": export(Wrong(lambda y: y + torch.rand(6)), (x,)),
        "ties": export(Wrong(lambda y: y.relu().repeat(1, 3).topk(16)[1].float()), (x,)),
        "rounding": export(Wrong(lambda y: F.layer_norm(y.repeat(1, 3) * 1e-3 + 100, (18,)) * 9), (x,)),
        "unwritten": export(Wrong(lambda y: y + torch.empty(6)), (x,)),
    }
    for name, program in programs.items():
        torch.export.save(program, folder / f"{name}.pt2")
    torch.save(Weights().state_dict(), folder / "state.pt")
    torch.jit.trace(nn.Linear(6, 2), x).save(folder / "script.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
