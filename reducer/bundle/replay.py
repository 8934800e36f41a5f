"""Runs one of a bundle's scripts as a maintainer would: elsewhere, with the tools on PATH and little else."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from oracles import process
from oracles.environment import Environment
from oracles.job import Job
from oracles.process import Run
from oracles.tools import projects

# A tool may need these to start at all. A bug that needs any other variable would not show elsewhere.
_KEPT = ("HOME", "LANG", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", *projects.VARIABLES)


def run(
    stage: Path, script: str, env: Environment, folders: Sequence[Path], python: Path, reference: Path | None, job: Job
) -> Run:
    """Runs `script` from a copy of the bundle in `stage`.

    `folders` hold the tools that the script names, and `reference` the programs that `--against` stands for.
    """
    variables = {name: os.environ[name] for name in _KEPT if name in os.environ}
    variables |= {"TMPDIR": str(job.work), **dict(env.fixed)}
    variables["PATH"] = os.pathsep.join([*map(str, folders), env.path])
    libraries = [str(folder) for folder in folders if any(folder.glob("*.so*"))]
    if libraries:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [*libraries, variables.get("LD_LIBRARY_PATH")]))
    variables["PYTHON"] = str(python)
    if reference:
        variables["REFERENCE"] = str(reference)
    # The space in this name shows up a script that does not quote its paths.
    copy = shutil.copytree(stage, job.work / "moved bundle")
    argv = [env.bash, copy / script]
    return process.run(argv, job.limits, cwd=job.outputs, env=variables, confinement=env.confinement(argv, job.work))
