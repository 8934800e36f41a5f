"""The workspace of each format. Its module is imported only for a file of that format."""

import pkgutil

from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.formats.base import Source

_WORKSPACES = {
    "ONNX": "reducer.diagnose.rewritten.onnx.workspace:OnnxWorkspace",
    "PyTorch": "reducer.diagnose.rewritten.pytorch.workspace:TorchWorkspace",
    "MLIR": "reducer.diagnose.rewritten.mlir:MlirWorkspace",
}


def workspace_for(source: Source) -> ModelWorkspace:
    """The caller closes it. Raises `CannotRewrite` for a file that its format's table has nothing for."""
    workspace: ModelWorkspace = pkgutil.resolve_name(_WORKSPACES[source.oracle.format])(source)
    return workspace
