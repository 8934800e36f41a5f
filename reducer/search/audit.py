"""A look at the finished repro for faults that its runs can't show."""

from oracles.kinds import table as kinds
from reducer.errors import CannotTell
from reducer.search.journal import Best
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced


def require_ops(start: Reproduced, best: Best, output: Output) -> None:
    """A command's results that differ without any op say nothing of the file."""
    kind, oracle = kinds.of(best.failure), start.trials.oracle
    is_own = oracle.bug.reference or not oracle.tool.under_test.builtin
    if start.source.user_file.ops and not best.candidate.ops and (kind.compares or kind.varies) and is_own:
        output.remove()
        raise CannotTell(
            f"The input's ops are not the cause: with none of them, the tool still {kind.verb}.\n"
            f"  {best.failure.summary}\nLook at the command and the reference, and for a time or a path in the output."
        )


def doubt(start: Reproduced, best: Best, output: Output) -> str:
    """Why the repro, which does fail, may not be called verified."""
    if complaint := start.source.user_file.validity.new_complaint(output.out):
        return f"it is not valid, though the original is ({complaint[:200]})"
    return ""
