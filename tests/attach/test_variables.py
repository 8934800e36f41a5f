"""A variable that the command sets may hold a secret, so it goes into a bundle only if the bug needs it."""

import pytest

from reducer import Bug, Tool, reduce_file
from tests.support.tools import IREE_OPT, chain, run, script

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "how",
    [
        {"shell": "TOKEN=hunter2 MODE=fast ./tool.sh {}"},
        {"command": ["env", "MODE=fast", "TOKEN=hunter2", "./tool.sh", "{}"]},
    ],
)
def test_only_a_variable_that_the_bug_needs_stays_and_is_named(work, how):
    script("tool.sh", '[ "$MODE" = fast ] && grep -q math.erf "$1" || exit 0\necho "error: no erf" >&2\nexit 1')
    tool = Tool(**how, opt_tool=IREE_OPT)
    out = reduce_file(chain(1, 0), Bug(texts=("no erf",)), tool, jobs=1, file_only=True).output
    said = run("reducer", "attach", out).stdout
    held = b"".join(path.read_bytes() for path in out.with_suffix(".repro").rglob("*") if path.is_file())
    assert b"MODE=fast" in held and b"hunter2" not in held
    assert "MODE" in said and "TOKEN" not in said
