"""Writes `repro.sh`, with what it needs beside the repro: the tools' scripts, the pin, and our own checks."""

import json
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from oracles import standalone
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.standalone.failure import Failure
from oracles.tools.base import Placement, Replay
from reducer.attach.portable import FOLDER, Portable
from reducer.attach.privacy import Privacy

INPUTS = "inputs.npz"
_CHECK = "check"
_SCRIPT = """#!/usr/bin/env bash
# Replays the bug, on the repro beside it or on the file that is named as the argument. Tools come from PATH.
# Exits 0 if the same bug shows, 1 if the run is free of it, and 2 if it fails in another way.
[ -n "${{BASH_VERSION-}}" ] || exec bash "$0" "$@"
set -o pipefail
here=$(dirname -- "$0") file={file} pin={pin}
python=${{PYTHON:-$(command -v python || command -v python3)}}
work=$(mktemp -d) || exit 2
trap 'rm -rf -- "$work"' EXIT
for name in {needs}; do cp -R -- "$here/$name" "$work/" || exit 2; done
[ $# = 0 ] || cp -- "$1" "$work/$file" || exit 2
cd -- "$work" && mkdir out || exit 2
[ ! -d files ] || chmod -R u+x files  # a zip may lose the mode

check() {{ "$python" -m check "$@"; }}
{functions}
for ((try = 0; try < {tries}; try++)); do
  judge
  verdict=$?
  [ $verdict -gt 2 ] && verdict=2
  [ $verdict = 0 ] && break
  [ $verdict = 1 ] && passed=yes
done
[ $verdict != 0 ] && [ -n "${{passed-}}" ] && verdict=1
cat log
verdicts=("the bug shows" "the bug does not show" "the run fails in another way")
echo "repro: ${{verdicts[verdict]}}" >&2
exit $verdict
"""


@dataclass(frozen=True)
class Recipe:
    """How a file in a bundle is run: by the tool under test and, where results are compared, by its reference."""

    file: str
    run: Replay
    reference: Replay | None = None

    @staticmethod
    def of(oracle: Oracle, file: str, has_inputs: bool, portable: Portable, stage: Path) -> "Recipe":
        at = Placement(file, INPUTS if has_inputs else None, "run.py", _name, portable.command, portable.shell)
        with chdir(stage):
            if not (oracle.trusted and oracle.kind.compares):
                return Recipe(file, oracle.runner.replay(at))
            trusted = oracle.trusted.replay(replace(at, script="reference.py", results="want.npz"))
            return Recipe(file, oracle.runner.replay(at), trusted)

    @property
    def shown(self) -> str:
        return f"{self.run.shown}\n# The reference:\n{self.reference.shown}" if self.reference else self.run.shown

    @property
    def template(self) -> tuple[str, ...]:
        return () if self.reference else self.run.template

    @property
    def scripts(self) -> dict[str, str]:
        sides = {"run.py": self.run, "reference.py": self.reference}
        return {name: side.script for name, side in sides.items() if side and side.script}


def write(
    path: Path, recipe: Recipe, oracle: Oracle, failure: Failure, needs: Sequence[str], tries: int, privacy: Privacy
) -> None:
    """`needs` are the bundle's files that the recipe reads."""
    stage, pin = path.parent, f"{_CHECK}/{path.stem}.json"
    ignored = shutil.ignore_patterns("__pycache__", "worker.py")
    shutil.copytree(Path(standalone.__file__).parent, stage / _CHECK, ignore=ignored, dirs_exist_ok=True)
    cleaned = replace(
        failure,
        message=privacy.text(failure.wording),
        form=privacy.ir(failure.form),
        context=(),
        names=tuple(name for name in failure.names if privacy.text(name) == name),
    )
    patterns = [each.pattern for each in oracle.bug.patterns if privacy.text(each.pattern) == each.pattern]
    (stage / pin).write_text(json.dumps({"failure": asdict(cleaned), "patterns": patterns}, indent=1) + "\n")
    for name, text in recipe.scripts.items():
        (stage / name).write_text(text, "utf-8")
    judge, sides = kinds.of(failure).replay(oracle, failure), {"run": recipe.run, "reference": recipe.reference}
    functions = [f"\n{name}() (\n  {side.scripted}\n)\n" for name, side in sides.items() if side]
    # Indenting would change a text of several lines.
    functions.append(
        f"\njudge() {{\n{judge if chr(10) in (oracle.bug.emits or '') else textwrap.indent(judge, '  ')}\n}}\n"
    )
    needs = [*needs, *recipe.scripts, _CHECK, *([FOLDER] if (stage / FOLDER).exists() else [])]
    text = _SCRIPT.format(
        file=shlex.quote(recipe.file), pin=pin, needs=shlex.join(needs), functions="".join(functions), tries=tries
    )
    path.write_text(text, "utf-8", "surrogateescape")
    path.chmod(0o755)


def _name(program: Path) -> str:
    return "python" if program.name.startswith("python") else program.name
