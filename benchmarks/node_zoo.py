"""`node_zoo.py FOLDER` saves the models of onnx's backend node tests there, as a zoo to triage."""

import sys
from pathlib import Path

from onnx.backend.test.loader import load_model_tests

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for case in load_model_tests(kind="node"):
        (folder / f"{case.name}.onnx").write_bytes(case.model.SerializeToString())
