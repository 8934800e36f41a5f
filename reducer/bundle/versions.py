"""The versions for an issue: those of the tools, and of the packages that a Python script among them imports."""

import json

from oracles import python_code
from oracles.oracle import Oracle
from oracles.programs import without_launchers
from oracles.tools.python_runner import PythonRunner
from reducer.reports import naming

# This program prints the version of each installed package that provides one of the modules in its arguments.
_PRINT_VERSIONS = """import json, sys
from importlib import metadata
owners = getattr(metadata, "packages_distributions", dict)()
found = {name for module in sys.argv[1:] for name in owners.get(module, [module])}
print(json.dumps({each.name: each.version for name in sorted(found) for each in metadata.distributions(name=name)}))"""


def of(oracle: Oracle) -> dict[str, str]:
    """Versions by name. For a script's packages we ask the Python that runs it, which may not be ours."""
    found = oracle.versions()
    if isinstance(oracle.runner, PythonRunner):
        found["Python"] = python_code.run(oracle.runner.pool.python, "print(sys.version.split()[0])").stdout.strip()
    for words in map(without_launchers, oracle.runner.own_programs()):
        python, modules = naming.python_imports(words, oracle.env)
        if python and modules:
            run = python_code.run(python, _PRINT_VERSIONS, *modules)
            if run.ok:
                found |= json.loads(run.stdout)
    return found
