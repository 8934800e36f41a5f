"""The compilers' commands within a tool, whether that is a command, a shell line or `--with iree`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from oracles import placeholders
from oracles.spec import Tool
from strategies.command import reader


def of(tool: Tool) -> list[list[str]]:
    if tool.command:
        return [list(tool.command)]
    if tool.shell is not None:
        return [[placeholders.unquoted(word[0]) for word in stage] for stage in _in_shell(tool.shell)]
    if tool.builtin == "iree":
        return [["iree-compile", *tool.compile_flags], ["iree-import-onnx", *tool.import_flags]]
    return []


def replaced(tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
    """The tool with other words for each of its stages."""
    if tool.command:
        return replace(tool, command=tuple(stages[0]))
    if tool.shell is None:
        return replace(tool, compile_flags=tuple(stages[0][1:]), import_flags=tuple(stages[1][1:]))
    line = tool.shell
    for old, new in reversed(list(zip(_in_shell(line), stages, strict=True))):
        as_typed = {placeholders.unquoted(word[0]): word[0] for word in old}
        words = " ".join(as_typed.get(word) or shlex.quote(word) for word in new)
        line = line[: old[0].start()] + words + line[old[-1].end() :]
    return replace(tool, shell=line)


def _in_shell(line: str) -> list[list[re.Match[str]]]:
    """The words of each simple command that runs a compiler, up to its first redirection."""
    stages: list[list[re.Match[str]]] = [[]]
    end = 0
    for word in placeholders.SHELL_WORD.finditer(line):
        is_descriptor = word[0].isdecimal() and line[word.end() : word.end() + 1] in ("<", ">")
        if "\n" in line[end : word.start()]:
            stages.append([])
        if word[0][0] in "|&;<>()" or is_descriptor:
            stages.append([])
        elif word[0] != "\\\n":
            stages[-1].append(word)
        end = word.end()
    return [stage for stage in stages if any(reader.is_compiler(placeholders.unquoted(word[0])) for word in stage)]
