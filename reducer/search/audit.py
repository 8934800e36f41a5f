"""Two last looks at a repro that does show the failure, but may be worthless: is it empty, and is it invalid?"""

from oracles.kinds import table as kinds
from reducer.errors import CannotTell
from reducer.search.journal import Best
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced


def discard_if_empty(start: Reproduced, best: Best, output: Output) -> None:
    """Deletes the repro and raises, if results still differ or vary with no op left.

    The user's command then prints something that does not come from the file, such as the time. A built-in tool never
    does.
    """
    kind = kinds.of(best.failure)
    oracle = start.trials.oracle
    has_lost_all_ops = start.source.user_file.ops > 0 and best.candidate.ops == 0
    is_about_output = kind.has_reference or kind.varies
    # `bug.reference` is the command that the user gave with `--reference`.
    is_users_command = bool(oracle.bug.reference) or not oracle.tool.under_test.builtin
    if has_lost_all_ops and is_about_output and is_users_command:
        output.remove()
        raise CannotTell(
            f"The input's ops are not the cause: with none of them, the tool still {kind.verb}.\n"
            f"  {best.failure.summary}\n"
            "Check the command and the reference, and whether their output includes a time or a path."
        )


def doubt(start: Reproduced, best: Best, output: Output) -> str:
    """Why the repro may have another bug than the original although its failure is the same, or an empty string."""
    complaint = start.source.user_file.validity.new_complaint(output.out)
    return f"the repro is not valid, though the original is ({complaint[:200]})" if complaint else ""
