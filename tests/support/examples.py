"""What the before-and-after examples of all strategy tables share."""

import pytest

from strategies.search import Plan


def for_each(table):
    """Runs a test for each row, so that a row without an example fails."""
    return pytest.mark.parametrize("strategy", table, ids=lambda strategy: strategy.name)


def offered(strategy, program, context):
    """The candidates that the search would try, if none of them showed the bug."""
    chunks = Plan.of(strategy.search, strategy.sites(program, context)).misses()
    return [candidate for chunk in chunks if (candidate := strategy.apply(program, chunk, context)) is not None]
