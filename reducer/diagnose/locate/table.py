"""The table of locators: the steps that say where in a tool a reduced bug arises.

A locator is a module of this package with a function `find(reduction, work)`. That gets a `FinishedReduction` and an
empty folder, and yields `LocatedFields` as soon as a run has shown them. It raises `CannotLocate` to say why it can't
go on. The locators run side by side, and a module is imported only if its row applies.
"""

from collections.abc import Callable
from dataclasses import dataclass

from oracles import chain
from oracles.formats import table as formats
from oracles.oracle import Oracle
from oracles.tools import lookup as tools
from reducer.diagnose import stages


@dataclass(frozen=True)
class Locator:
    """A row of the table."""

    label: str  # The summary and the report give the reason why the locator found nothing under this label.
    module: str
    suits: Callable[[Oracle], bool]
    # A locator that was written for certain tools runs only if the tool's row lists it in `locating_steps`.
    is_tool_specific: bool = False

    def applies(self, oracle: Oracle) -> bool:
        if self.is_tool_specific and self.module not in oracle.runner.locating_steps:
            return False
        return self.suits(oracle)


def _compares_results(oracle: Oracle) -> bool:
    return oracle.kind.compares


def _is_shell_chain(oracle: Oracle) -> bool:
    """Whether the tool is a pipe or an `&&` chain in which one command can be seen to fail."""
    if oracle.kind.has_reference or oracle.tool.transform is not None:
        return False
    return len(chain.links(oracle.tool.shell or "")) > 1


def _starts_from_source_program(oracle: Oracle) -> bool:
    """Whether a framework defines what the file computes, and the tool under test is not that framework itself."""
    reference = tools.row(formats.of(oracle.format).reference)
    return reference.is_truth and not oracle.runner.is_truth


def _fails_on_source_program(oracle: Oracle) -> bool:
    """A tool's earlier steps are not meant to be fast, so a slowdown can't be looked for after them."""
    return _starts_from_source_program(oracle) and not oracle.kind.measures


def _has_optimisers(oracle: Oracle) -> bool:
    return oracle.runner.optimisers() is not None


def _needs_third_opinion(oracle: Oracle) -> bool:
    reference_is_truth = bool(oracle.reference_runner and oracle.reference_runner.is_truth)
    return oracle.kind.compares and oracle.runner.needs_inputs and not reference_is_truth


def _compares_after_passes(oracle: Oracle) -> bool:
    return oracle.kind.compares and stages.has_opt_tool(oracle.tool)


def _may_be_rounding(oracle: Oracle) -> bool:
    """A tool that rewrites a whole model, such as a quantiser, may narrow its types on purpose."""
    is_converter = oracle.tool.transform is not None and not _compares_after_passes(oracle)
    return oracle.kind.compares and oracle.runner.gives_arrays and not is_converter


FAILING_STAGE = Locator("Stage", "failing_stage", _is_shell_chain)
LOCATORS = (
    Locator("Fault", "pytorch_step", _fails_on_source_program, is_tool_specific=True),
    Locator("Fault", "iree.torch_stage", _fails_on_source_program, is_tool_specific=True),
    Locator("Part", "inductor_part", _starts_from_source_program, is_tool_specific=True),
    FAILING_STAGE,
    Locator("Profile", "profiles", lambda oracle: oracle.kind.measures and oracle.bug.metric is None),
    Locator("Pass", "mlir.first_bad_pass", _compares_after_passes),
    Locator("Guilty", "onnx_optimiser", _has_optimisers),
    Locator("Dispatch", "iree.dispatch", _compares_results, is_tool_specific=True),
    Locator("Others", "third_opinion", _needs_third_opinion),
    Locator("Float64", "precision", _may_be_rounding),
    Locator("Switch", "iree.flags", lambda oracle: oracle.kind.has_reference, is_tool_specific=True),
)
