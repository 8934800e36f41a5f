"""A new write or deletion in the user's folders must go through `OwnedFiles`, and not round it."""

import ast
from pathlib import Path

import reducer

ROOT = Path(reducer.__file__).parent
# Calls that replace or delete without asking whose file it is.
FUNCTIONS = {
    "files.replacing",
    "files.write_text",
    "files.staging_folder",
    "json_files.store",
    "shutil.rmtree",
    "shutil.move",
    "os.remove",
    "os.unlink",
    "os.rename",
    "os.replace",
}
METHODS = {"unlink", "rmdir"}
# Where these may be used, and the reason that nothing of the user's is at stake there.
ALLOWED = {
    "files.py": "the primitives",
    "owned.py": "the mechanism",
    "attach/destination.py": "a bundle's manifest is its ledger",
    "attach/tracking.py": "a work folder",
    "bisect/commits/": "worktrees in our cache",
    "bisect/releases/": "environments in our cache",
    "bisect/search/verdicts.py": "our cache",
    "bundle/build.py": "a work folder",
    "capture/compiler_calls.py": "the record's private folder",
    "capture/hooks/": "the record's private folder",
    "capture/keeping.py": "it deletes files through `owned`, and then their ledger and the empty folder",
    "capture/replaying.py": "work folders",
    "diagnose/rewritten/mlir.py": "a work folder",
    "diagnose/rewritten/workspace.py": "a work folder",
    "fix/precision.py": "a work folder",
    "fix/routes.py": "a work folder",
    "formats/": "work folders",
    "reduce/standard_input.py": "it takes only a name that is free",
    "stored/json_files.py": "it defines `store`, for caches",
    "stored/trust.py": "our own state folder",
    "runs/copies.py": "work folders",
    "triage/cache.py": "its cache, and groups that hold only what we wrote",
    "triage/session.py": "its cache",
}


def unguarded_calls(file):
    calls = (node.func for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call))
    attributes = (call for call in calls if isinstance(call, ast.Attribute))
    return [ast.unparse(call) for call in attributes if ast.unparse(call) in FUNCTIONS or call.attr in METHODS]


def test_only_the_listed_modules_replace_or_delete_unasked():
    found = {file.relative_to(ROOT).as_posix(): unguarded_calls(file) for file in ROOT.rglob("*.py")}
    assert found["files.py"]
    assert not {name: calls for name, calls in found.items() if calls and not name.startswith(tuple(ALLOWED))}
