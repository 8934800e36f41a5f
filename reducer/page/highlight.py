"""Splits MLIR, or ONNX's text form, into pieces to colour."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*)"
    r'|(?P<op>"[a-z_]\w*\.[\w.]+"|(?<== )[A-Za-z_][\w.]*(?= [(<%])|\b[a-z_]+\.[a-z_][\w.]*\b(?![\w.]* =))'
    r'|(?P<string>"(?:[^"\\\n]|\\.)*+")'
    r"|(?P<name>[%@^][\w$.#-]+)"
    r"|(?P<type>[!#][\w.]+|\b(?:tensor|memref|vector|index|seq|optional|string|bool|double|b?float\w*|u?int\d+)\b"
    r"|(?<![a-wyzA-Z_])(?:[su]?i|b?f)\d+(?:E\w+)?\b)"
    r"|(?P<keyword>\b(?:module|return|attributes|private|public|dense|ins|outs|true|false)\b)"
    r"|(?P<number>(?<![A-Za-z_\d])\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)"
)


def tokens(text: str) -> Iterator[tuple[str, str]]:
    """Each piece with its class, which is empty for plain text. Together they are the text."""
    end = 0
    for match in _TOKEN.finditer(text):
        yield "", text[end : match.start()]
        yield match.lastgroup or "", match[0]
        end = match.end()
    yield "", text[end:]
