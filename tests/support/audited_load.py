"""`audited_load.py MARK FILE...` loads and runs exported programs, and prints for each, in JSON, what happened.

That is its results, the ops that we would refuse, and whether MARK was in anything that Python compiled or imported.
"""

import contextlib
import io
import json
import logging
import sys
import warnings
from pathlib import Path

import torch
from torch.utils import _pytree

from oracles.standalone import op_schema_jobs

MARK = sys.argv[1]
sightings = []


def watch(event, arguments):
    if event in ("compile", "import") and MARK in str(arguments[0]):
        sightings.append(event)


def refused_ops(file):
    calls = file.with_suffix(".calls")
    if not calls.exists():
        return {}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        op_schema_jobs.objections(calls)
    return json.loads(printed.getvalue())


def results(file):
    try:
        program = torch.export.load(file)
        args, kwargs = program.example_inputs
        leaves = _pytree.tree_leaves(program.module()(*args, **kwargs))
    except Exception:
        return None
    return [(str(each.tolist()), each.requires_grad) if torch.is_tensor(each) else each for each in leaves]


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    sys.addaudithook(watch)
    found = {}
    for name in sys.argv[2:]:
        sightings.clear()
        refused = refused_ops(Path(name))
        computed = None if refused else results(name)
        found[name] = {"refused": refused, "results": computed, "saw_mark": bool(sightings)}
    print(json.dumps(found))


main()
