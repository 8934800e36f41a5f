"""Changes a function's arguments and results, and its calls to match."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from strategies.mlir import ports, syntax
from strategies.mlir.ir import Block, Op, Value, map_blocks
from strategies.mlir.symbols import SEGMENT_SIZES, is_return, result_types, without


class SignatureChange(NamedTuple):
    """Positions to drop, and values to append."""

    drop_args: Sequence[int] = ()
    new_args: Sequence[Value] = ()
    drop_results: Sequence[int] = ()
    new_results: Sequence[Value] = ()

    def on_function(self, function: Op) -> Op:
        if not any(self):
            return function
        entry = function.regions[0][0]
        args = (*without(entry.args, self.drop_args), *self.new_args)
        results = [*without(result_types(function), self.drop_results), *(value.type for value in self.new_results)]

        def change(block: Block) -> Block:
            if block.ops and is_return(last := block.ops[-1]):
                last = replace(last, operands=(*without(last.operands, self.drop_results), *self.new_results))
                block = replace(block, ops=(*block.ops[:-1], last))
            return replace(block, args=args) if block.id == entry.id else block

        if ports.has_ports(function):
            return self._on_ports(map_blocks(function, change))
        inputs = [value.type for value in args]
        if function.name == "llvm.func":
            signature = f"!llvm.func<{', '.join(results) or 'void'} ({', '.join(inputs)})>"
        else:
            signature = syntax.function_type(inputs, results)
        return self._on_attributes(map_blocks(function, change).set("function_type", signature))

    def on_call(self, call: Op) -> Op:
        operands = (*without(call.operands, self.drop_args), *self.new_args)
        call = replace(call, operands=operands, results=(*without(call.results, self.drop_results), *self.new_results))
        for key in SEGMENT_SIZES:
            if sizes := call.get(key):
                call = call.set(key, re.sub(r": \d+", f": {len(operands)}", sizes, count=1))
        for is_output, dropped, added in self._sides():
            names = ports.with_new_names(without(ports.names_at(call, is_output), dropped), len(added), is_output)
            call = ports.with_names_at(call, names, is_output)
        return self._on_attributes(call)

    def _sides(self) -> list[tuple[bool, Sequence[int], Sequence[Value]]]:
        return [(False, self.drop_args, self.new_args), (True, self.drop_results, self.new_results)]

    def _on_ports(self, module: Op) -> Op:
        new = []
        for is_output, dropped, added in self._sides():
            kept = without([port for port in ports.of(module) if port.is_output == is_output], dropped)
            new += ports.added(kept, [value.type for value in added], is_output)
        return ports.with_ports(module, new)

    def _on_attributes(self, op: Op) -> Op:
        for key, dropped, added in (("arg_attrs", *self[:2]), ("res_attrs", *self[2:])):
            if text := op.get(key):
                items = [*without(syntax.split(text[1:-1]), dropped), *["{}"] * len(added)]
                op = op.set(key, f"[{', '.join(items)}]" if set(items) - {"{}"} else None)
        return op.set("tied_operands", None)
