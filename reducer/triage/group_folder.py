"""What is ours in the folder of one group: its repro, the files beside that, and its bundle."""

import shutil
from pathlib import Path

from reducer.attach import destination
from reducer.errors import InputError
from reducer.owned import FileState, OwnedFiles
from reducer.search.output import Output
from reducer.triage import layout


def repro_output(model: Path, out: Path, inputs: Path | None) -> Output:
    """The user named the triage's folder and not this repro, so one that they have edited stays."""
    out.parent.mkdir(parents=True, exist_ok=True)
    return Output(model, out, None, inputs, is_side_file=True)


def take_in(made: Path, output: Output) -> None:
    """Copies a group's folder that was filled on another machine to the place of `output`."""
    bundle = output.out.with_name(layout.BUNDLE)
    output.require_free(is_resumed=False, locates=True)
    if (made / layout.BUNDLE).is_dir():
        destination.write(made / layout.BUNDLE, bundle)
    for path in sorted(made.glob(f"{output.out.stem}.*")):
        with output.owned.replacing(output.out.with_name(path.name)) as partial:
            shutil.copy(path, partial)


def holds_only_ours(repro: Path) -> bool:
    """Whether all in the repro's folder is as we wrote it."""
    owned, bundle = OwnedFiles(repro), repro.with_name(layout.BUNDLE)
    try:
        destination.require_free(bundle)
    except InputError:
        return False
    rest = set(repro.parent.iterdir()) - {owned.ledger, bundle, destination.zip_of(bundle)}
    return all(owned.state(path) is FileState.OURS for path in rest)
