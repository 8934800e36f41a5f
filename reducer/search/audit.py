"""Looks at a finished repro for faults that its runs can't show."""

from oracles.kinds import table as kinds
from reducer.errors import CannotTell
from reducer.search.journal import Best
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced


def require_ops(start: Reproduced, best: Best, output: Output) -> None:
    """Refuses an empty repro under the user's own command. Its output then differs for a reason outside the file."""
    kind = kinds.of(best.failure)
    oracle = start.trials.oracle
    has_lost_all_ops = start.source.user_file.ops > 0 and best.candidate.ops == 0
    is_about_output = kind.compares or kind.varies
    is_users_command = bool(oracle.bug.reference) or not oracle.tool.under_test.builtin
    if has_lost_all_ops and is_about_output and is_users_command:
        output.remove()
        raise CannotTell(
            f"The input's ops are not the cause: with none of them, the tool still {kind.verb}.\n"
            f"  {best.failure.summary}\n"
            "Check the command and the reference, and whether their output includes a time or a path."
        )


def doubt(start: Reproduced, best: Best, output: Output) -> str:
    """Why the repro may have another bug than the original although it fails alike, or an empty string."""
    complaint = start.source.user_file.validity.new_complaint(output.out)
    return f"the repro is not valid, though the original is ({complaint[:200]})" if complaint else ""
