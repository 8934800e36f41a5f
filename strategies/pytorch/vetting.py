"""Finds what `torch.export.load` would run of a file's own choosing. Only what is known to be plain is allowed."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from strategies.pytorch.archive import Archive
from strategies.pytorch.ir import TAKES_LIST, TAKES_REST

_MEMBER = re.compile(
    r"archive_format|archive_version|byteorder|\.?data/(?:version|serialization_id)|extra/[^/]*|models/model\.json"
    r"|data/(?:weights/weight_\d+|constants/tensor_\d+|\w+/model_\w+_config\.json|sample_inputs/model\.pt)"
)
_PICKLED = re.compile(
    r"torch\._utils\._rebuild_(?:tensor_v[23]|parameter)|collections\.OrderedDict"
    r"|torch\.(?:(?:storage\.)?\w+Storage|Size|b?float\w+|u?int\d+|complex\d+|bool)"
)
_TARGET = re.compile(
    r"torch\.ops\.(?:aten|prims|quantized_decomposed|torchvision|torchao|onnx)\.[a-zA-Z_]\w*\.\w+"
    r"|torch\.sym_\w+|math\.[a-z]\w*|_operator\.(?:add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs|[lr]shift"
    r"|eq|ne|[lg][te]|and_|or_|xor|not_|getitem)"
)
_WITH_BODIES = {f"torch.ops.{name}" for name in (*TAKES_LIST, *TAKES_REST, "higher_order.flex_attention")}
_NAME = re.compile(r"[\w.:/-]*")  # these go into the Python that torch generates
_NAME_KEYS = ("name", "as_name", "parameter_name", "buffer_name", "tensor_constant_name", "user_input_name", "fqn")
_FUNCTIONS = re.compile(
    r"Symbol|Integer|Rational|Float|Add|Mul|Pow|PowByNatural|FloatPow|(?:Python)?Mod|Max|Min|Abs|And|Or|Not|Piecewise"
    r"|ExprCondPair|(?:Floor|Ceil|Clean|IntTrue|FloatTrue)Div|(?:Floor|Ceil|Trunc|Round)ToInt|(?:Trunc)?ToFloat"
    r"|(?:Strict)?(?:Less|Greater)Than|Equality|Unequality|Identity|true|false|oo|int_oo|[a-z]{1,3}\d+"
    r"|L|math|torch|min|max|abs|int|round|size|stride|storage_offset|shape|floor|ceil|trunc|sqrt|sym_\w+"
)
_SYNTAX = (
    ast.Expression, ast.Call, ast.keyword, ast.Subscript, ast.Compare, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.IfExp,
    ast.Tuple, ast.operator, ast.cmpop, ast.boolop, ast.unaryop, ast.Load,
)  # fmt: skip


def doubts(archive: Archive) -> Iterator[str]:
    """Each thing in it that takes the user's trust."""
    yield from ["it holds two members of one name"] * archive.has_doubles
    yield from (f"it holds {name!r}, which may be code" for name in archive.members if not _MEMBER.fullmatch(name))
    for name, entry in archive.payloads.items():
        if entry["use_pickle"] or not _NAME.fullmatch(name):
            yield f"its {name[:80]!r} is a pickle, or has an odd name"
    len(archive.samples)
    yield from (f"its example inputs unpickle {name!r}" for name in archive.pickled if not _PICKLED.fullmatch(name))
    stack: list[tuple[str, Any]] = [("", archive.graph)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, dict):
            yield from (f"it has a value named {k[:80]!r}" for k in value if not _NAME.fullmatch(k))
            stack += [item for item in value.items() if item[0] != "metadata"]
        elif isinstance(value, list):
            stack += [(key, each) for each in value]
        if key in ("as_operator", "as_custom_obj", "custom_obj") or (
            isinstance(value, str) and not _is_plain(key, value)
        ):
            yield f"its graph has the {key} {str(value)[:80]!r}, which may run code or touch a file"


def _is_plain(key: str, text: str) -> bool:
    if key == "target":
        return text in _WITH_BODIES or bool(_TARGET.fullmatch(text))
    if key in ("expr_str", "guards_code"):  # they are evaluated
        return _is_arithmetic(text)
    if key in ("in_spec", "out_spec"):  # these two make it import a module
        return not re.search(r"defaultdict|__enum__|\\u", text)
    if key in (*_NAME_KEYS, "forward_arg_names"):
        return bool(_NAME.fullmatch(text)) and text != "filename"  # the argument of aten.save and aten.from_file
    return True


def _is_arithmetic(text: str) -> bool:
    def is_allowed(node: ast.AST) -> bool:
        if isinstance(node, ast.Name | ast.Attribute):
            return bool(_FUNCTIONS.fullmatch(node.id if isinstance(node, ast.Name) else node.attr))
        if isinstance(node, ast.Constant):  # sympy evaluates a string too
            return not isinstance(node.value, str) or bool(re.fullmatch(r"\w*|-?[\d.]+(?:e[-+]?\d+)?", node.value))
        return isinstance(node, _SYNTAX)

    try:
        return "\n" not in text and all(map(is_allowed, ast.walk(ast.parse(text, mode="eval"))))
    except (SyntaxError, ValueError):
        return False
