"""CPython 3.11 raises SystemError if a thread builds a syntax tree while another one is doing so."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from oracles import python_code
from oracles.standalone import arrays


def test_sources_and_headers_of_arrays_can_be_parsed_at_once():
    arrays.save(Path("a.npz"), {"x": np.ones((2, 3))})

    def parse(depth):
        if depth:
            return parse(depth - 1)
        return "def load" in python_code.source_of.__wrapped__(arrays.load), arrays.load(Path("a.npz"))["x"].sum()

    def let_another_thread_run(*_):
        time.sleep(0)

    thresholds = gc.get_threshold()
    gc.callbacks.append(let_another_thread_run)
    gc.set_threshold(20, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(parse, range(60))) == {(True, 6)}
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(let_another_thread_run)
