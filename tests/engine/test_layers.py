"""The layers of docs/architecture.md, read from the source."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("oracles", "reducer", "strategies")
    for path in (ROOT / package).rglob("*.py")
}
SOURCES = {name: path.read_text() for name, path in FILES.items()}
TREES = {name: ast.parse(text) for name, text in SOURCES.items()}
VERBS = ("reduce", "fix", "bisect", "attach", "triage")
# The packages that serve every tool and format. A tool's or a format's own code is reached through its row.
SHARED = (
    "reducer.attach",
    "reducer.diagnose.confirm",
    "reducer.diagnose.reducing",
    "reducer.page",
    "reducer.reduce",
    "reducer.reports",
    "reducer.runs",
    "reducer.search",
    "reducer.stored",
    "reducer.terminal",
    "reducer.triage",
)
NAME_OF_TOOL_OR_FORMAT = re.compile(r"(?i)iree|onnx|torch|mlir|openvino|\bxla|inductor|stablehlo|\bjax|\baten\b|\.pt2")


def imports(name):
    """Also those within functions, and those for types alone."""
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.ImportFrom):
            for each in node.names:
                submodule = f"{node.module}.{each.name}"
                yield from SOURCES.keys() & {submodule if submodule in SOURCES else node.module}


def holding(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def within(name, *packages):
    return any(name == package or name.startswith(f"{package}.") for package in packages)


def require_no_cycle(graph):
    graphlib.TopologicalSorter(graph).prepare()


def test_no_modules_import_each_other():
    require_no_cycle({name: set(imports(name)) for name in SOURCES})


def test_no_packages_import_each_other():
    def package(name):
        # The table of tools holds only their names, which the options need before any tool is loaded.
        return name if name == "oracles.tools.table" else ".".join(name.split(".")[:2])

    graph = defaultdict(set)
    for name in SOURCES.keys() - {"reducer"}:
        graph[package(name)] |= {package(each) for each in imports(name)} - {package(name), "reducer"}
    assert graph["reducer.triage"] >= {"reducer.attach", "reducer.diagnose"}
    require_no_cycle(graph)


def test_oracles_and_strategies_stand_alone():
    for name in SOURCES:
        package = name.partition(".")[0]
        if package != "reducer":
            assert {each.partition(".")[0] for each in imports(name)} <= {package}, name


def test_only_triage_and_the_ways_in_import_a_verb():
    for verb in VERBS:
        users = {name for name in SOURCES if any(within(each, f"reducer.{verb}") for each in imports(name))}
        allowed = (f"reducer.{verb}", "reducer.triage", "reducer.api", "reducer.cli")
        assert users
        assert {name for name in users if not within(name, *allowed)} == set()


def words_of_code(tree):
    """The names and strings of the code, without its docstrings."""
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
            yield node.value
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module or "", *(each.name for each in node.names))
        elif isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr


def test_shared_code_names_no_tool_or_format():
    # A migration has to know what an earlier release wrote, and the help gives examples.
    shared = [name for name in SOURCES if within(name, *SHARED) and not within(name, "reducer.stored.migrations")]
    shared = [name for name in shared if not name.endswith(".command")]
    named = {(name, word) for name in shared for word in words_of_code(TREES[name])}
    assert len(shared) > 100
    assert {(name, word) for name, word in named if NAME_OF_TOOL_OR_FORMAT.search(word)} == set()


def test_a_tool_needs_a_job_and_only_the_run_service_makes_one():
    makers = holding(r"\bJob\(") & holding(r"from oracles\.job import .*\bJob\b")
    assert makers == {"reducer.runs.service"}


def test_every_run_service_is_given_the_users_time_limit():
    calls = [
        (name, node)
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Runs"
    ]
    assert calls
    for name, call in calls:
        assert len(call.args) > 1 or "longest" in {each.arg for each in call.keywords}, name


def test_only_its_kind_knows_of_a_hang():
    assert holding(r"(?<!kinds)(?<!self)\.hang\b") == {"oracles.kinds.hang"}
