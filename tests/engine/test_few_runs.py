"""What keeps the runs few: the list search, the parts that are not run, and the clean-up as one candidate."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracles.outcome import Outcome, Verdict
from oracles.standalone.failure import Failure
from reducer import Bug, Tool, reduce_file
from reducer.formats.text import TextFormat
from reducer.runs.scheduler import Scheduler
from reducer.search import shrinking
from reducer.search.engine import Engine
from reducer.terminal.progress import Progress
from strategies.base import Search, Strategy
from strategies.links import Links
from strategies.mlir import bypass, delete
from strategies.mlir.context import Context
from strategies.mlir.view import links_of
from strategies.search import Plan
from strategies.text import Text
from tests.support.mlir_programs import read
from tests.support.tools import MLIR_OPT, SAMPLES, chain, needs_mlir_22

FAILURE = Failure("test", "it is there")


def searched(count, needed, kind=Search.HALVES):
    """The sites that are left, and the tries that were new."""
    sites, tried = list(range(count)), set()
    plan = Plan.of(kind, sites)
    while chunk := set(plan.chunk):
        left = [site for site in sites if site not in chunk]
        tried.add(tuple(left))
        sites, plan = (sites, plan.after_miss()) if chunk & needed else (left, plan.after_gain(left))
    return set(sites), len(tried)


@given(
    st.integers(1, 400).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), max_size=12))),
    st.sampled_from([Search.CHUNKS, Search.HALVES, Search.GROWING, Search.EACH]),
)
@settings(max_examples=150)
def test_one_pass_leaves_just_the_needed_sites(case, kind):
    count, needed = case
    left, tries = searched(count, needed, kind)
    assert left == needed
    assert kind is Search.EACH or tries <= (len(needed) + 2) * (2 * math.log2(count) + 3)


@pytest.mark.parametrize("start", [0, 1000, 2047, 4090])
def test_sites_that_lie_together_cost_about_two_tries_each(start):
    assert searched(4096, set(range(start, start + 6)))[1] <= 12 + 7 + 2 * 6


def run(strategies, lines, shows_bug, jobs=1):
    format, runs = TextFormat(strategies=strategies), []

    def trial(_, candidate, cancel):
        runs.append(left := {line for _, line in candidate.program.lines})
        return Outcome(Verdict.SAME_BUG, FAILURE) if shows_bug(left) else Outcome(Verdict.NO_BUG)

    engine = Engine(format, format.candidate(Text.of("\n".join(lines))), FAILURE, trial, runs=Scheduler(jobs))
    engine.run()
    return "".join(line for _, line in engine.best.program.lines), runs


def dropping(letters, **traits):
    def apply(text, chosen, _):
        return Text(tuple(pair for pair in text.lines if pair[1] not in chosen))

    return Strategy(letters, "", lambda text, _: [line for _, line in text.lines if line in letters], apply, **traits)


@pytest.mark.parametrize("needed", ["z", "az", "cz", "hz", "adgz"])
def test_the_clean_up_is_one_run_unless_an_edit_of_it_fails(needed):
    left, runs = run([dropping(each, odds=0.95) for each in "abcdefgh"], "abcdefghz", lambda left: left >= set(needed))
    assert left == needed
    assert len(runs) <= 1 + 4 * (len(needed) - 1)


def test_a_part_of_a_program_that_passed_is_not_run():
    def lines(text):
        return Links(frozenset(text.lines), frozenset())

    strategies = [dropping("a", links=lines), dropping("ab", search=Search.WHOLE, links=lines)]
    assert run(strategies, "abz", lambda left: "a" in left) == ("abz", [{"b", "z"}])
    strategies[1] = replace(strategies[1], links=None)
    assert len(run(strategies, "abz", lambda left: "a" in left)[1]) == 2


def test_a_cut_is_a_part_of_a_program_and_a_bypass_is_not():
    module = read("""func.func @f(%x: f32) -> f32 {
        %a = math.sin %x : f32  %b = math.cos %a : f32  %y = math.erf %b : f32  return %y : f32 }""")
    first, middle, _ = delete.outer_ops(module, Context())
    assert links_of(delete.delete(module, [first], Context())).is_part_of(links_of(module))
    (site,) = (site for site in bypass.operands(module, Context()) if site[0] == middle)
    assert not links_of(bypass.apply(module, [site], Context())).is_part_of(links_of(module))


def test_the_result_does_not_depend_on_the_jobs():
    def has_a_pair(left):
        return any({a, b} <= left for a, b in ("aq", "fg", "cx"))

    letters = "abcdefghijklmnopqrstuvwxy"
    assert len({run([dropping(letters)], f"{letters}z", has_a_pair, jobs)[0] for jobs in (1, 2, 8)}) == 1


def test_the_user_is_told_when_the_repro_is_good_enough(monkeypatch):
    notes = []
    monkeypatch.setattr(shrinking, "_SECONDS_WORTH_INTERRUPTING", 0)
    monkeypatch.setattr(Progress, "note", lambda _, text: notes.append(text))
    reduce_file(chain(6, 2), lambda file: "math.erf" in file.read_text(), file_only=True)
    assert sum("good enough to file: it shows the bug in 1 op" in note for note in notes) == 1


@needs_mlir_22
@pytest.mark.slow
def test_ops_that_only_lead_up_to_the_crashing_pass_go(work):
    (file := work / "twice.mlir").write_text("""func.func @f(%x: f32) -> (tensor<2xf32>, tensor<2xf32>) {
  %empty = tensor.empty() : tensor<2xf32>
  %full = linalg.fill ins(%x : f32) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  return %full, %full : tensor<2xf32>, tensor<2xf32>
}""")
    passes = [
        "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
        "--buffer-results-to-out-params=hoist-static-allocs modify-public-functions",
    ]
    result = reduce_file(file, Bug(crash=True), Tool(command=(MLIR_OPT, "{}", *passes)), skip=["buffers"])
    assert (result.report["after"]["ops"], result.report["cause_checked"]) == (1, True)
    assert "memref.alloc" in result.output.read_text()


@needs_mlir_22
def test_the_pipeline_is_not_run_for_its_dumps_unless_it_crashes(work, monkeypatch):
    """A hang would never give them."""
    monkeypatch.setattr("reducer.formats.mlir.lowering.before_failing_pass", lambda *_: pytest.fail("it was run"))
    command = (MLIR_OPT, "{}", "--tosa-infer-shapes", "--tosa-to-tensor")
    result = reduce_file(
        SAMPLES / "two-passes/model.mlir", tool=Tool(command=command), output="out.mlir", file_only=True
    )
    assert result.report["after"]["ops"] > 1
