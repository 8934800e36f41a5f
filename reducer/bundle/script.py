"""Writes a bundle's `repro.sh`, which runs the tool on the repro and tells whether the same bug shows.

Beside it go the tools' Python scripts, and the folder `check/`: a copy of our code that compares failures, and the
failure to expect. So a maintainer can run it without installing ir-reducer.
"""

import json
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from oracles import references, standalone
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.standalone.failure import Failure
from oracles.tools.base import Placement, Replay
from reducer.bundle.portable import FOLDER, Portable
from reducer.bundle.privacy import Redactor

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
# These are for a reference that is the same tool in another environment.
_ENTER_REFERENCE = 'PATH=$REFERENCE:$PATH\n  [ ! -x "$REFERENCE/python" ] || python=$REFERENCE/python\n  '
_FIND_REFERENCE = """
# REFERENCE is the full path of the folder with the reference's programs, such as the bin of its virtual environment.
if [ -z "${{REFERENCE-}}" ]; then
{otherwise}
fi
export REFERENCE
"""
_INSTALL_REFERENCE = """  REFERENCE=$(mktemp -d)/bin && trap 'rm -rf -- "$work" "${{REFERENCE%/bin}}"' EXIT
  "$python" -m venv "${{REFERENCE%/bin}}" && "$REFERENCE/pip" install -q {requirements} >&2 || exit 2"""
_ASK_FOR_REFERENCE = """  echo "repro: set REFERENCE to the folder with the programs of the version to compare with" >&2
  exit 2"""


@dataclass(frozen=True)
class Recipe:
    """How a file in a bundle is run: by the tool under test and, where the bug has one, by its reference."""

    file: str
    run: Replay
    reference: Replay | None = None
    is_reference_elsewhere: bool = False

    @staticmethod
    def of(oracle: Oracle, file: str, portable: Portable, stage: Path, *, has_inputs: bool) -> "Recipe":
        at = Placement(file, INPUTS if has_inputs else None, "run.py", _name_on_path, portable.command, portable.shell)
        with chdir(stage):
            if not (oracle.reference_runner and oracle.kind.has_reference):
                return Recipe(file, oracle.runner.replay(at))
            trusted = oracle.reference_runner.replay(replace(at, script="reference.py", results="want.npz"))
            return Recipe(file, oracle.runner.replay(at), trusted, oracle.bug.against is not None)

    @property
    def shown(self) -> str:
        """Shell lines for a person to paste."""
        if self.reference is None:
            return self.run.shown
        where = ", in the environment of its own version" if self.is_reference_elsewhere else ""
        return f"{self.run.shown}\n# The reference{where}:\n{self.reference.shown}"

    @property
    def template(self) -> tuple[str, ...]:
        """The same as one argument list with `{}` for the file, or nothing if it takes more than one command."""
        return () if self.reference else self.run.template

    @property
    def scripts(self) -> dict[str, str]:
        """The Python files that those lines run, by name."""
        sides = {"run.py": self.run, "reference.py": self.reference}
        return {name: side.script for name, side in sides.items() if side and side.script}


def write(
    path: Path, recipe: Recipe, oracle: Oracle, failure: Failure, needs: Sequence[str], tries: int, redactor: Redactor
) -> None:
    """Writes a script to `path`, in a bundle. It reads the bundle's files `needs`, and runs up to `tries` times."""
    stage = path.parent
    ignored = shutil.ignore_patterns("__pycache__", "worker.py")
    shutil.copytree(Path(standalone.__file__).parent, stage / _CHECK, ignore=ignored, dirs_exist_ok=True)
    expected_file = f"{_CHECK}/{path.stem}.json"
    (stage / expected_file).write_text(_expected_failure(oracle, failure, redactor))
    for name, text in recipe.scripts.items():
        (stage / name).write_text(text, "utf-8")

    needed = [*needs, *recipe.scripts, _CHECK]
    if (stage / FOLDER).exists():
        needed.append(FOLDER)
    text = _SCRIPT.format(
        file=shlex.quote(recipe.file),
        pin=expected_file,
        needs=shlex.join(needed),
        functions=_shell_functions(recipe, oracle, failure),
        tries=tries,
    )
    path.write_text(text, "utf-8", "surrogateescape")
    path.chmod(0o755)


def _expected_failure(oracle: Oracle, failure: Failure, redactor: Redactor) -> str:
    """The JSON by which the script recognises the bug, without anything private."""
    cleaned = replace(
        failure,
        message=redactor.text(failure.wording),
        form=redactor.ir(failure.form),
        template=redactor.text(failure.template),
        context=(),
        names=tuple(name for name in failure.names if redactor.text(name) == name),
    )
    patterns = [each.pattern for each in oracle.bug.patterns if redactor.text(each.pattern) == each.pattern]
    return json.dumps({"failure": asdict(cleaned), "patterns": patterns}, indent=1) + "\n"


def _shell_functions(recipe: Recipe, oracle: Oracle, failure: Failure) -> str:
    """`run` and `reference` run the two tools. `judge` calls them, and succeeds if the bug shows."""
    functions = [f"\nrun() (\n  {recipe.run.scripted}\n)\n"]
    if recipe.reference:
        elsewhere = _ENTER_REFERENCE if oracle.bug.against is not None else ""
        functions.append(f"\nreference() (\n  {elsewhere}{recipe.reference.scripted}\n)\n")
        if elsewhere:
            functions.append(_finding_reference(oracle))
    judge = kinds.of(failure).replay(oracle, failure)
    # `judge` holds the text of --emits, which indenting would change if it has several lines.
    if "\n" not in (oracle.bug.emits or ""):
        judge = textwrap.indent(judge, "  ")
    functions.append(f"\njudge() {{\n{judge}\n}}\n")
    return "".join(functions)


def _finding_reference(oracle: Oracle) -> str:
    """Lines that set `REFERENCE` if the maintainer has not, or else say how to."""
    requirements = references.elsewhere(oracle.bug, oracle.tool, oracle.format).requirements
    otherwise = _INSTALL_REFERENCE.format(requirements=shlex.join(requirements)) if requirements else _ASK_FOR_REFERENCE
    return _FIND_REFERENCE.format(otherwise=otherwise)


def _name_on_path(program: Path) -> str:
    return "python" if program.name.startswith("python") else program.name
