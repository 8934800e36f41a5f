"""Parses, verifies and prints with the bindings of CIRCT or Triton, whose wheels have no `*-opt`.

It runs in the toolchain's Python. Each line of its input is a text and whether generic form is wanted, as JSON. Each
line of its output is the print, which is empty for what is not valid.
"""

import importlib
import json
import os
import re
import sys
import tempfile


def with_circt(text: str, generic: bool) -> str:
    from pycde import circt

    with circt.ir.Context() as context:
        circt.register_dialects(context)
        return str(circt.ir.Module.parse(text).operation.get_asm(print_generic_op_form=generic))


def with_triton(text: str, generic: bool) -> str:
    """Its bindings have no flag for generic form, but MLIR prints a module that is not valid in no other."""
    from triton._C.libtriton import amd, ir

    context = ir.context()
    ir.load_dialects(context)
    amd.load_dialects(context)
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        module = ir.parse_mlir_module(file.name, context)
    if generic:
        module.set_attr("invalid", ir.builder(context).get_unit_attr())
    return re.sub(r" \{invalid\}|(?<=\{)invalid, ", "", module.str_nodebug())


def main(toolchain: str) -> None:
    importlib.import_module({"circt": "pycde"}.get(toolchain, toolchain))
    for line in sys.stdin:
        if not os.fork():  # a parser may crash
            try:
                print(json.dumps(globals()[f"with_{toolchain}"](*json.loads(line))), flush=True)
                os._exit(0)
            finally:
                os._exit(1)
        if os.wait()[1]:
            print('""', flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
