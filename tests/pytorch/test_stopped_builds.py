"""Inductor takes any file in its cache for a finished build, and a search stops runs at any moment."""

import glob
import sys
from pathlib import Path

import pytest

from oracles.job import Job, Shortcuts
from oracles.oracle import Oracle
from oracles.process import End, Limits
from reducer import Bug, Tool

pytestmark = pytest.mark.slow
SCRIPT = "import sys, torch; torch.compile(torch.export.load(sys.argv[1]).module())(torch.ones(4, 6))"


class OnceALibraryAppears:
    """Cancels a run as the linker starts to write a kernel."""

    def __init__(self, cache):
        self.cache = cache
        self.before = self.libraries()

    def libraries(self):
        return set(glob.glob("*/*.main.so", root_dir=self.cache))

    def is_set(self):
        return bool(self.libraries() - self.before)


@pytest.mark.parametrize(
    ("name", "tool"),
    [("unbuilt-1", Tool(builtin="inductor")), ("unbuilt-2", Tool(command=(sys.executable, "-c", SCRIPT, "{}")))],
)
def test_a_run_that_is_stopped_while_it_links_does_not_fail_the_next(programs, name, tool):
    with Oracle.open(Bug(), tool, "PyTorch") as oracle:

        def run(file, folder, cancel=None):
            Path(folder).mkdir()
            job = Job(
                programs / f"{file}.pt2", None, Path(folder).absolute(), Limits(cancel=cancel), Shortcuts(forked=True)
            )
            return oracle.run(job).run

        # After this, the only library to appear is the program's own.
        assert run("roll", "first").ok
        cache = Path(oracle.env.variables()["TORCHINDUCTOR_CACHE_DIR"])
        assert run(name, "stopped", OnceALibraryAppears(cache)).end is End.CANCELLED
        again = run(name, "again")
        assert again.ok, again.stderr
