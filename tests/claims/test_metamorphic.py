"""A seeded part of `benchmarks/metamorphic.py`, and a check that its auditor does catch false lines."""

import os
import random
from pathlib import Path

import pytest

from benchmarks import auditor, metamorphic
from tests.support.tools import chain, needs_mlir_22

pytestmark = [pytest.mark.slow, needs_mlir_22]
CASES = [case for case in metamorphic.cases() if case.tool.builtin not in ("iree", "torch-onnx")]  # the slow ones


@pytest.mark.parametrize("case", random.Random(1).sample(CASES, 2), ids=lambda case: case.pattern)
def test_how_a_bug_is_presented_does_not_matter(case):
    plain, wrong = metamorphic.ending(case)
    assert plain["ops"] and not wrong
    for name, way in random.Random(case.pattern).sample(list(metamorphic.ways_for(case).items()), 2):
        assert not metamorphic.faults(case, plain, way), name


def test_the_auditor_catches_false_lines():
    out = Path(chain(1, 0)).absolute()
    false = ["Reduced  1 op, 9 bytes -> 2 ops, 9 bytes", "Failure  other", "Where    math.sin in @f", "Run      true"]
    audit = auditor.Audit(out, ["math.erf"], "boom", out.parent, os.environ)
    assert list(audit.false_lines("\n".join(["", f"Repro    {out}", *false, "Minimal  echo boom; false"]))) == false
