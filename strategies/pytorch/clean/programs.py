"""Writes the JSON of a whole program, with flat inputs and results."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from strategies.pytorch.clean import NeedsTrust, expressions, values
from strategies.pytorch.clean.graphs import GraphWriter, Shared
from strategies.pytorch.clean.values import exactly, only_item

# For each kind of tensor that a program holds: our name for it, and what export puts before that in the graph.
_HELD = {"parameter": ("weight", "p_"), "buffer": ("buffer", "b_"), "tensor_constant": ("constant", "c_")}
_MUTATIONS = ("buffer_mutation", "parameter_mutation", "user_input_mutation")
_DIALECTS = ("TRAINING", "ATEN")
_LEAF: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
_TREE_FORMAT = 1


@dataclass(frozen=True)
class CleanProgram:
    """Its inputs, results and ops stand in the same order as the file's."""

    json: dict[str, Any]
    calls: dict[str, set[str]]  # as in `Shared`: torch has yet to vouch for these


def rewritten(program: Any) -> CleanProgram:
    """The guards are left out. They are Python, and torch makes new ones from the shapes and their ranges."""
    shared = Shared(program["graph_module"]["graph"])
    release = re.match(r"([0-9]+)\.([0-9]+)\.([0-9]+)", exactly(str, program["torch_version"]))
    written = {
        "graph_module": _ModuleWriter(program["graph_module"], shared).module(),
        "opset_version": {"aten": exactly(int, program["opset_version"]["aten"])},
        "range_constraints": _ranges(program["range_constraints"]),
        "schema_version": {part: exactly(int, program["schema_version"][part]) for part in ("major", "minor")},
        "verifiers": [_dialect(each) for each in program["verifiers"]],
        "torch_version": ".".join(str(int(part)) for part in release.groups()) if release else "",
    }
    return CleanProgram(written, shared.calls)


def _dialect(name: Any) -> str:
    if name not in _DIALECTS:
        raise NeedsTrust(f"it is in the dialect {str(name)[:80]!r}, which we don't know")
    return str(name)


def _ranges(ranges: Any) -> dict[str, Any]:
    """torch works the range of any other expression out from those of its symbols."""
    written = {}
    for text, limits in ranges.items():
        key = expressions.reprinted_key(text)
        if key:
            written[key] = {end: values.optional_int(limits[end]) for end in ("min_val", "max_val")}
    return written


class _ModuleWriter:
    """Inputs and weights get the names that our printer gives them, so a repro of ours keeps its own."""

    def __init__(self, module: Any, shared: Shared) -> None:
        self._module = module
        self._counts = Counter[str]()
        self._placeholders: dict[str, str] = {}  # our names, by the file's
        self._attributes: dict[str, str] = {}  # the same, for what the model holds
        self._parameters: list[str] = []  # of `forward`
        specs = zip(module["signature"]["input_specs"], module["graph"]["inputs"], strict=True)
        self._inputs = [self._input_spec(spec, value, GraphWriter(shared)) for spec, value in specs]
        self._writer = GraphWriter(shared, self._placeholders)

    def module(self) -> dict[str, Any]:
        outputs = [self._output_spec(spec) for spec in self._module["signature"]["output_specs"]]
        return {
            "graph": self._writer.graph(self._module["graph"]),
            "signature": {"input_specs": self._inputs, "output_specs": outputs},
            "module_call_graph": [{"fqn": "", "signature": self._call_signature(outputs)}],
        }

    def _fresh(self, stem: str) -> str:
        name = f"{stem}{self._counts[stem] or ''}"
        self._counts[stem] += 1
        return name

    def _input_spec(self, spec: Any, value: Any, literals: GraphWriter) -> dict[str, Any]:
        kind, about = only_item(spec)
        if kind in _HELD:
            return {kind: self._held(kind, about)}
        if kind not in ("user_input", "constant_input"):
            raise NeedsTrust(f"it takes a {kind[:80]!r}, which is no tensor and no literal")
        value_kind, given = only_item(value)
        name = self._fresh("x" if value_kind == "as_tensor" else "argument")
        self._parameters.append(name)
        if value_kind == "as_tensor":
            self._placeholders[given["name"]] = name
            return {"user_input": {"arg": {"as_tensor": {"name": name}}}}
        if value_kind == "as_sym_int":
            self._placeholders[given["as_name"]] = name
            return {"user_input": {"arg": {"as_sym_int": {"as_name": name}}}}
        return {"constant_input": {"name": name, "value": literals.outer_argument(value)}}

    def _held(self, kind: str, about: Any) -> dict[str, Any]:
        stem, prefix = _HELD[kind]
        name = self._fresh(stem)
        self._attributes[about[f"{kind}_name"]] = name
        self._placeholders[about["arg"]["name"]] = prefix + name
        written = {"arg": {"name": prefix + name}, f"{kind}_name": name}
        return written | {"persistent": exactly(bool, about["persistent"])} if kind == "buffer" else written

    def _output_spec(self, spec: Any) -> dict[str, Any]:
        kind, about = only_item(spec)
        if kind == "user_output":
            return {kind: {"arg": self._writer.outer_argument(about["arg"])}}
        if kind not in _MUTATIONS:
            raise NeedsTrust(f"it returns a {kind[:80]!r}, which is no tensor and no literal")
        field = f"{kind.removesuffix('_mutation')}_name"
        names = self._placeholders if kind == "user_input_mutation" else self._attributes
        return {kind: {"arg": {"name": self._writer.name(about["arg"]["name"])}, field: names[about[field]]}}

    def _call_signature(self, outputs: list[dict[str, Any]]) -> dict[str, Any]:
        """The file's own nesting names classes, modules to import and keys, so all goes by position."""
        theirs = self._module["module_call_graph"][0]["signature"]
        count = sum("user_output" in spec for spec in outputs)
        is_bare = count == 1 and json.loads(theirs["out_spec"])[1]["type"] is None
        no_keywords = {"type": "builtins.dict", "context": "[]", "children_spec": []}
        inputs = _tuple([_tuple([_LEAF] * len(self._parameters)), no_keywords])
        return {
            "inputs": [],
            "outputs": [],
            "in_spec": json.dumps([_TREE_FORMAT, inputs]),
            "out_spec": json.dumps([_TREE_FORMAT, _LEAF if is_bare else _tuple([_LEAF] * count)]),
            "forward_arg_names": self._parameters,
        }


def _tuple(children: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "builtins.tuple", "context": "null", "children_spec": children}
