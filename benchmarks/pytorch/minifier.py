"""`python minifier.py FILE TOOL [ERROR]` runs PyTorch's minifier, with the check that its users write by hand.

The check runs in this process, so nothing is imported twice. It prints the calls left, and the count of checks.
"""

import json
import logging
import sys
import warnings
from collections.abc import Sequence
from operator import getitem
from typing import Any

import torch
from torch._functorch.fx_minifier import minifier
from torch.utils._pytree import tree_leaves

_IREE_FLAGS = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]


def results(tool: str, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Any:
    if tool == "inductor":
        torch.compiler.reset()
        return torch.compile(module)(*inputs)
    program = torch.export.export(module, inputs)
    if tool == "torch-onnx":
        return torch.onnx.export(program, dynamo=True, verbose=False)(*(each.contiguous() for each in inputs))
    import iree.compiler
    import iree.runtime
    from iree.turbine import aot

    binary = iree.compiler.compile_str(str(aot.export(program).mlir_module), extra_args=_IREE_FLAGS)
    loaded = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync")
    return [torch.tensor(y.to_host()) for y in tree_leaves(loaded.main(*(x.contiguous().numpy() for x in inputs)))]


def main(file: str, tool: str, error: str = "") -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_grad_enabled(False)
    program, checks = torch.export.load(file), []

    def fails(module: torch.fx.GraphModule, inputs: Sequence[torch.Tensor]) -> bool:
        checks.append(None)
        try:
            expected, actual = tree_leaves(module(*inputs)), tree_leaves(results(tool, module, tuple(inputs)))
            pairs = [(a.double(), e.double()) for a, e in zip(actual, expected, strict=True)]
            return not error and not all(torch.allclose(*pair, 1e-3, 1e-3, equal_nan=True) for pair in pairs)
        except Exception as raised:
            return bool(error) and error in f"{raised} {raised.__cause__}"

    given = program._graph_module_flat_inputs(*program.example_inputs)
    inputs = [each.detach() for each in given if isinstance(each, torch.Tensor)]
    for node, each in zip(program.graph.find_nodes(op="placeholder"), given, strict=True):
        if not isinstance(each, torch.Tensor):  # export has put its value in
            program.graph.erase_node(node)
    for node in list(program.graph.nodes):  # the minifier would keep these checks, which export added
        if "_assert_tensor_metadata" in str(node.target):
            program.graph.erase_node(node)
    program.graph_module.recompile()
    small, _ = minifier(program.graph_module, inputs, fails, lambda *_: None)
    calls = [str(node.target) for node in small.graph.nodes if node.op == "call_function" and node.target != getitem]
    print(json.dumps([calls, len(checks)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
