"""The tools by name. A row is loaded when it is first asked for, as a plug-in's entry point is."""

import pkgutil
from typing import TYPE_CHECKING

from oracles.errors import InputError

if TYPE_CHECKING:
    from oracles.spec import Tool
    from oracles.tools.base import Runner, Setup

ENTRY_POINTS = "ir_reducer.tools"
BUILT_IN = {
    "iree": "oracles.tools.iree:Iree",
    "iree-f32": "oracles.tools.iree_f32:IreeF32",
    "onnxruntime": "oracles.tools.onnxruntime:OnnxRuntime",
    "onnx-checker": "oracles.tools.onnx_checker:OnnxChecker",
    "onnx-reference": "oracles.tools.onnx_reference:OnnxReference",
    "openvino": "oracles.tools.openvino:OpenVino",
}


def row(name: str | None) -> "type[Runner]":
    """With no name, the tool is the user's own command."""
    place = "oracles.tools.command:Command" if name is None else BUILT_IN.get(name) or _plugged_in(name)
    try:
        found: type[Runner] = pkgutil.resolve_name(place)
    except (ImportError, AttributeError) as error:
        raise InputError(f"The plug-in for --with {name} can't be loaded: {error}.") from None
    return found


def of(tool: "Tool") -> "type[Runner]":
    """A transform has a row of its own, which holds the tool that runs its models."""
    if tool.transform is None:
        return row(tool.builtin)
    found: type[Runner] = pkgutil.resolve_name("oracles.tools.transform:Transform")
    return found


def opened(setup: "Setup") -> "Runner":
    """The caller closes it."""
    name, found = setup.tool.builtin, of(setup.tool)
    if found.reads and setup.format not in found.reads:
        raise InputError(f"--with {name} reads {' and '.join(found.reads)} models, not {setup.format}.")
    if setup.wants_results and not found.computes:
        raise InputError(f"{name} computes no results. For --mismatch, name a tool that runs the model.")
    return found(setup)


def rows() -> "dict[str, type[Runner]]":
    return {name: row(name) for name in BUILT_IN}


def owner_of(option: str) -> str | None:
    return next((name for name, each in rows().items() if option in each.options), None)


def _plugged_in(name: str) -> str:
    from importlib.metadata import entry_points

    places = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    if name not in places:
        raise InputError(f"--with {name} is not built in. Choose from {', '.join([*BUILT_IN, *places])}.")
    return places[name]
