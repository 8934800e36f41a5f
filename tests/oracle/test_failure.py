from pathlib import Path

import numpy as np
import pytest

from benchmarks.diagnostics_growth import read, text_of
from oracles.kinds.table import is_same
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone import compare, printed, stack
from oracles.standalone.reading import failures
from oracles.standalone.wording import key, names_in
from reducer.stored.migrations import failures as stored_failures

ILLEGAL = """in.mlir:3:5: error: failed to legalize operation 'torch.operator' that was explicitly marked illegal
  %7 = torch.operator "onnx.Expand"(%a, %b) // my secret note
       ^
in.mlir:3:5: note: see current operation: %0 = "torch.operator"(%arg0, %1) <{name = "onnx.Expand"}> : (!torch.vtensor<[14],f32>, !torch.vtensor<[?],si64>) -> !torch.vtensor<[],f32>
"""
RUNNING = "Non-zero status code returned while running %s node. Name:'' Status Message: "


def matching(stderr, *texts, status=1):
    return failures(Run(status, stderr=stderr), Path("in.mlir"), Bug(texts=texts).patterns)[0]


def test_the_message_and_its_op_match_but_not_the_echo():
    (failure,) = matching(ILLEGAL, "failed to legalize", "onnx.Expand")
    assert (failure.op, failure.lines) == ("onnx.Expand", (3,))
    assert not matching(ILLEGAL, "secret")
    assert not matching(ILLEGAL, "failed to legalize", "something else")


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("[14]", "[1]", True),
        ("%0 = ", "%55 = ", True),
        ("[?]", "[2]", False),
        ("[14]", "[14,1]", False),
        ("[14],f32", "[14],f16", False),
        ("Expand", "Pad", False),
    ],
)
def test_an_unhandled_op_is_pinned_by_its_form(old, new, same):
    assert is_same(matching(ILLEGAL)[0], matching(ILLEGAL.replace(old, new))[0]) == same


def test_colour_and_crlf_change_nothing():
    coloured = ILLEGAL.replace("error: ", "\x1b[0m\x1b[0;1;31merror: \x1b[0m\x1b[1m").replace("\n", "\r\n")
    assert matching(coloured, "error: failed") == matching(ILLEGAL, "error: failed") != []


def test_an_error_with_exit_status_0_is_a_failure_of_its_own():
    assert not is_same(matching(ILLEGAL)[0], matching(ILLEGAL, status=0)[0])
    assert not matching("in.mlir:1:1: warning: failed to legalize", "failed", status=0)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("operand #1 of type 'tensor<4x?xf32>' at %12", "operand #0 of type 'tensor<1xf32>' at %arg0", True),
        ("Node input '/enc/Add_1' is missing", "Node input 'x' is missing", True),
        ("(op_type:STFT, node name: /a/b): sizes [1, 2, 3]", "(op_type:STFT): sizes [4]", True),
        ("'tensor.pad' op is bad", "'tensor.cast' op is bad", False),
        ("undefined symbol: log10f", "undefined symbol: log2f", False),
        ("can't use 'f16'", "can't use 'i64'", False),
        ("bad value for attribute 'dilations'", "bad value for attribute 'ceil_mode'", False),
        ("no kernel for conv_2d", "no kernel for pool_2d", False),
        ("input/output types differ", "min/max types differ", False),
        ("can't open /tmp/a b/c.bin", "can't open /tmp/z b/c.bin", True),
        ("Node input 'input' is missing", "Node input 'x' is missing", True),
        ("Node input 'my value' is missing", "Node input '12' is missing", True),
        ("fused /enc/Add_1_token_3 into x", "fused x_token_0 into input", True),
        (f"{RUNNING % 'If'}{RUNNING % 'Gather'}out of range", f"{RUNNING % 'Gather'}out of range", True),
    ],
)
def test_names_and_numbers_are_normalised(first, second, same):
    names = names_in(f"{first} {second}", {"/enc/Add_1", "x", "input", "my value", "12"})
    assert (key(first, names) == key(second, names)) == same


