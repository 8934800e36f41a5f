"""The same MLIR text with wider floats. It serves custom and generic syntax, and each constant keeps its very value."""

import re

import numpy as np

from oracles.standalone import arrays
from oracles.standalone.arrays import Array

_NUMBER = r"(?:0x[0-9A-Fa-f]+|[-+]?\d+\.\d*(?:[eE][-+]?\d+)?)"
_BLOB = re.compile(r'("?([^\s":{,]+)"?: "0x[0-9A-Fa-f]{8})([0-9A-Fa-f]*)"')
# A cast whose two types have become equal is not valid, but a bitcast is.
_CAST = re.compile(r'arith\.(?:extf|truncf)(?P<rest>"?[^:\n]*: \(?(?P<from>\S+?)\)? (?:to|->) (?P<to>\S+))')


def widened(text: str, to: str = "f64") -> str | None:
    """None if it has no floats narrower than `to`, which is f64 or f32."""
    narrow = "b?f16|f32" if to == "f64" else "b?f16"
    element = re.compile(rf"(?:(?<![\w@%#$.])|(?<=[\d?*\]]x))(?:{narrow})\b")
    if not element.search(text):
        return None
    tensor = rf"(?:tensor|vector)<[^<>]*?(?<![a-wyz])({narrow})\b"

    def number(match: re.Match[str]) -> str:
        return f"{_number(match[1], match[2], to)} : {match[2]}"

    def dense(match: re.Match[str]) -> str:
        body, type = match[1], match[3]
        if body.startswith('"0x'):
            body = f'"0x{_data(body[3:-1], type, to)}"'
        else:
            body = re.sub(_NUMBER, lambda each: _number(each[0], type, to), body)
        return f"dense<{body}>{match[2]}"

    resources = dict(re.findall(rf'dense_resource<"?([^<>"]+)"?> : {tensor}', text))

    def blob(match: re.Match[str]) -> str:
        if match[2] not in resources:
            return match[0]
        alignment = "08000000"
        return f'{match[1][:-8]}{alignment}{_data(match[3], resources[match[2]], to)}"'

    def cast(match: re.Match[str]) -> str:
        return f"arith.bitcast{match['rest']}" if match["from"] == match["to"] else match[0]

    text = re.sub(rf"(?<![\w%.])({_NUMBER}) : ({narrow})\b", number, text)
    text = re.sub(rf"dense<([^<>]*)>( : {tensor})", dense, text)
    if resources:
        head, mark, section = text.rpartition("{-#")
        text = head + mark + _BLOB.sub(blob, section)
    return _CAST.sub(cast, element.sub(to, text))


def _dtype(type: str) -> np.dtype[np.generic]:
    return arrays.bfloat16() if type == "bf16" else np.dtype(f"float{type[1:]}")


def _number(literal: str, type: str, to: str) -> str:
    """As bits, which also spell infinity and NaN."""
    narrow = _dtype(type)
    value: Array
    with np.errstate(all="ignore"):
        if literal.startswith("0x"):
            value = np.array(int(literal, 16), f"u{narrow.itemsize}").view(narrow)
        else:
            value = np.array(float(literal)).astype(narrow)
        return f"0x{value.astype(_dtype(to)).tobytes()[::-1].hex().upper()}"


def _data(digits: str, type: str, to: str) -> str:
    with np.errstate(all="ignore"):
        return np.frombuffer(bytes.fromhex(digits), _dtype(type)).astype(_dtype(to)).tobytes().hex().upper()
