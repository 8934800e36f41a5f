"""Exported PyTorch programs."""

import os
from dataclasses import replace

from oracles import build_cache
from oracles.environment import Environment
from oracles.formats.base import ToolFormat
from oracles.spec import Tool
from oracles.tools import table


class PyTorch(ToolFormat):
    """Its reference is eager PyTorch."""

    reference = "eager"
    packages = ("torch",)
    library = "torch"
    imported_op = r"torch\.((?:aten|prims)\.\w+)"

    def left_out(self, tool: Tool) -> str:
        if tool.backward or not tool.setting_values.get("grad_enabled", True):
            return ""
        how = " --backward adds them." if tool.builtin == table.OWNERS["backward"] else ""
        return f"Only the forward pass ran, so gradients were not computed or compared.{how}"

    def what_ran(self, tool: Tool) -> str:
        if tool.trust_run_line:
            return ""
        return (
            "The tool was given a clean copy of the program, with flat inputs and results and none of its names. "
            "If you trust the file, --trust runs the original."
        )

    def environment(self, env: Environment, tool: Tool) -> Environment:
        """What torch builds stays out of the user's caches, and only C++ that is unchanged is not built again."""
        cache = build_cache.folder()
        fixed = {
            "TMPDIR": cache,  # which is where precompiled headers go
            "TORCHINDUCTOR_CACHE_DIR": os.path.join(cache, "inductor"),
            "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
            "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of them would not survive a fork
        }
        return replace(env, fixed=tuple(fixed.items()))
