"""`python -m benchmarks.diagnostics_growth [SEEDS]` feeds our readers of diagnostics long and repetitive messages.

Each text is read at two lengths. Time that grows faster than the text shows as a ratio far above theirs.
"""

import random
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

from oracles.standalone import reading, sameness, stack, wording

PIECES = (
    "in.mlir:3:5: error: ",
    "error: ",
    "note: ",
    "note: see current operation: ",
    "loc(",
    "): ",
    ": ",
    '%0 = "a.b"(',
    "%arg0, ",
    "tensor<",
    "4x",
    "?x",
    "[4]x",
    "f32>",
    "'",
    '"',
    "`",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "#a.b<",
    "1, ",
    "-1,",
    "0x",
    "1",
    "1.5e",
    "a",
    "a.",
    "a_1",
    "_dispatch_",
    "/a",
    "a/",
    "../",
    " ",
    "\t",
    "^",
    "~",
    "\n",
    "\n  ",
    "Node (",
    "Name:'",
    ", node name: ",
    "(op_type:A",
    "Invalid",
    "Error",
    "Assertion ",
    "Stack dump",
    " #1 0x7f ",
    "1  lib.so 0x7f ",
    " + 1",
    ":1",
    "@",
    "$",
    "op '",
    "dense<",
    "\x1b[",
    "Traceback (most recent call last)",
    "é",
    "Non-zero status code returned while running If node. Name:'' Status Message: ",
    "failed to legalize ",
)
SHORT, LONG = 2_000, 16_000  # within the longest line that is read


def text_of(seed: int, length: int) -> str:
    pick = random.Random(seed)
    start, unit, end = ("".join(pick.choices(PIECES, k=pick.randint(least, 3))) for least in (0, 1, 0))
    return start + unit * (length // len(unit)) + end


def read(text: str) -> None:
    """All that is done with a tool's output."""
    for status, patterns in ((1, [re.compile("b")]), (-11, [])):
        run = reading.Finished(status, stderr=text)
        if first := reading.failures(run, Path("in.mlir"), patterns, frozenset(["x"]))[1]:
            first = replace(first, names=wording.names_in(first.message, {"a", "a_1"}))
            assert sameness.in_any_build(first, first)
            assert len(first.wording) < 3 * len(text) + 100
    list(reading.noise_of(run))
    stack.running_pass(text)


def seconds(text: str) -> float:
    start = time.process_time()
    read(text)
    return time.process_time() - start


if __name__ == "__main__":
    seeds, worst, slowest = int(sys.argv[1]) if sys.argv[1:] else 2000, 0.0, 0.0
    for seed in range(seeds):
        slowest = max(slowest, long := seconds(text_of(seed, LONG)))
        if long > 0.02:  # below that, the clock is too coarse and the time too short to matter
            ratio = min(long, seconds(text_of(seed, LONG))) / seconds(text_of(seed, SHORT))
            worst = max(worst, ratio)
            if ratio > 2 * LONG / SHORT:
                print(f"seed {seed}: {ratio:.0f} times as long, {long:.2f} s: {text_of(seed, 100)!r}", flush=True)
    print(f"{seeds} texts, no crash. At {LONG // SHORT} times the length, the worst took {worst:.1f} times as long.")
    print(f"The slowest took {slowest:.2f} s.")
