"""A hardware module is a function whose arguments and results are named ports. Its instances repeat the names."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from strategies.mlir import syntax
from strategies.mlir.ir import Op

_PORT = re.compile(rf"(\w+) ({syntax.STRING}|\S+) : (.*)", re.DOTALL)
_TYPE, _WIRE = "!hw.modty<", "!hw.inout<"
NAME_LISTS = ("argNames", "resultNames")  # of an instance


class Port(NamedTuple):
    direction: str  # input, output or inout
    name: str
    type: str
    attributes: str = "{}"

    @property
    def is_output(self) -> bool:
        return self.direction == "output"


def has_ports(op: Op) -> bool:
    return (op.get("module_type") or "").startswith(_TYPE)


def of(module: Op) -> list[Port]:
    if not has_ports(module):
        return []
    listed = map(_PORT.fullmatch, syntax.split((module.get("module_type") or "")[len(_TYPE) : -1]))
    attributes = itertools.chain(syntax.split((module.get("per_port_attrs") or "")[1:-1]), itertools.repeat("{}"))
    return [Port(port[1], port[2], port[3], own) for port, own in zip(listed, attributes, strict=False) if port]


def with_ports(module: Op, ports: Sequence[Port]) -> Op:
    listed = ", ".join(f"{port.direction} {port.name} : {port.type}" for port in ports)
    attributes = [port.attributes for port in ports]
    module = module.set("per_port_attrs", f"[{', '.join(attributes)}]" if set(attributes) - {"{}"} else None)
    return module.set("module_type", f"{_TYPE}{listed}>").set("result_locs", None)


def added(ports: Sequence[Port], types: Sequence[str], is_output: bool) -> list[Port]:
    """These inputs or outputs, and one more for each type."""
    names = with_new_names([port.name for port in ports], len(types), is_output)[len(ports) :]
    return [*ports, *(_port(name, type, is_output) for name, type in zip(names, types, strict=True))]


def with_new_names(names: Sequence[str], count: int, is_output: bool) -> list[str]:
    """They follow from the names before them, so a module and its instances come to the same ones."""
    free = (name for n in itertools.count() if (name := f"{'o' if is_output else 'i'}{n}") not in names)
    return [*names, *itertools.islice(free, count)]


def names_at(instance: Op, is_output: bool) -> list[str]:
    return [name[1:-1] for name in syntax.split((instance.get(NAME_LISTS[is_output]) or "")[1:-1])]


def with_names_at(instance: Op, names: Sequence[str], is_output: bool) -> Op:
    if instance.get(key := NAME_LISTS[is_output]) is None:
        return instance
    return instance.set(key, "[" + ", ".join(f'"{name}"' for name in names) + "]")


def with_plain_names(op: Op) -> Op:
    """Of a module, or of one of its instances."""
    if has_ports(op):
        names = {side: iter(with_new_names([], len(of(op)), side)) for side in (False, True)}
        return with_ports(op, [port._replace(name=next(names[port.is_output])) for port in of(op)])
    for side in (False, True):
        op = with_names_at(op, with_new_names([], len(names_at(op, side)), side), side)
    return op


def may_be_output(type: str) -> bool:
    return not type.startswith(_WIRE)


def _port(name: str, type: str, is_output: bool) -> Port:
    if type.startswith(_WIRE):
        return Port("inout", name, type[len(_WIRE) : -1])
    return Port("output" if is_output else "input", name, type)
