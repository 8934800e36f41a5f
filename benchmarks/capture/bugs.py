"""`python -m benchmarks.capture.bugs [--minifier] [NAME...]` reduces real bugs of torch 2.13, each from a script.

With `--minifier`, PyTorch's own minifier runs on the same scripts. The script `funnel` needs transformers.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MINIFIER_SECONDS = 180
NETWORK = """
import torch
from torch import nn

class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.lower = nn.Sequential(nn.Linear(24, 48), nn.GELU(), nn.Dropout(0.1), nn.Linear(48, 24), nn.LayerNorm(24))
        self.upper = nn.Sequential(nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 4))

    def forward(self, x):
        x = self.lower(x)
        if x.isfinite().all():  # This breaks the graph.
            x = x + {trigger}
        return self.upper(x)

torch.manual_seed(0)
model = Network()
compiled, optimiser = torch.compile(model), torch.optim.AdamW(model.parameters())
for step in range(2):
    loss = compiled(torch.randn(6, 24)).square().mean()
    loss.backward()
    optimiser.step()
    print(loss.item())
"""
FUNNEL = """
import torch, transformers

torch.manual_seed(0)
sizes = dict(vocab_size=99, block_sizes=[1, 2], d_model=32, n_head=2, d_head=16, d_inner=64)
config = transformers.FunnelConfig(attention_type="factorized", **sizes)
model = transformers.FunnelForSequenceClassification(config).train()
loss = torch.compile(model)(input_ids=torch.randint(99, (2, 9)), labels=torch.tensor([0, 1])).loss
loss.backward()
print(loss.item())
"""
# Each script, and the number of ops in the smallest form of its bug that we know.
CASES = {
    "amax-gradient": (NETWORK.format(trigger="(x.half() + x.sin().half()).amax(1, keepdim=True)"), 2),
    "funnel": (FUNNEL, 1),
    "cumsum-dtype": (NETWORK.format(trigger="torch.full((24,), 2.7).cumsum(0, dtype=torch.int64) / 24"), 2),
    "argmax": (NETWORK.format(trigger="x.t().sin().argmax() / 100"), 2),
    "expm1": (NETWORK.format(trigger="(x * 1e-9).expm1() * 1e9"), 2),
    "arange-bool": (NETWORK.format(trigger="(torch.arange(24).bool() + x)"), 3),
}


def ours(folder: Path) -> str:
    reduce = [sys.executable, "-c", "from reducer.cli import reduce_main; reduce_main()"]
    command = [*reduce, "--mismatch", "-o", "m.pt2", "--", sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        return f"no repro: {done.stderr[-1500:]}"
    report = json.loads((folder / "m.json").read_bytes())
    ops = ", ".join(origin.split()[0] for origin in report["origins"])
    part = report.get("failing_part", {}).get("name")
    facts = (
        f"backward: {report['tool'].get('backward', False)}, script stands alone: {report['script']['stands_alone']}"
    )
    return f"{report['before']['ops']} -> {report['after']['ops']} ops ({ops}), {facts}, part: {part}"


def minifier(folder: Path) -> str:
    """As its documentation has it: one run of the script writes a launcher, which is then run."""
    variables = {**os.environ, "TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": "4"}
    # It checks no graph that comes from a cache, and takes dropout for a bug.
    variables |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    script = folder / "script.py"
    script.write_text(script.read_text().replace("Dropout(0.1)", "Dropout(0.0)").replace(".train()", ".eval()"))
    subprocess.run([sys.executable, "script.py"], cwd=folder, env=variables, capture_output=True)
    launchers = list(folder.rglob("minifier_launcher.py"))
    if not launchers:
        return "it sees no bug"
    try:
        subprocess.run([sys.executable, launchers[0]], cwd=folder, capture_output=True, timeout=MINIFIER_SECONDS)
    except subprocess.TimeoutExpired:
        print("(stopped)", end=" ")
    repros = sorted(folder.rglob("repro.py"), key=os.path.getmtime) or launchers
    calls = re.findall(r"(?m)^ +\w+.* = torch\.ops\.(\w+\.\w+)", repros[-1].read_text())
    return f"{len(calls)} ops in {repros[-1].name} ({', '.join(calls[:8])})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--minifier", action="store_true")
    parser.add_argument("names", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    for name in arguments.names:
        script, known = CASES[name]
        with tempfile.TemporaryDirectory() as work:
            Path(work, "script.py").write_text(script)
            started = time.monotonic()
            result = (minifier if arguments.minifier else ours)(Path(work))
            print(f"{name} (known: {known}): {result}, {time.monotonic() - started:.0f} s", flush=True)