def dump(base, names, symbols):
    offsets = {name: sum(map(ord, name)) * 7 % 4096 for name in names}
    rows = ["PrintStackTrace", "libc.so.6", *names]
    if symbols:
        return "".join(
            f" #{n} 0x{base + offsets.get(name, n):016x} {name}(int) A.cpp:0:0\n" for n, name in enumerate(rows)
        )
    return "".join(
        f"{n}  {name if n < 2 else 'libx.so'} 0x{base + offsets.get(name, n):016x}\n" for n, name in enumerate(rows)
    )


@pytest.mark.parametrize(
    ("top", "same"),
    [
        (["getType", "foldSlice", "rewriteSlice"], True),
        (["hasRank", "clone", "foldSlice", "rewriteSlice"], True),
        (["getType", "rewritePad"], False),
    ],
)
def test_a_crash_is_placed_with_or_without_symbols(top, same):
    driver = ["mlir::PatternApplicator::matchAndRewrite", "processWorklist", "mlir::PassManager::run"]
    pinned = stack.frames(dump(0x7F0000000000, ["getType", "foldSlice", "rewriteSlice", *driver], True))
    assert stack.same_place(pinned, stack.frames(dump(0x7E1234567000, top + driver, False))) == same


@pytest.mark.parametrize(
    ("above", "below"),
    [
        (["__pthread_kill_implementation", "raise", "abort"], []),
        (
            [],
            [
                "mlir::torch::onnx_c::OnnxCustomOpConversionPattern::matchAndRewrite",
                "mlir::ConversionPattern::dispatchTo1To1",
                "mlir::OpConversionPattern<Op>::matchAndRewrite",
            ],
        ),
    ],
)
def test_frames_that_many_crashes_share_are_not_the_place(above, below):
    first, second = (
        stack.frames(dump(0x7F0000000000, [*above, own, *below], True)) for own in ("lowerPad", "lowerSplit")
    )
    assert not stack.same_place(first, second)
    assert stack.place(first) == "lowerPad"
    stored = {"kind": "crash", "message": "", "frames": [{"offset": 1, "name": name} for name in (*above, "lowerPad")]}
    assert stored_failures.read(stored).frames == (stack.Frame(1, "lowerPad"),)


@pytest.mark.parametrize(
    ("got", "want", "said"),
    [
        (np.float32([1, np.nan, np.inf]), np.float32([1.0005, np.nan, np.inf]), None),
        (np.float16([1]), np.float16([1.005]), None),
        (np.float32([1, 2, 9]), np.float32([1, 2.5, 3]), "y[2]: expected 3.0, got 9.0 (2 of 3 elements differ)"),
        (np.float32(np.nan), np.float32(1), "y: expected 1.0, got nan"),
        (np.int64([2**60 + 1]), np.int64([2**60]), "expected 1152921504606846976"),
        (np.zeros((2, 1)), np.zeros(2), "expected shape [2], got [2, 1]"),
        (np.zeros(2, "i4"), np.zeros(2, "i8"), "expected type int64"),
    ],
)
def test_results_are_compared(got, want, said):
    found = compare.differences({"y": np.asarray(got)}, {"y": np.asarray(want)}, None, None)
    assert said in found[0].text if said else not found


def test_printed_numbers_are_compared_as_numbers():
    assert not printed.differences(
        "base@ = 0x55d0aabbccdd [1.0001, nan]", "base@ = 0x7f00aabbcc00 [1, NAN]", None, None
    )
    assert printed.differences("1000001\n", "1000000\n", None, None)
    assert printed.differences("yes 1", "no 1", None, None)


@pytest.mark.parametrize("seed", range(0, 200, 20))
def test_no_text_breaks_the_readers(seed):
    for each in range(seed, seed + 20):
        read(text_of(each, 300))


@pytest.mark.parametrize(
    ("top", "place"),
    [("__memcpy_avx_unaligned_erms", "lowerPad"), ("strlen", "lowerPad"), ("stripDebugInfo", "stripDebugInfo")],
)
def test_a_crash_in_the_c_library_is_placed_at_its_caller(top, place):
    assert stack.place((stack.Frame(1, top), stack.Frame(2, "lowerPad"))) == place
