"""Laws that hold for every MLIR strategy, and for the reader and the printer."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from strategies.base import ReadError, Search
from strategies.mlir import printer, reader, symbols
from strategies.mlir.context import Context
from strategies.mlir.table import STRATEGIES
from tests.support.mlir_programs import programs
from tests.support.tools import generic, opt


def assert_well_formed(module):
    """Reading it back finds every dangling value and block."""
    text = printer.show(module).text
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
    flags = ["--mlir-print-debuginfo"] * with_locations
    printed = generic(text, *flags)
    assert generic(printer.show(reader.parse(printed.encode())).text, *flags) == generic(printed, *flags)


@pytest.mark.parametrize("closed", [False, True])
@settings(max_examples=20)
@given(programs(), st.integers(0, 1 << 16))
def test_edits_are_valid(closed, text, seed):
    rng, module, texts = random.Random(seed), reader.parse(generic(text).encode()), {}
    for _ in range(2):  # the second round starts from a candidate
        blamed = (rng.choice(list(module.index.ops)),)
        context = Context(blamed, "forward" if closed else None, closed)
        found = list(candidates(module, context, rng))
        for name, candidate in found:
            assert_well_formed(candidate)
            after = printer.show(candidate)
            if name not in ("properties", "operands"):  # these two guess, and leave the verdict to the opt tool
                texts[after.text] = name
        sound = [candidate for name, candidate in found if name not in ("properties", "operands") and candidate.ops]
        module = rng.choice(sound or [module])
    if opt("// -----\n".join(texts), "--split-input-file").returncode:
        for candidate, name in texts.items():
            assert not (said := opt(candidate).stderr), f"{name}: {said}"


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
