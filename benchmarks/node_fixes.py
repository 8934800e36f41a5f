"""`python -m benchmarks.node_fixes FOLDER` has `fix` cure a seeded sample of the node tests that IREE fails.

`node_judge.py` says which tests IREE fails, and judges each model that `fix` writes. FOLDER keeps every model and
verdict, so a run that was stopped goes on where it was.
"""

import argparse
import itertools
import json
import random
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx.backend.test.loader import load_model_tests

from benchmarks import node_judge

CURED, NOT_CURED, FALSE_FIX = "cured", "not cured", "FALSE FIX"


def failing_tests(folder: Path) -> Iterator[Path]:
    """A folder for each test that takes plain tensors, that onnxruntime runs, and that IREE fails."""
    known_file = folder / "fails.json"
    known = json.loads(known_file.read_text()) if known_file.exists() else {}
    cases = load_model_tests(kind="node")
    for case in random.Random(0).sample(cases, len(cases)):
        values = case.data_sets[0][0]
        if not all(isinstance(each, np.ndarray | np.generic) for each in values):
            continue
        home = folder / case.name
        if case.name not in known:
            home.mkdir(exist_ok=True)
            (home / "m.onnx").write_bytes(case.model.SerializeToString())
            inputs = {value.name: np.asarray(each) for value, each in zip(case.model.graph.input, values, strict=True)}
            np.savez(home / "x.npz", **{name: a.astype(str) if a.dtype == object else a for name, a in inputs.items()})
            known[case.name] = node_judge.fails_under_iree(home / "m.onnx", inputs)
            known_file.write_text(json.dumps(known))
        if known[case.name]:
            yield home
        else:
            shutil.rmtree(home, ignore_errors=True)


def fix_and_judge(home: Path, max_time: float) -> tuple[str, str]:
    """The verdict on one test, and its reason."""
    from oracles import warm
    from reducer import InputError, NotReproduced, Tool, fix_file

    warm.keeps_idle_workers = True
    for earlier in home.glob("m.fixed.*"):
        earlier.unlink()
    model, inputs = home / "m.onnx", home / "x.npz"
    try:
        found = fix_file(model, tool=Tool(builtin="iree"), inputs=inputs, jobs=1, max_time=max_time, file_only=True)
    except (InputError, NotReproduced) as error:
        return NOT_CURED, str(error)[:150]
    if not found.output:
        late = "" if found.report["finished"] else "(out of time) "
        return NOT_CURED, late + " ".join(each["summary"][:150] for each in found.report["unfixed"])
    rewrites = " ".join(each["rewrite"] for each in found.report["changes"])
    fault = node_judge.fault_of_fix(model, found.output, dict(np.load(inputs)))
    return (FALSE_FIX, f"{rewrites}: {fault}") if fault else (CURED, rewrites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--max-time", type=float, default=60, help="of each fix")
    parser.add_argument("--again", default="", metavar="TEXT", help="rerun the tests whose line holds TEXT")
    parser.add_argument("--list", action="store_true", help="only find the tests that IREE fails")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    counts = Counter[str]()
    for home in itertools.islice(failing_tests(options.folder), options.count):
        if options.list:
            print(home.name, flush=True)
            continue
        stored = home / "verdict.txt"
        if not stored.exists() or (options.again and options.again in stored.read_text()):
            verdict, reason = fix_and_judge(home, options.max_time)
            stored.write_text(f"{verdict}\t{home.name}\t{reason}")
        counts[stored.read_text().partition("\t")[0]] += 1
        print(stored.read_text(), flush=True)
    if not options.list:
        print(f"Of {counts.total()} that IREE fails: {counts[CURED]} cured, and {counts[FALSE_FIX]} fixed falsely.")


if __name__ == "__main__":
    main()
