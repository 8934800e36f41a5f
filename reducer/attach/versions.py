"""The versions for an issue: those of the tools, and of the packages that a Python script among them imports."""

import json

from oracles import python_code
from oracles.oracle import Oracle
from oracles.programs import without_launchers
from reducer.reports import naming

_ASK = """import json, sys
from importlib import metadata
owners = getattr(metadata, "packages_distributions", dict)()
found = {name for module in sys.argv[1:] for name in owners.get(module, [module])}
print(json.dumps({each.name: each.version for name in sorted(found) for each in metadata.distributions(name=name)}))"""


def of(oracle: Oracle) -> dict[str, str]:
    """A script's packages are those of the Python that runs it, which may not be ours."""
    found = oracle.versions()
    for words in map(without_launchers, oracle.runner.own_programs()):
        python, modules = naming.python_imports(words, oracle.env)
        if python and modules:
            run = python_code.run(python, _ASK, *modules)
            found |= json.loads(run.stdout) if run.ok else {}
    return found
