"""The steps that say where a bug arises. They run side by side, and each is imported only where it applies."""

from collections.abc import Callable
from dataclasses import dataclass

from oracles import chain
from oracles.formats import table as formats
from oracles.oracle import Oracle
from oracles.programs import is_opt
from oracles.tools import lookup as tools
from reducer.diagnose.locate import stages


@dataclass(frozen=True)
class Locator:
    """Its module's `find` gets a `FinishedReduction` and an empty folder, and yields each field once a run has shown
    it. It may end in `Unavailable`."""

    label: str  # under which the user is told why it gave nothing
    module: str
    applies: Callable[[Oracle], bool]


def _is_chain(oracle: Oracle) -> bool:
    return not oracle.kind.compares and oracle.tool.transform is None and len(chain.links(oracle.tool.shell or "")) > 1


def _has_steps(oracle: Oracle) -> bool:
    """A built-in tool that starts from the program which the reference defines."""
    is_from_source = tools.row(formats.of(oracle.format).reference).is_truth
    return is_from_source and bool(oracle.tool.under_test.builtin) and not oracle.runner.is_truth


def _needs_opinions(oracle: Oracle) -> bool:
    return oracle.kind.compares and oracle.runner.needs_inputs and not (oracle.trusted and oracle.trusted.is_truth)


def _compares_after_passes(oracle: Oracle) -> bool:
    return oracle.kind.compares and any(is_opt(word) for words in stages.of(oracle.tool) for word in words)


def _compares_iree(oracle: Oracle) -> bool:
    return oracle.kind.compares and oracle.runner.title == "IREE"


def _may_be_rounding(oracle: Oracle) -> bool:
    """A tool that rewrites a whole model, such as a quantiser, may narrow its types on purpose."""
    is_converter = oracle.tool.transform is not None and not _compares_after_passes(oracle)
    return oracle.kind.compares and oracle.runner.gives_arrays and not is_converter


LOCATORS = (
    Locator("Fault", "failing_step", _has_steps),
    Locator("Stage", "failing_stage", _is_chain),
    Locator("Pass", "first_bad_pass", _compares_after_passes),
    Locator("Guilty", "guilty_optimiser", lambda oracle: oracle.runner.optimisers() is not None),
    Locator("Dispatch", "bad_dispatch", _compares_iree),
    Locator("Others", "third_opinion", _needs_opinions),
    Locator("Float64", "precision", _may_be_rounding),
    Locator("Switch", "switches", _compares_iree),
)
