"""Writes a program as Python: an `nn.Module` and its inputs. Every name in it is ours."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from strategies.pytorch.ir import TAKES_LIST, TAKES_REST, Body, Input, Named, Op, Program, Ref

_PREFIXES = {"input": "x", "parameter": "weight", "buffer": "buffer", "constant": "constant"}
_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "floordiv": "//",
    "truediv": "/",
    "mod": "%",
    "eq": "==",
    "ge": ">=",
    "le": "<=",
}
_TAKEN = {"torch", "self", "math", "operator", "note", "float", "complex", "data", "model", "inputs", *keyword.kwlist}


def printed(
    program: Program, spell: Callable[[Input], str], public: Mapping[str, str] | None = None, is_traced: bool = False
) -> str:
    """`spell` writes a tensor's data, and `public` has the names by which users call the ops.

    With `is_traced`, each value is given to `note`, with its name in the program.
    """
    return "\n".join(_Printer(program, public or {}, is_traced).lines(spell)) + "\n"


def input_names(program: Program) -> dict[str, str]:
    counts, names = Counter[str](), {}
    for each in program.inputs:
        names[each.name] = f"{'' if each.role == 'input' else 'self.'}{_PREFIXES[each.role]}{counts[each.role] or ''}"
        counts[each.role] += 1
    return names


def literal(value: Any, names: Mapping[str, str] | None = None) -> str:
    if isinstance(value, Ref):
        return (names or {}).get(value.name, "?")
    if isinstance(value, tuple | list):
        return f"[{', '.join(literal(each, names) for each in value)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return value.text if isinstance(value, Named) else "body" if isinstance(value, Body) else repr(value)


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _laid_out(tensor: str, order: tuple[int, ...]) -> str:
    if order == (0, 2, 3, 1):
        return f"{tensor}.contiguous(memory_format=torch.channels_last)"
    back = sorted(range(len(order)), key=order.__getitem__)
    return f"{tensor}.permute({list(order)}).contiguous().permute({back})" if order else tensor


class _Printer:
    def __init__(self, program: Program, public: Mapping[str, str], is_traced: bool) -> None:
        self._program, self._public, self._is_traced = program, public, is_traced
        self._names, self._counts = input_names(program), Counter[str]()

    def lines(self, spell: Callable[[Input], str]) -> Iterator[str]:
        program, names = self._program, self._names
        given, held = ([each for each in program.inputs if (each.role == "input") is side] for side in (True, False))
        forward = list(self._function("forward", ["self", *(names[each.name] for each in given)], program.body, names))
        yield from (f"import {name}" for name in ("math", "operator") if any(f" {name}." in line for line in forward))
        yield from ("import torch", "", "", "class Model(torch.nn.Module):")
        if held:
            yield from ("    def __init__(self):", "        super().__init__()")
            yield from (f"        {self._held(each, _laid_out(spell(each), each.order))}" for each in held)
            yield ""
        yield from (f"    {line}" for line in forward)
        yield from ("", "", "model = Model()")
        tensors = [_laid_out(spell(each), each.order) + ".requires_grad_()" * each.requires_grad for each in given]
        is_long = sum(map(len, tensors)) > 100
        yield (
            "\n".join(["inputs = (", *(f"    {each}," for each in tensors), ")"])
            if is_long
            else f"inputs = {_tuple(tensors)}"
        )
        if any(axes := [sorted(program.types[each.name].dynamic) for each in given]):
            shapes = ("{" + ", ".join(f"{axis}: torch.export.Dim.AUTO" for axis in each) + "}" for each in axes)
            yield f"dynamic_shapes = {_tuple(list(shapes))}"

    def _held(self, held: Input, tensor: str) -> str:
        name = self._names[held.name]
        if held.role == "buffer":
            return f'self.register_buffer("{name.removeprefix("self.")}", {tensor})'
        wrapped = f"torch.nn.Parameter({tensor}{'' if held.requires_grad else ', requires_grad=False'})"
        return f"{name} = {wrapped if held.role == 'parameter' else tensor}"

    def _fresh(self, stem: str) -> str:
        stem = re.sub(r"^\d|(?:_+\d+)+$", "", stem.strip("_")) or "y"
        stem += "_" * (stem in _TAKEN or stem.rstrip("0123456789") in _PREFIXES.values())
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem] - 1}".removesuffix("_0")

    def _function(self, name: str, parameters: list[str], body: Body, names: dict[str, str]) -> Iterator[str]:
        yield f"def {name}({', '.join(parameters)}):"
        yield from (f"    {line}" for line in self._notes(body.inputs, names))
        yield from (f"    {line}" for op in body.ops for line in self._statement(op, names))
        results = [literal(each, names) for each in body.outputs]
        is_bare = len(results) == 1 and (body.is_single or name == "forward")
        yield f"    return {results[0] if is_bare else _tuple(results)}"

    def _notes(self, values: Sequence[str], names: Mapping[str, str]) -> list[str]:
        return [f"note({name!r}, {names[name]})" for name in values if self._is_traced and name in names]

    def _statement(self, op: Op, names: dict[str, str]) -> Iterator[str]:
        words, is_closed = [], op.target in (*TAKES_LIST, *TAKES_REST)
        for n, (key, value) in enumerate(op.args):
            word = literal(value, names)
            if isinstance(value, Body):
                inner = names | {name: self._fresh("carried") for name in value.inputs}
                inner |= {name: inner[name].removeprefix("self.") for name in op.captures if is_closed}
                parameters = [inner[name] for name in (*value.inputs, *(op.captures if is_closed else ()))]
                yield from self._function(word := self._fresh("body"), parameters, value, inner)
            elif op.bodies and isinstance(value, tuple):
                word = _tuple([literal(each, names) for each in value])
            words.append(word if n < op.positional else f"{key}={word}")
        passed = [names[name] for name in op.captures]
        words += [_tuple(passed)] if op.target in TAKES_LIST else passed if is_closed else []
        yield self._assigned(op, self._call(op, words), names)
        yield from self._notes(op.results, names)

    def _call(self, op: Op, words: list[str]) -> str:
        space, _, rest = op.target.partition(".")
        if space == "operator" and rest in _INFIX:
            return f"({words[0]}) {_INFIX[rest]} {words[1]}" if words[0][0] == "-" else f" {_INFIX[rest]} ".join(words)
        name = self._public.get(op.target, "")
        if name.startswith(".") and op.positional and isinstance(op.args[0][1], Ref):
            return f"{words[0]}{name}({', '.join(words[1:])})"
        plain = op.target if space in ("operator", "math", "torch") else f"torch.ops.{op.target}"
        return f"{name if name and name[0] != '.' else plain}({', '.join(words)})"

    def _assigned(self, op: Op, call: str, names: dict[str, str]) -> str:
        program = self._program
        used = [n for n, name in enumerate(op.results) if name in program.users or name in program.returned]
        names.update((op.results[n], self._fresh(op.kind.partition(".")[2])) for n in used)
        targets = [names.get(name, "_") for name in op.results]
        if len(used) == 1:
            return f"{targets[used[0]]} = {call}{f'[{used[0]}]' * op.is_unpacked}"
        return f"{', '.join(targets)} = {call}" if used else call
