"""Reads and changes the first line of a function, or of a hardware module, whose arguments and results are ports."""

import re
from collections.abc import Sequence

from strategies.base import ReadError
from strategies.mlir import ports, syntax


def parts(header: str) -> tuple[str, list[str], str]:
    """What comes before its arguments, with the bracket; each of them; and the rest."""
    try:
        start = header.index("(", max(header.find("@"), 0))
        end = syntax.end_of_group(header, start) - 1
        return header[: start + 1], syntax.split(header[start + 1 : end]), header[end:]
    except (ValueError, ReadError):
        return header, [], ""


def argument_types(line: str) -> dict[str, str]:
    """By name. The line may also be a block's label, or the start of a loop."""
    found = {}
    for match in re.finditer(rf"({syntax.VALUE_NAME})\)? ?: ", line):
        try:
            found[match[1]] = line[match.end() : syntax.end_of(line, match.end(), ", ")]
        except ReadError:
            break
    return found


def with_arguments(header: str, added: Sequence[tuple[str, str]]) -> str:
    """Each is a name and a type."""
    start, arguments, end = parts(header)
    if _has_ports(header):
        new = ports.added([], [type for _, type in added], is_output=False)
        arguments += [
            f"{port.direction.removesuffix('put')} {name} : {port.type}"
            for (name, _), port in zip(added, new, strict=True)
        ]
    else:
        arguments += [f"{name}: {type}" for name, type in added]
    return f"{start}{', '.join(arguments)}{end}"


def with_results(header: str, types: Sequence[str]) -> str:
    start, arguments, end = parts(header)
    if _has_ports(header):
        outputs = (f"out {port.name} : {port.type}" for port in ports.added([], types, is_output=True))
        return f"{start}{', '.join([*(each for each in arguments if not each.startswith('out ')), *outputs])}{end}"
    results = f" -> ({', '.join(types)})" if types else ""
    return f"{start}{', '.join(arguments)}){results}{''.join(end.partition(' attributes ')[1:]) or ' {'}"


def _has_ports(header: str) -> bool:
    return header.lstrip().startswith("hw.module")
