"""`fix` for a `--transform` that has `{exclude}`: runs the search of `precision`, and records what it finds."""

from oracles import placeholders
from oracles.spec import Tool
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.onnx.workspace import OnnxWorkspace
from reducer.errors import ToolPasses
from reducer.fix.precision import ExclusionSearch, ExclusionTrial
from reducer.fix.record import FixRecord
from reducer.wording import counted
from strategies.onnx import storage


def is_asked_for(tool: Tool) -> bool:
    return placeholders.holds(placeholders.EXCLUDE, tool.transform)


def find_nodes(record: FixRecord, workspace: OnnxWorkspace, judge: ModelJudge, cosine: float | None) -> None:
    """Writes the transformed model, if its results match. Raises `ToolPasses` if they do with no node excluded."""

    def on_trial(trial: ExclusionTrial, best: ExclusionTrial) -> None:
        record.note(f"With {counted(len(trial.exclude), 'node')} excluded: {trial.figure}")
        if trial.exclude:
            record.save(exclude=best.exclude, figure=best.figure)
        elif not trial.holds:
            record.save(exclude=[], figure=trial.figure, failure=f"with no node excluded: {trial.figure}")

    search = ExclusionSearch(workspace, judge, cosine, on_trial)
    best = search.run()
    record.was_cut_short = search.was_cut_short
    if best.holds and not best.exclude:
        raise ToolPasses
    if not (best.holds and best.file):
        return
    task = record.task
    holds, figure = search.on_fresh_inputs(best)
    own = "your inputs" if task.inputs else "random inputs"
    on_fresh = "they do too" if holds else "they do NOT"
    record.save(checked=f"the results match on {own}. On fresh random inputs {on_fresh}: {figure}")
    # Random data may lie far from what a quantiser was calibrated on. So if the user gave inputs, it only warns.
    if holds or task.inputs:
        model = storage.load(best.file, best.file.with_name("weights.kept"))
        with task.output.owned.replacing(task.output.out) as partial:
            storage.write(model, partial, external=bool(model.external_files))
        record.save(output=str(task.output.out))
