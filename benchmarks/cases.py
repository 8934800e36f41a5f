"""A case: a folder with a `case.json` that holds `input`, `arguments` and `max_ops`, as those in `samples/` do."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    arguments: list[str]
    max_ops: int
    tools: Path  # the folder of its compiler
    core_ops: int | None = None  # of a repro that was written for the bug

    @property
    def env(self) -> dict[str, str]:
        return {**os.environ, "PATH": f"{self.tools}{os.pathsep}{os.environ['PATH']}"}

    @property
    def is_onnx(self) -> bool:
        return self.file.suffix == ".onnx"


def load(folder: Path, tools_command: str | None) -> Case:
    spec, tools = json.loads((folder / "case.json").read_text()), Path(sys.executable).parent
    if tools_command:
        line = tools_command.replace("{}", shlex.quote(str(folder)))
        tools = Path(subprocess.check_output(line, shell=True, text=True).splitlines()[-1])
    where, arguments = spec["input"], spec["arguments"]
    if isinstance(where, str):
        file = folder / where
    elif "package_file" in where:
        file = next(tools.parent.glob(f"lib/*/site-packages/{where['package_file']}"))
    else:
        from huggingface_hub import hf_hub_download

        file = Path(hf_hub_download(where["hf_repo"], where["file"]))
    python = ["--python", str(tools / "python")] if "--with" in arguments else []
    return Case(folder.name, file.absolute(), [*python, *arguments], spec["max_ops"], tools, spec.get("core_ops"))
