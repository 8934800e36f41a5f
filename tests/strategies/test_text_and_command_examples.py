"""What each strategy for text and for commands does: before, and one candidate after."""

import shlex

from reducer.diagnose import stages
from strategies import text
from strategies.command import table
from tests.support.examples import for_each, offered

TEXT = {
    "sections": ("first\n// -----\nsecond\n", "second\n"),
    "comments": ('// a note\nop "//kept" // another\n\n', 'op "//kept"\n'),
    "braces": ("first {\n  inner\n}\nsecond\n", "second\n"),
    "lines": ("outer {\n  first\n  second\n}\n", "outer {\n  second\n}\n"),
    "unwrap": ("outer {\n  inner\n}\n", "  inner\n"),
}
FAILING_PASS = "cse"
COMMANDS = {
    "alone": ("mlir-opt {} --inline --cse --sccp", "mlir-opt {} --cse"),
    "later": ("mlir-opt {} --inline --cse --sccp", "mlir-opt {} --inline --cse"),
    "passes": ("mlir-opt {} -p 'builtin.module(func.func(sccp),cse)'", "mlir-opt {} '-p=builtin.module(cse)'"),
    "options": ("mlir-opt {} '--canonicalize=top-down=0 max-iterations=2'", "mlir-opt {} --canonicalize=top-down=0"),
}


@for_each(text.STRATEGIES)
def test_text_example(strategy):
    before, after = TEXT[strategy.name]
    assert after in map(str, offered(strategy, text.Text.of(before), None))


@for_each(table.STRATEGIES)
def test_command_example(strategy):
    before, after = map(shlex.split, COMMANDS[strategy.name])
    assert [after] in [found.words for found in offered(strategy, stages.parsed([before]), FAILING_PASS)]
