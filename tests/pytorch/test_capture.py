"""Programs that are taken from a script that uses the real torch."""

from pathlib import Path

import pytest

from oracles.spec import Bug
from reducer.formats.pytorch import safety
from strategies.pytorch import reader
from tests.support.captured import python, replays
from tests.support.tools import reduce, report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("programs")]

# The hooks see the same graphs if Inductor leaves them as they are, and that spares a C++ compile for each.
WITHOUT_INDUCTOR = """
import torch, torch._inductor.compile_fx
from torch import nn
torch._inductor.compile_fx.compile_fx = lambda graph, *_, **__: graph.forward
"""


def program_of(replay):
    with safety.opened(replay.file, Path()) as archive:
        return reader.read(archive)


def kinds(program):
    return {op.kind for op in program.ops.values()}


def test_a_wrong_gradient_ends_as_a_module_with_a_backward_call(work):
    command = python(
        """
        import torch
        x = torch.tensor([[1.0, 2.0, 3.0]], requires_grad=True)
        pool = torch.compile(lambda x: torch.nn.functional.avg_pool1d(x.neg(), 2, ceil_mode=True))
        pool(x).sum().backward()
        """,
        start="",
    )
    done = reduce("--mismatch", "-o", "m.pt2", "--skip", "shapes,ranks,options,literals", "--", *command)
    found = report("m.json")
    assert found["after"]["ops"] == 1 and found["tool"]["backward"] and ".grad" in found["summary"]
    assert found["origins"] == [f"aten.avg_pool1d at {work}/app.py:4"]
    assert "avg_pool2d_backward" in found["failing_part"]["name"]
    assert found["script"]["stands_alone"] and ".backward(" in Path("m.py").read_text()
    assert "--backward" in done.stderr


def test_graphs_are_exported_as_they_were_compiled(work):
    command = python(
        """
        class Halved(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.erf()
            @staticmethod
            def backward(ctx, gradient):
                return gradient.atan()

        layer = nn.Linear(300, 300)

        @torch.compile(dynamic=True, options={"layout_optimization": False})
        def train(x):
            return Halved.apply(nn.functional.dropout(layer(x)))

        @torch.compile
        def serve(x, cache):
            cache.add_(1)
            return layer(x)

        train(torch.randn(300, 5).t()).sum().backward()
        with torch.no_grad(), torch.autocast("cpu"):
            serve(torch.randn(2, 300), torch.zeros(3))
        """,
        start=WITHOUT_INDUCTOR,
    )
    recorded, (train, serve, backward) = replays(command, Bug(mismatch=True))
    assert not recorded.problems

    assert train.tool.backward and train.tool.setting_values == {"layout_optimization": False} and train.note
    program = program_of(train)
    (x,) = [each for each in program.inputs if each.role == "input"]
    assert x.order == (1, 0) and 0 in program.types[x.name].dynamic
    assert [dict(op.args)["p"] for op in program.ops.values() if op.kind == "aten.dropout"] == [0]

    assert not serve.tool.backward and serve.tool.setting_values == {"grad_enabled": False}
    program = program_of(serve)
    assert [program.types[name].dtype for name in program.returned] == ["bfloat16", "float32"]

    assert not backward.tool.backward and "aten.atan" in kinds(program_of(backward))


def test_exporters_are_recorded_and_a_failure_of_dynamo_is_the_scripts_own(work):
    command = python(
        """
        from iree.turbine import aot
        model, x = nn.Softsign().eval(), torch.ones(2)
        torch.onnx.export(model, (x,), opset_version=20, optimize=False, verbose=False)
        aot.export(model, x, strict_export=False)
        try:
            torch._inductor.aoti_compile_and_package(torch.export.export(model, (x,)), inductor_configs={"no_such": 1})
        except Exception:
            pass
        torch.compile(lambda x: print(x), fullgraph=True)(x)
        """,
        start=WITHOUT_INDUCTOR,
    )
    recorded, found = replays(command, Bug(mismatch=True))
    assert {each.tool.builtin: each.tool.setting_values for each in found} == {
        "torch-onnx": {"opset_version": 20, "optimize": False},
        "iree": {},
        "aoti": {"no_such": 1},
    }
    assert all("aten.abs" in kinds(program_of(each)) for each in found)
    ((error, record),) = recorded.uncaught.values()
    assert error.startswith("Unsupported") and not record
