"""Reduces cases with whichever release is on PYTHONPATH, and prints a line of JSON for each.

A trigger is a kind and op names: `op` is there, `pair` feeds one to the other, `inside` holds one in the other, and
`both` has the two anywhere. Nothing of the product is used to tell whether a file holds it.
"""

import functools
import importlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

SCAFFOLD = {"builtin.module", "func.func", "func.return", "util.func", "util.return"}
GENERIC = "--mlir-print-op-generic"
_OP = re.compile(r'(?m)^( *)(?:(%[^"]*) = )?"([\w.]+)"\(([^)]*)\)')


class Seen(NamedTuple):
    name: str
    fed_by: set[str]
    inside: list[str]


def mlir_ops(generic: str) -> list[Seen]:
    found, producers, open_ops = [], dict[str, str](), list[tuple[int, str]]()
    early: dict[str, list[set[str]]] = {}
    for line in generic.splitlines():
        if line.lstrip().startswith("^"):
            producers.update(dict.fromkeys(re.findall(r"%\w+", line), ""))
        elif match := _OP.match(line):
            indent, results, name, operands = match.groups("")
            open_ops = [each for each in open_ops if each[0] < len(indent)]
            fed_by = {producers.get(value, "") for value in re.findall(r"%\w+", operands)}
            found.append(Seen(name, fed_by, [holder for _, holder in open_ops]))
            for value in re.findall(r"%\w+", operands):
                if value not in producers:  # in a circuit, a use may come first
                    early.setdefault(value, []).append(fed_by)
            for value in re.findall(r"%\w+", results):
                producers[value] = name
                for each in early.pop(value, ()):
                    each.add(name)
            open_ops.append((len(indent), name))
    return [op for op in found if op.name not in SCAFFOLD]


def onnx_ops(model: Any) -> list[Seen]:
    def visit(nodes: Any, producers: dict[str, str], inside: list[str]) -> Iterator[Seen]:
        for node in nodes:
            yield Seen(node.op_type, {producers.get(name, "") for name in node.input}, inside)
            for attribute in node.attribute:
                yield from visit(attribute.g.node, dict(producers), [*inside, node.op_type])
            producers.update(dict.fromkeys(filter(None, node.output), node.op_type))

    return [op for body in (model.graph, *model.functions) for op in visit(body.node, {}, [])]


def holds(ops: Sequence[Seen], trigger: Sequence[str]) -> bool:
    kind, first, last = trigger[0], trigger[1], trigger[-1]
    near = {"pair": lambda op: op.fed_by, "inside": lambda op: op.inside}.get(kind, lambda _: {o.name for o in ops})
    return any(op.name == last and first in near(op) for op in ops)


def printed(opt: str, text: str, *flags: str) -> str:
    """What `opt` prints, which is nothing if the text is not valid. `circt:PYTHON` and `triton:PYTHON` are bindings."""
    if ":" not in opt:
        return subprocess.run([opt, *flags], input=text, capture_output=True, text=True, errors="replace").stdout
    printer, answers = _printer(opt), []
    assert printer.stdin and printer.stdout
    for section in text.split("// -----"):
        print(json.dumps([section, GENERIC in flags]), file=printer.stdin, flush=True)
        answers.append(json.loads(printer.stdout.readline()))
    return "\n// -----\n".join(answers)


@functools.cache
def _printer(opt: str) -> subprocess.Popen[str]:
    """It ends when its input does."""
    toolchain, _, python = opt.partition(":")
    argv = [python, Path(__file__).with_name("toolchains") / "printer.py", toolchain]
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def read(file: Path, opt: str, verify: bool) -> list[Seen]:
    """Nothing if it is not valid. Candidates have met the verifier before they get here."""
    if file.suffix == ".onnx":
        import onnx

        try:
            if verify:
                onnx.checker.check_model(file, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            return []
        return onnx_ops(onnx.load(file))
    is_generic = '"builtin.module"(' in (text := file.read_text())
    return mlir_ops(text if is_generic and not verify else printed(opt, text, GENERIC))


def count_checks(counts: Counter[str]) -> None:
    """Has the formats count the candidates that they show to the verifier, and those that it refuses."""

    def format_class(name: str) -> Any:
        module = importlib.import_module(f"reducer.formats.{name.lower()}")  # a plain module in release 1a56170
        return getattr(
            importlib.import_module(f"{module.__name__}.program") if hasattr(module, "__path__") else module,
            f"{name}Format",
        )

    def counting(is_valid: Any) -> Any:
        def counted(self: Any, candidate: Any, *rest: Any) -> bool:
            counts[candidate.key] = valid = is_valid(self, candidate, *rest)
            return bool(valid)

        return counted

    for format in map(format_class, ("Mlir", "Onnx")):
        format.is_valid = counting(format.is_valid)


def main() -> None:
    from reducer.api import Tool, reduce_file

    count_checks(checks := Counter[str]())
    for case in map(json.loads, sys.stdin):
        checks.clear()
        file, opt, start = Path(case["file"]), case["opt"], time.monotonic()
        with tempfile.TemporaryDirectory() as work:
            out = Path(work, f"out{file.suffix}")
            try:
                result = reduce_file(
                    file,
                    lambda path: holds(read(path, opt, False), case["trigger"]),  # noqa: B023
                    Tool(**case.get("tool", {"opt_tool": opt or None})),
                    output=out,
                    file_only=True,
                    max_time=120,
                )
                runs, text = result.report["runs"], result.text
            except Exception as error:
                runs, text = 0, repr(error)
            ops = read(out, opt, True) if runs else []
        found = {"ops": len(ops), "kept": holds(ops, case["trigger"]), "runs": runs, "text": text}
        found |= {"checked": len(checks), "invalid": len(checks) - checks.total(), "seconds": time.monotonic() - start}
        print(json.dumps(case | found), flush=True)


if __name__ == "__main__":
    main()
