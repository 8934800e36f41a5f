"""Writes a graph's JSON with our own names, and notes which ops it calls."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from strategies.pytorch.clean import NeedsTrust, values
from strategies.pytorch.clean.values import exactly, only_item
from strategies.pytorch.ir import OUR_MESSAGE, TAKES_LIST, TAKES_REST

# These are Python functions. They have no schema that could say what they do, so each is named here.
_OPERATORS = "add sub mul truediv floordiv mod pow neg pos abs lshift rshift eq ne lt le gt ge and_ or_ xor getitem"
_ON_NUMBERS = {
    *(f"_operator.{name}" for name in _OPERATORS.split()),
    *(f"math.{name}" for name in ("trunc", "floor", "ceil")),
    *(f"torch.sym_{name}" for name in ("int", "float", "not", "ite", "max", "min", "sqrt", "sum")),
    "torch._sym_sqrt",
}
_OF_VMAP = "lazy_load_decompositions _vmap_increment_nesting _vmap_decrement_nesting _add_batch_dim _remove_batch_dim"
_OF_JVP = (
    "_jvp_increment_nesting _jvp_decrement_nesting _enter_dual_level _exit_dual_level _make_dual _unpack_dual "
    "_unwrap_for_grad"
)
_TRANSFORMS = {f"torch._functorch.predispatch.{name}" for name in f"{_OF_VMAP} {_OF_JVP}".split()}
_WITH_BODIES = {
    f"torch.ops.{name}"
    for name in (*TAKES_LIST, *TAKES_REST, "higher_order.flex_attention", "higher_order.associative_scan")
}
_FUNCTIONS = _ON_NUMBERS | _TRANSFORMS | _WITH_BODIES
_KEYWORDS = ("level",)  # of those functions

_WITH_SCHEMA = re.compile(r"torch\.ops\.(\w+\.\w+\.\w+)", re.ASCII)
_NUMBERED = re.compile(r"(\w+?)(?:_([1-9][0-9]{0,8}))?", re.ASCII)
_BY_KEYWORD = 2  # the `kind` of an argument
_ENUMS = ("as_scalar_type", "as_memory_format", "as_layout")
_SYMBOLIC = ("as_sym_int", "as_sym_bool", "as_sym_float")
_ELEMENTS = {
    **{f"{kind}s": kind for kind in ("as_tensor", "as_int", "as_float", "as_bool", "as_string", *_SYMBOLIC)},
    "as_optional_tensors": "as_optional_tensor",
    "as_nested_tensors": "as_tensors",
    "as_int_lists": "as_ints",
    "as_float_lists": "as_floats",
}


class Shared:
    """What the graphs of one program have in common."""

    def __init__(self, outermost: Any) -> None:
        # By op, such as `aten.roll.default`, the names of the arguments that it is given. Only torch knows its ops, so
        # nothing that was written may be used until torch has vouched for these.
        self.calls: dict[str, set[str]] = {}
        self.stems = {"getitem", *(stem for target in _targets(outermost) for stem in _stems(target))}
        self.numbers = itertools.count(1)


class GraphWriter:
    """Each graph of a file has names of its own. `names` has ours for some of this one's."""

    def __init__(self, shared: Shared, names: Mapping[str, str] | None = None) -> None:
        self._shared, self._names = shared, dict(names or {})

    def graph(self, graph: Any) -> dict[str, Any]:
        written = {
            "inputs": [self.outer_argument(each) for each in graph["inputs"]],
            "outputs": [self.outer_argument(each) for each in graph["outputs"]],
            "nodes": [self._node(node) for node in graph["nodes"]],
            "tensor_values": {self.name(key): values.tensor_type(meta) for key, meta in graph["tensor_values"].items()},
            "is_single_tensor_return": exactly(bool, graph.get("is_single_tensor_return", False)),
        }
        for table in ("sym_int_values", "sym_bool_values", "sym_float_values"):
            written[table] = {self.name(key): values.symbolic(each) for key, each in graph.get(table, {}).items()}
        return written

    def name(self, theirs: Any) -> str:
        """As in any export, a value is named for an op, with a number. A tool's message then fits the file too."""
        if exactly(str, theirs) not in self._names:
            found = _NUMBERED.fullmatch(theirs)
            if found and found[1] in self._shared.stems:
                self._names[theirs] = f"{found[1]}_{int(found[2])}" if found[2] else found[1]
            else:
                self._names[theirs] = f"value_{next(self._shared.numbers)}"
        return self._names[theirs]

    def outer_argument(self, union: Any) -> dict[str, Any]:
        """An input or a result of a graph. One that is a string is a constant, which no op reads."""
        return {"as_string": "text"} if only_item(union)[0] == "as_string" else self._argument(union)

    def _node(self, node: Any) -> dict[str, Any]:
        target = exactly(str, node["target"])
        op = _WITH_SCHEMA.fullmatch(target)
        if op:
            inputs = [self._op_input(each) for each in node["inputs"]]
            self._shared.calls.setdefault(op[1], set()).update(each["name"] for each in inputs)
        elif target in _FUNCTIONS:
            inputs = [self._function_input(target, n, each) for n, each in enumerate(node["inputs"])]
        else:
            raise NeedsTrust(f"it calls {target[:80]!r}, which is not known to only compute on tensors")
        outputs = [self._argument(each) for each in node["outputs"]]
        written: dict[str, Any] = {"target": target, "inputs": inputs, "outputs": outputs, "metadata": {}}
        # An older torch refuses a field that it does not know, so these are written only where the file has them.
        if node.get("is_hop_single_tensor_return") is not None:
            written["is_hop_single_tensor_return"] = exactly(bool, node["is_hop_single_tensor_return"])
        if node.get("name"):
            written["name"] = self.name(node["name"])
        return written

    def _op_input(self, given: Any) -> dict[str, Any]:
        name = exactly(str, given["name"])
        # Any text may stand in an assertion, and it changes no result.
        is_message = name == "assert_msg" and only_item(given["arg"])[0] == "as_string"
        argument = {"as_string": OUR_MESSAGE} if is_message else self._argument(given["arg"])
        return {"name": name, "arg": argument, "kind": values.optional_int(given.get("kind"))}

    def _function_input(self, target: str, position: int, given: Any) -> dict[str, Any]:
        kind = values.optional_int(given.get("kind"))
        if kind != _BY_KEYWORD:
            name = "abc"[position] if target in _ON_NUMBERS else ""
        elif given["name"] in _KEYWORDS:
            name = given["name"]
        else:
            raise NeedsTrust(f"it gives {target} the argument {str(given['name'])[:80]!r}, which we don't know")
        return {"name": name, "arg": self._argument(given["arg"]), "kind": kind}

    def _argument(self, union: Any) -> dict[str, Any]:
        kind, value = only_item(union)
        return {kind: self._value(kind, value)}

    def _value(self, kind: str, value: Any) -> Any:
        if kind in _ELEMENTS:
            return [self._value(_ELEMENTS[kind], each) for each in exactly(list, value)]
        if kind in (*_SYMBOLIC, "as_optional_tensor"):
            return self._argument(value)
        if kind in _ENUMS:
            return exactly(int, value)
        match kind:
            case "as_none":
                return True
            case "as_int" | "as_bool" | "as_float":
                return values.number(kind, value)[kind]
            case "as_complex":
                return {"real": values.real(value["real"]), "imag": values.real(value["imag"])}
            case "as_string":
                return values.text(value)
            case "as_device":
                return values.device(value)
            case "as_name":
                return self.name(value)
            case "as_tensor":
                return {"name": self.name(value["name"])}
            case "as_graph":
                name = f"body_{next(self._shared.numbers)}"
                return {"name": name, "graph": GraphWriter(self._shared).graph(value["graph"])}
        raise NeedsTrust(f"an op takes a {kind[:80]!r}, which is no tensor and no literal")


def _targets(graph: Any) -> Iterator[str]:
    for node in graph["nodes"]:
        yield exactly(str, node["target"])
        for given in node["inputs"]:
            if "as_graph" in given["arg"]:
                yield from _targets(given["arg"]["as_graph"]["graph"])


def _stems(target: str) -> list[str]:
    """Export names a value for its op, and at times for the op's overload too."""
    op = _WITH_SCHEMA.fullmatch(target)
    if not op:
        return [target.rpartition(".")[2]]
    _, name, overload = op[1].split(".")
    return [name, f"{name}_{overload}".lower()]
