"""`python -m benchmarks.capture.healthy [NAME...]` runs scripts that have no bug, alone and under `reduce --mismatch`.

Each must print the same in both runs, and we must claim no bug. Some checks may end in "can't tell", which is counted.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BIN = Path(sys.executable).parent
TORCH = """
import torch
from torch import nn
from torch.nn import functional as F
torch.manual_seed(0)

def train(model, batches, optimiser=torch.optim.SGD, autocast=False, **how):
    compiled, steps = torch.compile(model, **how), optimiser(model.parameters(), lr=0.01)
    for batch in batches:
        with torch.autocast("cpu", enabled=autocast):
            loss = (compiled(batch).float() - 0.5).square().mean()
        loss.backward()
        steps.step()
        steps.zero_grad()
        print(loss.item())

def mlp(*middle):
    return nn.Sequential(nn.Linear(16, 32), *middle, nn.Linear(32, 4))

def batches(*shape):
    return [torch.randn(*shape) for _ in range(3)]
"""
ONNX = """
import numpy as np, onnx, onnx.parser
model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 17]>
g (float[N, 8] x, float[8, 8] w) => (float[N, 8] y) { a = MatMul(x, w) b = Relu(a) c = Add(b, x) y = Softmax(c) }''')
onnx.save(model, "m.onnx")
rng = np.random.default_rng(0)
feeds = [{"x": rng.normal(size=(n, 8)).astype("f"), "w": rng.normal(size=(8, 8)).astype("f")} for n in (1, 5, 3)]
"""
JAX = "import jax, jax.numpy as jnp, numpy as np\nx = np.linspace(-1, 1, 24, dtype='f').reshape(4, 6)\n"
MLIR = """
import subprocess, sys
from pathlib import Path
text = "func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> { %b = arith.mulf %a, %a : tensor<4xf32>\\nreturn %b : tensor<4xf32> }"
"""
SCRIPTS = {
    "sgd": (TORCH, "train(mlp(nn.ReLU()), batches(8, 16))"),
    "adam-dropout": (TORCH, "train(mlp(nn.GELU(), nn.Dropout(0.3)), batches(8, 16), torch.optim.AdamW)"),
    "autocast": (TORCH, "train(mlp(nn.SiLU(), nn.LayerNorm(32)), batches(8, 16), autocast=True)"),
    "dynamic": (TORCH, "train(mlp(nn.Tanh()), [torch.randn(n, 16) for n in (3, 7, 9)], dynamic=True)"),
    "recompiles": (TORCH, "train(mlp(nn.Softmax(1)), [torch.randn(n, 16) for n in (4, 6, 9)])"),
    "batch-norm": (
        TORCH,
        "train(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)), batches(4, 3, 10, 10))",
    ),
    "transformer": (TORCH, "train(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), batches(2, 6, 16))"),
    "transformer-autocast": (
        TORCH,
        "train(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), batches(2, 6, 16), autocast=True)",
    ),
    "embedding": (
        TORCH,
        "train(nn.Sequential(nn.Embedding(3000, 32), nn.Linear(32, 4)), [torch.randint(3000, (4, 9)) for _ in range(3)])",
    ),
    "graph-break": (
        TORCH,
        """
        class Break(nn.Module):
            def forward(self, x):
                print("between graphs")
                return x.relu_() if x.sum() > 0 else x.sin()
        train(mlp(Break()), batches(8, 16))
        """,
    ),
    "own-backward": (
        TORCH,
        """
        class Round(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.clamp(-1, 1)
            @staticmethod
            def backward(ctx, gradient):
                return gradient * 0.5
        class Layer(nn.Module):
            def forward(self, x):
                return Round.apply(x)
        train(mlp(Layer()), batches(8, 16))
        """,
    ),
    "checkpoint": (
        TORCH,
        """
        from torch.utils.checkpoint import checkpoint
        class Layer(nn.Module):
            def forward(self, x):
                return checkpoint(lambda y: y.sin() * y.sigmoid(), x, use_reentrant=False)
        train(mlp(Layer()), batches(8, 16))
        """,
    ),
    "noise": (
        TORCH,
        """
        class Sample(nn.Module):
            def forward(self, x):
                return x + torch.randn_like(x) * x.sigmoid()
        train(mlp(Sample()), batches(8, 16))
        """,
    ),
    "compiled-optimiser": (
        TORCH,
        """
        model = mlp(nn.ReLU())
        optimiser = torch.optim.Adam(model.parameters())
        step = torch.compile(lambda: optimiser.step())
        for batch in batches(8, 16):
            model(batch).sum().backward()
            step()
            print(model[0].weight.sum().item())
        """,
    ),
    "channels-last": (
        TORCH,
        """
        model = torch.compile(nn.Sequential(nn.Conv2d(3, 8, 3), nn.Hardswish()).eval(), options={"freezing": True})
        with torch.inference_mode():
            print(model(torch.randn(2, 3, 9, 9).to(memory_format=torch.channels_last)).sum().item())
        """,
    ),
    "cache-and-numbers": (
        TORCH,
        """
        @torch.compile
        def decode(cache, x, position, scale):
            cache[:, position] = x * scale
            return cache[:, : position + 1].softmax(1).amax(1)
        cache = torch.zeros(2, 8)
        for position in range(2, 6):
            print(decode(cache, torch.randn(2), position, position / 3))
        """,
    ),
    "data-loader": (
        TORCH,
        "train(mlp(nn.ELU()), torch.utils.data.DataLoader(torch.randn(24, 16), batch_size=8, num_workers=2))",
    ),
    "torch-onnx": (
        TORCH,
        """
        x = torch.randn(2, 16)
        print(torch.onnx.export(mlp(nn.GELU()).eval(), (x,), opset_version=20, verbose=False)(x))
        """,
    ),
    "turbine": (
        TORCH,
        """
        from iree.turbine import aot
        print(aot.export(mlp(nn.Tanh()).eval(), torch.randn(2, 16)).compile(save_to=None) is not None)
        """,
    ),
    "aoti": (
        TORCH,
        """
        x = torch.randn(2, 16)
        package = torch._inductor.aoti_compile_and_package(torch.export.export(mlp(nn.Tanh()).eval(), (x,)))
        print(torch._inductor.aoti_load_package(package)(x))
        """,
    ),
    "ort-options": (
        ONNX,
        """
        import onnxruntime as ort
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = ort.InferenceSession("m.onnx", options, disabled_optimizers=["ConstantFolding"])
        print([session.run(None, each) for each in feeds])
        """,
    ),
    "ort-threads": (
        ONNX,
        """
        import onnxruntime as ort
        from concurrent.futures import ThreadPoolExecutor
        session = ort.InferenceSession(model.SerializeToString())
        print(sum(y[0].sum() for y in ThreadPoolExecutor(4).map(lambda each: session.run(None, each), feeds * 300)))
        """,
    ),
    "ort-forks": (
        ONNX,
        """
        import multiprocessing, onnxruntime as ort
        def run(each):
            return ort.InferenceSession("m.onnx").run(["y"], input_feed=each)
        print(multiprocessing.get_context("fork").Pool(2).map(run, feeds))
        """,
    ),
    "ort-binding": (
        ONNX,
        """
        import onnxruntime as ort
        session = ort.InferenceSession("m.onnx")
        binding = session.io_binding()
        binding.bind_cpu_input("x", feeds[1]["x"])
        binding.bind_ortvalue_input("w", ort.OrtValue.ortvalue_from_numpy(feeds[1]["w"]))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        print(binding.copy_outputs_to_cpu())
        """,
    ),
    "openvino": (
        ONNX,
        """
        import sys
        sys.modules["openvino.tools.ovc"] = None  # Its import sends usage statistics.
        import openvino as ov, openvino.properties.hint as hints
        core = ov.Core()
        compiled = core.compile_model(core.read_model("m.onnx"), "CPU", {hints.performance_mode: hints.PerformanceMode.LATENCY})
        print([compiled(list(each.values()))[0] for each in feeds])
        """,
    ),
    "jax-gradient": (JAX, "print(jax.jit(jax.grad(lambda w, x: jnp.tanh(x @ w).mean()))(x.T, x))"),
    "jax-scan": (JAX, "print(jax.jit(lambda x, unused: jax.lax.scan(lambda c, r: (c + r, c), x[0], x))(x, 3))"),
    "jax-dropout": (
        JAX,
        "print(jax.jit(lambda key, x: x * jax.random.bernoulli(key, 0.5, x.shape))(jax.random.key(0), x))",
    ),
    "iree-from-python": (
        MLIR,
        """
        import iree.compiler
        print(len(iree.compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=["--iree-llvmcpu-target-cpu=generic"])) > 0)
        """,
    ),
    "opt-in-a-pipe": (
        MLIR,
        """
        opt = Path(sys.executable).with_name("iree-opt")
        subprocess.run(f"{opt} --canonicalize | {opt} --cse", shell=True, input=text, text=True, check=True)
        """,
    ),
}


def check(name: str) -> tuple[bool, bool, bool]:
    """Whether it printed the same, whether we claimed a bug, and whether every check reached a verdict."""
    start, body = SCRIPTS[name]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.py").write_text(start + textwrap.dedent(body))
        command = [sys.executable, "script.py"]
        alone = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert alone.returncode == 0, f"{name}: {alone.stderr}"
        ours = subprocess.run(
            [BIN / "reduce", "--mismatch", "--", *command], cwd=folder, capture_output=True, text=True
        )
    is_same = ours.stdout.startswith(alone.stdout) and "exited with status 0" in ours.stderr
    is_claim = ours.returncode != 1
    is_told = ours.stderr.rstrip().endswith("shows the bug.") and "could not be recorded" not in ours.stderr
    print(f"{name}: {is_same=} {is_claim=} {is_told=}", flush=True)
    if is_claim or not (is_same and is_told):
        print(textwrap.indent(re.sub(r"(?s).*(?=exited with)", "", ours.stderr)[-2500:], "    "), flush=True)
    return is_same, is_claim, is_told


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(check, sys.argv[1:] or SCRIPTS))
    same, claims, told = map(sum, zip(*rows, strict=True))
    print(
        f"{len(rows)} scripts: {same} print the same, {claims} get a claim, and {told} have a verdict on every program."
    )
