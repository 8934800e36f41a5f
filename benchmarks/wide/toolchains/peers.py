"""Runs C-Vise and Shrink Ray on some of the cases, with the same test, and stops each after so many runs of it."""

import argparse
import contextlib
import itertools
import json
import shlex
import shutil
import socketserver
import sys
import tempfile
import threading
from pathlib import Path

from benchmarks import peers
from benchmarks.wide import worker
from benchmarks.wide.__main__ import ROOT, Row
from oracles import process

PEERS = ("cvise", "shrinkray")
# The test asks our process, which keeps a toolchain's bindings warm.
_ASK = """import os, socket, sys
(s := socket.socket(socket.AF_UNIX)).connect(sys.argv[1])
s.sendall(os.path.abspath(sys.argv[2]).encode() + b"\\n")
sys.exit(s.recv(1) != b"1")"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide.toolchains.peers", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/toolchains"), help="of a run of the corpus")
    parser.add_argument("--tree", default=ROOT.name, help="the name of the checkout that it measured")
    parser.add_argument("--cases", type=int, default=10, help="the first so many, with the toolchains in turn")
    parser.add_argument("--runs", type=int, default=500)
    options = parser.parse_args()
    print("| program | ops before | known | with a reader | with none | C-Vise | Shrink Ray |\n|---|" + "--:|" * 6)
    ours = [
        zip(*(_rows(folder / f"{options.tree}-{reader}.jsonl") for reader in ("found", "none")), strict=True)
        for folder in sorted(options.out.iterdir())
    ]
    for found, none in itertools.islice(itertools.chain.from_iterable(zip(*ours, strict=False)), options.cases):
        file = Path(found["file"])
        results = [(each["ops"], each["runs"]) for each in (found, none)]
        results += [run(peer, found, options.runs) for peer in PEERS]
        before = len(worker.read(file, found["opt"], verify=True))
        cells = [f"{file.parents[1].name}/{file.stem}", before, found["known"], *(f"{a} ({b})" for a, b in results)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def run(peer: str, case: Row, most_runs: int) -> tuple[int, int]:
    """The fewest ops of any file that passed its test, and its runs."""
    sizes, enough = list[int | None](), threading.Event()

    class Test(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            try:
                ops = worker.read(Path(self.rfile.readline().decode().strip()), case["opt"], verify=True)
            except (OSError, UnicodeError):
                ops = []
            sizes.append(len(ops) if worker.holds(ops, case["trigger"]) else None)
            with contextlib.suppress(BrokenPipeError):  # the peer has ended that test
                self.wfile.write(b"0" if sizes[-1] is None else b"1")
            if len(sizes) >= most_runs:
                enough.set()

    with tempfile.TemporaryDirectory() as work, socketserver.UnixStreamServer(f"{work}/socket", Test) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        file, test = Path(shutil.copy(case["file"], work)), Path(work, "test.sh")
        ask = shlex.join([sys.executable, "-S", "-c", _ASK, f"{work}/socket"])
        test.write_text(f'#!/bin/sh\nexec {ask} "${{1:-{file.name}}}"\n')
        test.chmod(0o755)
        argv = [peer, *peers.arguments(peer, test, file, file, jobs=1)]
        process.run(argv, process.Limits(600, cancel=enough), cwd=Path(work))
        server.shutdown()
    return min(size for size in sizes[:most_runs] if size is not None), min(len(sizes), most_runs)


def _rows(file: Path) -> list[Row]:
    return list(map(json.loads, file.read_text().splitlines()))


if __name__ == "__main__":
    main()
