"""Taking commands apart and putting them together again. No tool runs here."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracles import dumps
from oracles.spec import Tool
from reducer.diagnose import stages
from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import PartKind
from strategies.command.table import Commands

OPTIONS = ["a=1", "flag", "sizes={1,2}", "inner=cse,canonicalize", "text='x, y) z'", "nested={p{q=1 r=2}}"]
passes = st.builds(
    lambda name, options: name + "{" * bool(options) + " ".join(options) + "}" * bool(options),
    st.sampled_from(["cse", "sccp", "convert-x-to-y"]),
    st.lists(st.sampled_from(OPTIONS), max_size=3),
)
elements = st.recursive(
    passes,
    lambda inner: st.lists(inner, min_size=1, max_size=3).map(lambda each: f"func.func({','.join(each)})"),
    max_leaves=8,
)


def without(line, *names):
    commands = stages.parsed([shlex.split(line)])
    gone = [p for p in commands.left(PartKind.FLAG, PartKind.PASS, PartKind.OPTION) if not names or p.name in names]
    return Commands(commands.trees, frozenset(gone)).words[0]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(elements, st.data())
def test_any_part_of_a_pipeline_is_a_pipeline_of_just_the_passes_that_were_kept(element, data):
    (tree,) = pipeline.parse(text := f"builtin.module({element})")
    assert parts.text(tree) == text
    sites = [part for part in parts.walk([tree]) if part.kind is not PartKind.NEST]
    gone = frozenset(sites[n] for n in data.draw(st.sets(st.integers(0, len(sites) - 1), min_size=1)))
    smaller = parts.text(tree, gone)
    assert len(smaller) < len(text)
    kept = [part.words for part in parts.walk([tree], gone) if part.kind is not PartKind.NEST]
    assert [part.words for part in parts.walk(pipeline.parse(smaller)) if part.kind is not PartKind.NEST] == kept


@pytest.mark.parametrize("text", ["a(b", "a)b", "a{x='1}", "a b"])
def test_a_broken_pipeline_is_refused(text):
    with pytest.raises(ReadError):
        pipeline.parse(text)


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("mlir-opt --cse {} --canonicalize=top-down -o out.mlir", "mlir-opt {} -o out.mlir"),
        ("mlir-opt {} --pass-pipeline 'builtin.module(cse)'", "mlir-opt {}"),
        ("tool --level 3 --input={} --output-dir=x --dry-run", "tool --input={} --output-dir=x --dry-run"),
        ("python -u run.py --fast {}", "python -u run.py {}"),
        ("python -c 'print(1)' {}", "python -c 'print(1)' {}"),
        ("timeout -k 1 5 /opt/bin/mlir-opt --cse {}", "timeout -k 1 5 /opt/bin/mlir-opt {}"),
        ("docker run --rm image {}", "docker run --rm image {}"),
        ("iree-compile --flag - -o -", "iree-compile - -o -"),
    ],
)
def test_what_says_what_runs_and_where_it_writes_always_stays(line, left):
    assert without(line) == shlex.split(left)


def test_options_go_one_by_one_from_a_pass_that_is_a_flag():
    assert without("mlir-opt {} '--tile=a=1 b={2, 3} c'", "a", "c")[2] == "--tile=b={2, 3}"


def test_only_the_changed_words_of_a_shell_line_change():
    tool = Tool(shell="""X=1 mlir-opt "$FLAGS" {} --cse '-p=builtin.module(a,b)' --sccp 2>&1 | grep -v "a b" """)
    (words,) = stages.of(tool)
    smaller = without(shlex.join(words), "cse", "a", "sccp")
    assert (
        stages.replaced(tool, [smaller]).shell
        == """X=1 mlir-opt "$FLAGS" {} '-p=builtin.module(b)' 2>&1 | grep -v "a b" """
    )


def test_a_pass_that_fails_after_its_own_pipeline_has_run_is_the_one_blamed():
    def dump(when, name):
        return (
            f"// -----// IR Dump {when} P ({name}) ('builtin.module' operation) //----- //\nmodule @{name} {{\n}}\n\n"
        )

    log = (dump("Before", "inline") + dump("Before", "cse") + dump("After", "cse") + "a.mlir:1:1: error: no\n").encode()
    assert [(each.name, each.ir) for each in dumps.running_at(log, len(log))] == [
        ("inline", b"module @inline {\n}\n\n")
    ]
