"""What the known tools put into an error message besides the error, for titles and tables that have little room.

These go by the text and not by the tool's row, since a user's own script prints the same messages.
"""

import re

_STATUS_CODE = r"\b\w{1,40}: \[ONNXRuntimeError\] : \d+ : \w+ : "
_CPP_FUNCTION = r"/\S{1,300}\.(?:cc|h):\d+ [^()]{1,200}\([^()]{0,400}\)(?: const)?(?: \[[^]]{0,200}\])? "
_DUMP_OF_OP = r': (?:%\S{1,40} = )?"[\w.]{1,200}"\([%)].*'
_CLUTTER = re.compile("|".join([_STATUS_CODE, _CPP_FUNCTION, _DUMP_OF_OP]))

# Importers add these ops around the user's own: wrappers, constants and casts.
_HELPER_OP = r"(?:torch\.(?:operator|constant\.|prim\.|vtensor\.literal)|builtin\.unrealized_)"

# An importer's wrapper op holds the name of the user's op as a string, as in `torch.operator "onnx.Max"`.
WRAPPED_OP_NAME = r'"onnx\.\w+"'


def without_clutter(message: str) -> str:
    """The message without a leading status code, the C++ function that raised it, or a trailing dump of the op."""
    return _CLUTTER.sub("", message) or message


def is_helper_op(op: str) -> bool:
    """Whether an importer added the op, so that its name tells the user nothing about their model."""
    return bool(re.match(_HELPER_OP, op))


def without_helper_ops(message: str) -> str:
    """The message without the quoted names of such ops."""
    return re.sub(rf" '{_HELPER_OP}[\w.]*'", "", message)
