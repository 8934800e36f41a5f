"""The layers of docs/architecture.md, read from the source."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
    for package in ("oracles", "reducer", "strategies")
    for path in (ROOT / package).rglob("*.py")
}


def imports(text):
    """Also those within functions, and those for types alone."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            yield from SOURCES.keys() & {node.module, *(f"{node.module}.{each.name}" for each in node.names)}


def holding(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_no_modules_import_each_other():
    graph = {name: set(imports(text)) for name, text in SOURCES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_oracles_and_strategies_stand_alone():
    for name, text in SOURCES.items():
        if (package := name.partition(".")[0]) != "reducer":
            assert {each.partition(".")[0] for each in imports(text)} <= {package}, name


def test_a_tool_needs_a_job_and_only_the_run_service_makes_one():
    makers = holding(r"\bJob\(") & holding(r"from oracles\.tools\.base import .*\bJob\b")
    assert makers == {"reducer.runs.service"}


def test_only_its_kind_knows_of_a_hang():
    assert holding(r"(?<!kinds)(?<!self)\.hang\b") == {"oracles.kinds.hang"}
