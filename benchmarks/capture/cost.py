"""`python -m benchmarks.capture.cost` times three commands, alone and while they are recorded."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.capture.healthy import ONNX, TORCH
from oracles.spec import Bug
from reducer.capture import recording

TRAINING = """
model = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256), nn.LayerNorm(256))
compiled, optimiser = torch.compile(model), torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(int(sys.argv[1])):
    compiled(torch.randn(64, 256)).square().mean().backward()
    optimiser.step()
    optimiser.zero_grad()
"""
SERVING = """
import onnxruntime
session = onnxruntime.InferenceSession("m.onnx")
feed = {"x": np.ones((int(sys.argv[2]), 8), "f"), "w": feeds[0]["w"]}
for _ in range(int(sys.argv[1])):
    session.run(None, feed)
"""
COMMANDS = {
    "training": [sys.executable, "training.py", "14000"],
    "serving": [sys.executable, "serving.py", "300000", "4096"],
    "serving a tiny model": [sys.executable, "serving.py", "1000000", "1"],
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("training.py").write_text(f"import sys{TORCH}{TRAINING}")
        Path("serving.py").write_text(f"import sys{ONNX}{SERVING}")
        subprocess.run([sys.executable, "training.py", "1"], check=True)  # Both timed runs then have Inductor's cache.
        for name in sys.argv[1:] or COMMANDS:
            started = time.monotonic()
            subprocess.run(COMMANDS[name], check=True)
            alone = time.monotonic() - started
            with recording.of(COMMANDS[name], Bug(mismatch=True), None, None) as recorded:
                ours = time.monotonic() - started - alone
                size = sum(path.stat().st_size for path in recorded.folder.glob("[fi]*/**/*") if path.is_file())
            print(f"{name}: {alone:.1f} s alone, {ours:.1f} s recorded ({ours / alone - 1:+.0%}), {size / 1e6:.1f} MB")
