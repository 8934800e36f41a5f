"""MLIR's row in the table of formats."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from oracles import opt as opt_tool
from oracles import opt_help
from oracles.environment import Environment
from oracles.opt import BYTECODE_MAGIC
from oracles.oracle import Oracle
from oracles.spec import Tool
from reducer.errors import Untrusted
from reducer.formats.mlir import dump_log, lit_test, vetting
from reducer.formats.pasted import Reading
from reducer.formats.row import Bundled, FileFormat, OwnCommand, Scrubber
from reducer.formats.source import Opening, Source

_STABLEHLO_WITHOUT_LOCATION = re.compile(r"stablehlo\S* in @\S*(?:, at line \d+)?$")


class MlirFiles(FileFormat):
    """MLIR files in any dialect and of any version, as text or bytecode."""

    name = "MLIR"
    reader = "iree"
    strategy_table = "strategies.mlir.table"
    suffixes = (".mlir", ".mlirbc")
    has_opt_tool = True
    older_form = "in generic form"

    def open(self, file: Path, opening: Opening) -> Source:
        from reducer.formats.mlir.source import open_source

        return open_source(file, opening)

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        target = stage / f"repro{'.mlir' if file.suffix.lower() in ('', *self.suffixes) else file.suffix}"
        if file.read_bytes().startswith(BYTECODE_MAGIC) and not _as_text(file, target, oracle, shows_bug):
            return Bundled((shutil.copyfile(file, stage / "repro.mlirbc").name,))
        text = copy_ir(target if target.exists() else file, target, scrub)
        return Bundled((target.name,), text, target.name, "mlir")

    def readings(self, file: Path, work: Path) -> Iterator[Reading]:
        return dump_log.readings_of_any(file, work)

    def commands(self, file: Path, env: Environment) -> Iterator[OwnCommand]:
        return lit_test.commands(file, env)

    def require_trust(self, file: Path, tool: Tool, commands: Sequence[Sequence[str]], env: Environment) -> None:
        def help_of_tool() -> opt_help.Help:
            opts = opt_tool.find(commands, env, tool.opt_tool) or opt_tool.at_hand(commands, env)
            return opt_help.of(opts[0].program) if opts else opt_help.Help()

        if tool.trust_run_line:
            return
        why = vetting.of_contents(file, commands, help_of_tool)
        if why:
            raise Untrusted(file, why)

    def suffix_for(self, head: bytes) -> str:
        return ".mlirbc" if head.startswith(BYTECODE_MAGIC) else ""

    def is_ready_for_tools(self, file: Path) -> bool:
        with file.open("rb") as opened:
            # MLIR's parser refuses a byte order mark, which we have to take off first.
            return opened.read(1).isascii()

    def as_ir(self, file: Path) -> str:
        return file.read_text("utf-8-sig", "replace")

    def advice_on_origins(self, origins: Sequence[str]) -> str:
        if origins and all(_STABLEHLO_WITHOUT_LOCATION.match(each) for each in origins):
            return "To see the line of Python, export with locations: jax.jit(f).lower(x).as_text(debug_info=True)"
        return ""

    def write_trivial(self, out: Path, like: Path | None = None) -> None:
        out.write_text("module {\n}\n")


def copy_ir(source: Path, target: Path, scrub: Scrubber) -> str:
    """Copies MLIR text without what is private, and returns the text of the copy."""
    text = scrub.ir(source.read_bytes().decode(errors="surrogateescape"))
    target.write_bytes(text.encode(errors="surrogateescape"))
    return text


def _as_text(file: Path, target: Path, oracle: Oracle, shows_bug: Callable[[Path], bool]) -> bool:
    """Bytecode can be neither read nor cleaned, so text takes its place if that shows the bug."""
    for opt in opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool):
        printed = opt.run(file.absolute(), target).ok
        opt.close()
        if printed and shows_bug(target):
            return True
    target.unlink(missing_ok=True)
    return False
