"""Ways to name, store and reach a model that must not change what `reduce` makes of it."""

import itertools
import os
import re
import shlex
import subprocess
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from benchmarks.auditor import SECRET


@dataclass
class Shown:
    """How a bug is put to `reduce`. Each way changes one."""

    file: Path  # from `cwd`
    cwd: Path
    tool: list[str]
    options: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    out: Path | None = None

    def moved(self, name: str) -> None:
        (target := self.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        self.file = (self.cwd / self.file).rename(target).relative_to(self.cwd)

    def edit(self, change: Callable[[str], str]) -> None:
        (self.cwd / self.file).write_text(change((self.cwd / self.file).read_text()))

    def printed(self, *flags: str) -> None:
        subprocess.run(["mlir-opt-22", self.file, *flags, "-o", "printed"], cwd=self.cwd, check=True)
        (self.cwd / "printed").rename(self.cwd / self.file)

    def wrapped(self, name: str, script: str) -> None:
        """The script has TOOL in place of the tool's shell line."""
        line = self.tool[1] if self.tool[0] == "--shell" else shlex.join(self.tool[1:]).replace("'{}'", "{}")
        (self.cwd / "tool.sh").write_text("set -o pipefail\n" + line.replace("{}", '"$1"') + "\n")
        (self.cwd / name).write_text(script)
        (self.cwd / name).chmod(0o755)
        self.tool, self.options = ["--", f"./{name}", "{}", "tool.sh"], ["--opt-tool", "mlir-opt-22"]


def _located(shown: Shown, form: str) -> None:
    numbers = itertools.count()
    shown.printed("--mlir-print-debuginfo", "--mlir-print-local-scope")
    shown.edit(lambda text: re.sub(r'loc\("[^"]*":\d+:\d+\)', lambda _: form.replace("N", str(next(numbers))), text))


def _changed(shown: Shown, change: Callable[[onnx.ModelProto], object], **how: object) -> None:
    model = onnx.load(shown.cwd / shown.file)
    change(model)
    onnx.save(model, str(shown.cwd / shown.file), **how)


def _name_nodes(model: onnx.ModelProto) -> None:
    for n, node in enumerate(model.graph.node):
        node.name = f'{SECRET}\'s "block" ({n}), é'


def _add_weight(model: onnx.ModelProto) -> None:
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(900, dtype="f"), f"{SECRET}_weight"))
    for node in model.graph.node:  # only raw data goes to a file
        for tensor in (each.t for each in node.attribute if each.HasField("t")):
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)))


def _external(shown: Shown, length: str = "", **how: object) -> None:
    _changed(shown, _add_weight, save_as_external_data=True, **{"size_threshold": 1024} | how)
    model = onnx.load(shown.cwd / shown.file, load_external_data=False)
    for entry in model.graph.initializer[-1].external_data if length else ():
        entry.value = length if entry.key == "length" else entry.value
    (shown.cwd / shown.file).write_bytes(model.SerializeToString())


def _as_text(shown: Shown) -> None:
    text = onnx.printer.to_text(onnx.load(shown.cwd / shown.file))
    shown.moved("model.onnxtxt")
    (shown.cwd / shown.file).write_text(text)


