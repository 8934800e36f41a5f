"""Tells whether an exported PyTorch program is itself broken, so that a compiler's failure on it is no bug."""

from oracles.standalone import diagnostics
from oracles.standalone.failure import Failure
from oracles.standalone.torch_jobs import CANNOT_LOAD
from reducer.formats.pytorch import HOW_TO_EXPORT
from reducer.formats.pytorch.file import TorchFile
from reducer.formats.validity import Validity


class TorchValidity(Validity):
    """A program counts as valid if eager PyTorch loads and runs it."""

    def __init__(self, file: TorchFile) -> None:
        self._file = file

    def fault(self) -> str:
        file = self._file
        run = file.evaluator.run_file(file.path)
        only_lacks_users_code = CANNOT_LOAD in run.stderr and file.tools_lack
        if run.ok or only_lacks_users_code:
            return ""
        message = next((each.text for each in diagnostics.messages(run.stderr)), run.end.value)[:300]
        if CANNOT_LOAD not in message:
            return f"{file.name} fails in eager PyTorch too, so the fault is the model's or its inputs': {message}."
        versions = f"It is from torch {file.torch_version}, and this is {file.evaluator.version}"
        if file.loadable != file.name:
            versions += ". We gave it a clean copy, and --trust gives it the file itself"
        return f"{file.name}: {message}. {versions}. Export it with the torch that you test:{HOW_TO_EXPORT}\n"

    def is_rejected(self, failure: Failure, or_by_verifier: bool) -> bool:
        file = self._file
        if file.oracle.runner.is_truth:
            # The tool under test is eager PyTorch, so its failure is the very thing to reduce.
            return False
        # Tracing the program is what finds out whether it runs eagerly.
        if file.traced and file.evaluator.runs_eagerly:
            return False
        return bool(self.fault())
