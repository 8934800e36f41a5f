"""Small programs with real bugs, and a reduction that leaves them as they are, for tests of what follows it."""

import re
from pathlib import Path

from reducer import reduce_file
from reducer.formats.table import all_strategies
from reducer.reports import summary
from reducer.stored.report import read

ALL = sorted({strategy.name for _, table in all_strategies() for strategy in table})
LOWERING = "--convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts"
RUN = f"mlir-opt {{}} {LOWERING} | mlir-runner -e main --entry-point-result=i32"


def model(graph, name="m.onnx"):
    import onnx.parser

    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}'), name)
    return name


def mlir(text, name="m.mlir"):
    Path(name).write_text(text)
    return name


def located(file, bug, tool, **options):
    return reduce_file(file, bug, tool, **{"jobs": 1, "skip": ALL} | options).report


def rows(path="m.reduced.json"):
    return dict(summary.rows(read(Path(path))))


def issue(repro):
    from reducer.attach import bundle

    text = (bundle.make(Path(repro), None, None).folder / "issue.md").read_text()
    return re.match(r"# (.*)", text)[1], text