def _repacked(shown: Shown, change: Callable[[str], str] = str, compression: int = zipfile.ZIP_STORED) -> None:
    """`change` edits the graph of a `.pt2`."""
    with zipfile.ZipFile(shown.cwd / shown.file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(shown.cwd / shown.file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, change(content.decode()) if name.endswith("models/model.json") else content)


def _linked(shown: Shown) -> None:
    name = shown.file
    shown.moved("blobs/0123abcd")
    (shown.cwd / name).symlink_to(shown.file)
    shown.file = name


def _from_elsewhere(shown: Shown) -> None:
    (cwd := shown.cwd / "elsewhere").mkdir()
    shown.file, shown.cwd = Path("..", shown.file), cwd


def _odd_tmpdir(shown: Shown) -> None:
    (folder := shown.cwd / "tmp (é) dir").mkdir()
    shown.env["TMPDIR"] = str(folder)


def _odd_out(shown: Shown) -> None:
    (shown.cwd / "it's here").mkdir()
    shown.out = Path("it's here", f"a.b c{shown.file.suffix}")


_CHAINED = """#!/usr/bin/env python3
import subprocess, sys
try:
    subprocess.run(["bash", sys.argv[2], sys.argv[1]], check=True)
except subprocess.CalledProcessError as error:
    raise RuntimeError("the build failed") from error
"""
Way = Callable[[Shown], object]
ANY_FORMAT: dict[str, Way] = {
    "an odd folder": lambda shown: shown.moved(f"mes modèles (v2)/it's{shown.file.suffix}"),
    "a path from another folder": _from_elsewhere,
    "an upper-case suffix": lambda shown: shown.moved(f"MODEL{shown.file.suffix.upper()}"),
    "a link into a cache": _linked,
    "an odd TMPDIR": _odd_tmpdir,
    "two jobs": lambda shown: shown.options.extend(["-j", "2"]),
}
WAYS: dict[str, dict[str, Way]] = {
    ".mlir": ANY_FORMAT
    | {
        "named locations": lambda shown: _located(shown, f'loc("{SECRET}/layer_N")'),
        "fused locations": lambda shown: _located(
            shown, f'loc(fused["{SECRET}(N)", callsite("f" at "{SECRET}.py":N:1)])'
        ),
        "odd symbols": lambda shown: shown.edit(lambda text: re.sub(r"@(\w+)", f'@"{SECRET}\'s \\1"', text)),
        "a header": lambda shown: shown.wrapped(
            "build.sh",
            '#!/bin/sh\nsaid=$(bash "$2" "$1" 2>&1 >/dev/null) && exit\n'
            'status=$?; printf "ERROR: the build failed\\n%s\\n" "$said" >&2; exit $status',
        ),
        "a footer": lambda shown: shown.wrapped(
            "build.sh", '#!/bin/sh\nbash "$2" "$1" && exit\nstatus=$?; echo "ERROR: the build failed" >&2; exit $status'
        ),
        "a chained exception": lambda shown: shown.wrapped("build.py", _CHAINED),
    },
    ".onnx": ANY_FORMAT
    | {
        "odd names": lambda shown: _changed(shown, _name_nodes),
        "external data": lambda shown: _external(shown, location="weights.bin"),
        "a small file a tensor": lambda shown: _external(shown, all_tensors_to_one_file=False),
        "a length of 0": lambda shown: _external(shown, "0", all_tensors_to_one_file=False),
        "large metadata": lambda shown: _changed(shown, lambda m: m.metadata_props.add(key=SECRET, value="x" * 99_999)),
        "the text form": _as_text,
    },
    ".pt2": ANY_FORMAT
    | {
        "odd names": lambda shown: _repacked(
            shown, lambda graph: re.sub(r'"(?=(?:cummax|linear)(?:_\d+)?")', f'"{SECRET}_', graph)
        ),
        "odd places": lambda shown: _repacked(shown, lambda graph: graph.replace("bugs.py", f"{SECRET}'s (é), 2.py")),
        "a zip tool's repacking": lambda shown: _repacked(shown, compression=zipfile.ZIP_DEFLATED),
    },
}
# These were thought of only once all of the above passed, and so show how far the fixes carry.
LATER_WAYS: dict[str, Way] = {
    "an odd OUT": _odd_out,
    "a name that looks like a flag": lambda shown: shown.moved(f"sub/-o{shown.file.suffix}"),
    "a name that looks like a place": lambda shown: shown.moved(f"error: a:1:2{shown.file.suffix}"),
    "braces in the name": lambda shown: shown.moved(f"{{}} $HOME{shown.file.suffix}"),
    "an ASCII locale and colours": lambda shown: shown.env.update(LC_ALL="C", PYTHONUTF8="0", FORCE_COLOR="1"),
}
