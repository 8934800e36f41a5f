"""PyTorch's row in the table of formats."""

import re
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.standalone import zips
from reducer import files
from reducer.formats.pytorch import HOW_TO_EXPORT
from reducer.formats.row import Bundled, FileFormat, Scrubber
from reducer.formats.source import Opening, Source

_ZIP = b"PK\x03\x04"
_OLD_PICKLE = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"  # how a file from torch.save starts, up to torch 1.5
# Files that users mistake for an exported program, each by a member that only its archive has.
_KNOWN_MEMBERS = {
    "serialized_exported_program.json": "a program that torch 2.7 or earlier exported",
    "constants.pkl": "a TorchScript file",
    "data.pkl": "what torch.save writes, such as a state dict, and has no graph",
}


class PyTorchFiles(FileFormat):
    """A `.pt2`, with its weights and example inputs."""

    name = "PyTorch"
    reader = "eager"
    strategy_table = "strategies.pytorch.table"
    suffixes = (".pt2",)
    has_script = True
    can_run_code = True
    can_be_rewritten = True

    def open(self, file: Path, opening: Opening) -> Source:
        from reducer.formats.pytorch.source import open_source

        return open_source(file, opening)

    def takes_packed(self, file: Path, head: bytes) -> bool:
        is_named = file.suffix.lower() in self.suffixes
        try:
            with zipfile.ZipFile(file if head.startswith(_ZIP) else "") as archive:
                members = {name.partition("/")[2] or name for name in archive.namelist()}
        except (OSError, *zips.DAMAGE):
            if is_named and head.startswith(_ZIP):
                raise InputError(f"{file} is a damaged zip. Was it copied to its end?") from None
            members = {"data.pkl"} if head.startswith(_OLD_PICKLE) else set()
        what = next((said for name, said in _KNOWN_MEMBERS.items() if name in members), "")
        if "archive_format" in members:
            if not is_named:
                raise InputError(f"{file} is an exported PyTorch program. Tools go by the name, so end it in .pt2.")
            what = "" if "models/model.json" in members else "a package with no exported program, such as AOTInductor's"
        if what:
            raise InputError(f"{file} is {what}. Export the model with the torch that you test:{HOW_TO_EXPORT}")
        return "archive_format" in members

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        """Whoever gets the bundle will load it, so it holds the clean copy that we ran, and not the file itself."""
        with files.work_folder() as work:
            repro = shutil.copyfile(self.safe_copy(file, oracle, work), stage / "repro.pt2")
        return Bundled((repro.name,))

    def safe_copy(self, file: Path, oracle: Oracle, work: Path) -> Path:
        from reducer.formats.pytorch import safety

        if oracle.tool.trust_run_line:
            return file
        with safety.opened(file, work) as archive:
            return safety.clean_copy(archive, oracle, work)

    def suffix_for(self, head: bytes) -> str:
        return ".pt2" if re.match(rb"(?s)PK\x03\x04.{26}[^/]*/(?:data/|models/|archive_)", head) else ""

    def as_ir(self, file: Path) -> str:
        from reducer.formats.pytorch import safety
        from strategies.pytorch.archive import GRAPH

        with files.work_folder() as work, safety.opened(file, work) as archive:
            graph = archive.read(GRAPH)
        return "\n".join(f'"torch.{op.decode()}"()' for op in re.findall(rb'"target": "torch\.ops\.(\w+\.\w+)', graph))

    def op_as_written(self, op: str) -> str:
        return op.removeprefix("aten.")

    def program_in_script(self, script: str) -> str:
        from reducer.formats.pytorch.script import program_in

        return program_in(script)

    def write_trivial(self, out: Path, like: Path | None = None) -> None:
        raise InputError("only torch writes an exported program")
