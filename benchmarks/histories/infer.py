"""Infers a model's shapes with the extension module that a build of onnx has left in `build`."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, "build")
importlib.import_module("onnx_cpp2py_export").shape_inference.infer_shapes(
    Path(sys.argv[1]).read_bytes(), False, False, False
)
