"""Laws that hold for every MLIR strategy, and for the reader and the printer."""

import random
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from strategies.base import ReadError, Search
from strategies.mlir import lowered, printer, reader, simpler, symbols, weights
from strategies.mlir.context import Context
from strategies.mlir.table import STRATEGIES
from tests.support.mlir_programs import EVERY_FEATURE, RARE_FEATURES, canonicalize, programs, with_owners_data
from tests.support.tools import generic, opt

pytestmark = pytest.mark.slow

LOCATIONS = "--mlir-print-debuginfo"
CONTEXTS = [Context(), Context(entry="forward", closed=True), Context(entry="forward")]
WRAPPED = """func.func @forward(%x: f32) {
  "x.share"() ({ "x.nest"() ({ "x.use"(%x) : (f32) -> () "x.end"() : () -> () }) : () -> () }) : () -> ()
  %s = tensor.splat %x : tensor<4xf32>
  %t = math.sin %s : tensor<4xf32>
  cf.br ^next(%x : f32)
^next(%y: f32):
  return
}"""
BUFFER_AND_SINK = """func.func private @use(memref<4xf32>, f32)
func.func @forward(%c: i1, %x: f32) {
  cf.cond_br %c, ^a, ^b
^a:
  %a = memref.alloc() : memref<4xf32, 1>
  %b = memref.memory_space_cast %a : memref<4xf32, 1> to memref<4xf32>
  %y = math.erf %x : f32
  call @use(%b, %y) : (memref<4xf32>, f32) -> ()
  return
^b:
  return
}"""
# These leave the verdict to the opt tool.
GUESSING = ("properties", "operands", "ranks", "groups", "regions", "ends", "elementwise", "housing", "wrappers")
GUESSING += ("broadcasts",)


def assert_well_formed(text):
    """Reading it back finds every dangling value and block."""
    again = reader.parse(text.encode())
    assert printer.show(again).text == text
    table = symbols.symbols(again)
    assert {name for name, users in table.users.items() if users} <= table.definitions.keys()


def candidates(module, context, rng):
    for strategy in STRATEGIES:
        sites = list(strategy.sites(module, context))
        chunks = [[site] for site in rng.sample(sites, min(3, len(sites)))]
        if sites and strategy.search is not Search.EACH:
            chunks += [sites, [site for site in sites if rng.random() < 0.5] or sites]
        for chunk in chunks:
            if candidate := strategy.apply(module, chunk, context):
                yield strategy.name, candidate


@settings(max_examples=25)
@given(programs(), st.booleans())
def test_reading_and_printing_lose_nothing(text, with_locations):
    flags = [LOCATIONS] if with_locations else []
    printed = generic(text, *flags)
    assert generic(printer.show(reader.parse(printed.encode())).text, *flags) == generic(printed, *flags)


def test_every_strategy_yields_candidates_and_they_are_valid(monkeypatch):
    monkeypatch.setattr(weights, "WORTH_A_RUN", 0)
    fired = set()

    @settings(max_examples=12)
    @given(programs(), st.sampled_from(CONTEXTS), st.sampled_from([(), (), (LOCATIONS,)]), st.integers(0, 1 << 16))
    @example(EVERY_FEATURE, CONTEXTS[0], (LOCATIONS,), 0)
    @example(EVERY_FEATURE, CONTEXTS[2], (), 1)
    @example(RARE_FEATURES, CONTEXTS[0], (), 0)
    @example(BUFFER_AND_SINK, CONTEXTS[0], (), 0)
    @example(WRAPPED, CONTEXTS[0], ("--allow-unregistered-dialect",), 0)
    def check(text, base, flags, seed):
        rng, texts = random.Random(seed), {}
        module = reader.parse(generic(text, *flags).encode())
        for _ in range(2):  # the second round starts from a candidate
            context = replace(base, blamed=(rng.choice(list(module.index.ops)),), canonicalize=canonicalize)
            context = replace(context, lowered=canonicalize if text is RARE_FEATURES else base.lowered)
            context = replace(context, simple_ops=partial(simpler.simple_ops, module))
            monkeypatch.setattr(simpler, "_MOST_OPS", 999)
            monkeypatch.setattr(lowered, "_FEW", 99)
            if context.entry and not context.closed:
                module = with_owners_data(module, context.entry)
            before, sound = printer.show(module).text, []
            for name, candidate in candidates(module, context, rng):
                if (after := printer.show(candidate).text) not in texts:
                    assert_well_formed(after)
                if after != before or candidate.data != module.data:
                    fired.add(name)
                if name not in GUESSING and (name, text) != ("hoist", RARE_FEATURES):  # an op may need its parent
                    texts[after] = name
                    sound += [candidate] if candidate.ops else []
            module = rng.choice(sound or [module])
        if opt("// -----\n".join(texts), "--split-input-file", *flags).returncode:
            for candidate, name in texts.items():
                assert not (said := opt(candidate, *flags).stderr), f"{name}: {said}"

    check()
    assert fired == {strategy.name for strategy in STRATEGIES}


@settings(max_examples=15)
@given(programs(), st.integers(0, 1 << 16))
def test_damaged_text_is_read_or_refused(text, seed):
    rng, whole = random.Random(seed), generic(text).encode()
    for _ in range(40):
        at = rng.randrange(len(whole))
        damaged = (
            whole[:at]
            + rng.choice([b"", b"(", b"}", b'"', b"%1", b"^bb1", b"\xff"])
            + whole[at + rng.choice([1, 9, 99999]) :]
        )
        try:
            module = reader.parse(damaged)
        except ReadError:
            continue
        assert printer.show(module).text.count('"(') >= len(module.index.ops)
