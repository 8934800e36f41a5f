"""Without --trust, torch is given only a copy that we wrote, in which no text of the file's can become code."""

import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracles.spec import Bug, Tool
from reducer import InputError, NotReproduced, attach_file, reduce_file
from reducer.errors import Untrusted
from reducer.formats import subject
from reducer.formats.pytorch import safety
from reducer.runs.service import Runs
from strategies.pytorch import printer, reader
from strategies.pytorch.archive import CONSTANTS, GRAPH, WEIGHTS, config_of
from strategies.pytorch.clean import NeedsTrust, archives, expressions, programs
from strategies.pytorch.table import STRATEGIES
from tests.support.pt2_files import repacked, swapped

MARK = "zqmark"
SPELLINGS = (
    "{old}_{mark}",
    "{mark}",
    "{old}' or {mark} or '",
    '{old}", {mark}, "',
    "{old}\n{mark}",
    "{old} + {mark}()",
    "{old}.{mark}",
)
ORDINARY = "weights dynamic data-dependent nested results mutation functional cond loop no-grad types vmap sqrt keys"
OF_TORCH_2_8 = Path(__file__).with_name("torch-2.8.pt2")
EAGER = Tool(builtin="eager")


def copied(file, out):
    """Beside the copy go the calls that torch has yet to vouch for."""
    with safety.opened(Path(file), Path.cwd()) as archive:
        reader.read(archive)
        clean = programs.rewritten(archive.graph)
        archives.write(clean, archive, Path(out), Path.cwd())
    Path(out).with_suffix(".calls").write_text(json.dumps({op: sorted(names) for op, names in clean.calls.items()}))
    return str(out)


def audited(files):
    script = Path(__file__).parents[1] / "support/audited_load.py"
    printed = subprocess.run([sys.executable, script, MARK, *files], capture_output=True, text=True, check=True)
    return json.loads(printed.stdout)


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return {text for each in value for text in strings_in(each)}
    return {value} if isinstance(value, str) else set()


def renamed(value, new):
    if isinstance(value, dict):
        return {new.get(key, key): renamed(each, new) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, new) for each in value]
    return new.get(value, value) if isinstance(value, str) else value


def with_strings(new):
    """A string changes wherever it stands, so that a name still fits its uses."""

    def change(members):
        for name in (GRAPH, config_of(WEIGHTS), config_of(CONSTANTS)):
            members[name] = json.dumps(renamed(json.loads(members[name]), new)).encode()

    return change


def graph_of(file):
    with safety.opened(Path(file), Path.cwd()) as archive:
        return archive.graph


def as_python(file):
    with safety.opened(Path(file), Path.cwd()) as archive:
        return printer.printed(reader.read(archive), lambda _: "data", is_traced=True)


@pytest.mark.slow
def test_no_string_of_a_file_reaches_pythons_compiler(programs):
    """Each string of each file is marked in turn, and then all those that we took are marked at once."""
    rng, suspects, harmless = random.Random(0), [], []
    for name in ("weights", "dynamic", "data-dependent", "keys", "functional", "cond", "vmap"):
        file, taken = programs / f"{name}.pt2", {}
        plain = Path(copied(file, "plain.pt2")).read_bytes()
        for number, old in enumerate(sorted(strings_in(graph_of(file)))):
            # An op's mode does reach the compiler, as a literal, so it gets only spellings that could leave that.
            is_mode = old in ("tanh", "error")
            new = rng.choice(SPELLINGS[2:5] if is_mode else SPELLINGS).format(old=old, mark=f"{MARK}{number}")
            try:
                copy = copied(repacked(file, with_strings({old: new})), f"{name}-{number}.pt2")
            except InputError:
                continue
            if MARK.encode() in Path(copy).read_bytes():
                suspects.append(copy)
                continue
            assert MARK not in as_python(copy)
            if old in graph_of(file)["graph_module"]["graph"]["tensor_values"] or Path(copy).read_bytes() == plain:
                taken[old] = new
        assert len(taken) > 10
        harmless.append(copied(repacked(file, with_strings(taken), f"{name}-marked.pt2"), f"{name}-all.pt2"))
    control = str(repacked(programs / "keys.pt2", with_strings({"fast": MARK}), "control.pt2"))

    found = audited([*suspects, *harmless, control])

    assert found.pop(control)["saw_mark"]
    assert [file for file, each in found.items() if each["saw_mark"]] == []
    assert suspects and [file for file in suspects if not found[file]["refused"]] == []
    assert [file for file in harmless if found[file]["results"] is None] == []


@pytest.mark.slow
def test_an_ordinary_export_needs_no_trust_and_its_copy_computes_the_same(programs):
    originals = [*(str(programs / f"{name}.pt2") for name in ORDINARY.split()), str(OF_TORCH_2_8)]
    copies = [copied(file, f"{n}.pt2") for n, file in enumerate(originals)]
    found = audited([*originals, *copies])
    for original, copy in zip(originals, copies, strict=True):
        assert found[copy]["results"], (original, found[copy])
        assert found[copy]["results"] == found[original]["results"], original


@pytest.mark.slow
def test_the_copy_of_a_copy_is_the_same(programs):
    """So the names in a failure that `reduce` has stored are those that `attach` sees."""
    for name in ("weights", "dynamic", "results", "functional"):
        once = copied(programs / f"{name}.pt2", "once.pt2")
        assert Path(copied(once, "twice.pt2")).read_bytes() == Path(once).read_bytes()


def test_a_program_without_example_inputs_gets_some(programs):
    bare = repacked(programs / "dynamic.pt2", lambda members: members.update({"data/sample_inputs/model.pt": b""}))
    with safety.opened(Path(copied(bare, "copy.pt2")), Path.cwd()) as archive:
        assert [each.shape for each in reader.examples(archive).values()] == [(4, 6)]


@pytest.mark.parametrize(
    "text",
    [
        "Mul(Integer(-2), Symbol('s77', positive=True, integer=True))",
        "OpaqueUnaryFn_sqrt(ToFloat(Symbol('u0', integer=True)))",
        "Piecewise(ExprCondPair(Float('0.5', precision=53), Equality(Symbol('zuf0'), oo)), ExprCondPair(1, true))",
    ],
)
def test_arithmetic_on_sizes_is_reprinted(text):
    assert expressions.reprinted(text) == text


@pytest.mark.parametrize(
    "text",
    ["print(1)", "Symbol('s0').x", "Symbol('os')", "Add('s0')", "Float('x', precision=53)", "Add(1", "Add(1) 2", ""],
)
def test_any_other_expression_needs_trust(text):
    with pytest.raises(NeedsTrust):
        expressions.reprinted(text)


def calling(op, **arguments):
    """The file's first op gives way to another."""

    def change(members):
        graph = json.loads(members[GRAPH])
        node = graph["graph_module"]["graph"]["nodes"][0]
        node["target"] = op
        node["inputs"] = [{"name": name, "arg": value, "kind": 1} for name, value in arguments.items()]
        members[GRAPH] = json.dumps(graph).encode()

    return change


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, (os.path.abspath("touched"),)


def with_a_pickled_constant(members):
    entry = {"path_name": "opaque_obj_0", "is_param": False, "use_pickle": True, "tensor_meta": None}
    members["data/constants/opaque_obj_0"] = pickle.dumps(MakesAFolder())
    constants = json.loads(members[config_of(CONSTANTS)])
    constants["config"]["c"] = entry
    members[config_of(CONSTANTS)] = json.dumps(constants).encode()


@pytest.mark.slow
def test_an_op_that_does_more_than_compute_needs_trust(programs, with_warm_workers):
    name, tensor = {"as_string": "mine"}, {"as_tensor": {"name": "x"}}
    Path("mine").write_text("a file of my own")
    for change in (
        calling("torch.ops.aten.from_file.default", path=name, shared={"as_bool": True}, size={"as_int": 4}),
        calling("torch.ops.aten.from_file.out", out=tensor, filename=name),
        calling("torch.ops.aten.save.default", item=tensor, filename=name),
        calling("torch.ops.aten.chr.default", i={"as_int": 97}),
        calling("torch.ops.aten.sin.default", other=tensor),
        calling("torch.ops.mine.sin.default", self=tensor),
        calling("torch.os.getcwd"),
    ):
        with pytest.raises(Untrusted, match="--trust"):
            reduce_file(repacked(programs / "dynamic.pt2", change), tool=EAGER)
    assert Path("mine").read_text() == "a file of my own"


@pytest.mark.slow
def test_only_with_trust_is_the_file_itself_loaded(programs, with_warm_workers):
    text = f"a' or open({os.path.abspath('written')!r}, 'w') and 'a"
    file = repacked(programs / "keys.pt2", swapped(GRAPH, b'"fast"', json.dumps(text).encode()))
    repacked(file, with_a_pickled_constant, "pickled.pt2")
    loading = Tool(command=(sys.executable, "-c", "import sys, torch; torch.export.load(sys.argv[1]).module()", "{}"))
    for tool in (EAGER, loading):
        with pytest.raises(NotReproduced, match="--trust runs the original"):
            reduce_file("pickled.pt2", tool=tool)
    assert not Path("written").exists() and not Path("touched").exists()
    with subject.opened(file, Bug(), Tool(builtin="eager", trust_run_line=True), Runs()) as source:
        assert source.file == file


@pytest.mark.slow
def test_attach_loads_and_bundles_a_copy_too(programs, with_warm_workers):
    file = shutil.copy(programs / "two-errors.pt2", "model.pt2")
    clean_up = [strategy.name for strategy in STRATEGIES if strategy.polish]
    result = reduce_file(file, tool=Tool(builtin="torch-onnx"), skip=clean_up, file_only=True)
    repacked(result.output, with_a_pickled_constant, result.output)
    bundle = attach_file(result.output)
    assert not Path("touched").exists()
    assert b"opaque_obj" not in (bundle.folder / "repro.pt2").read_bytes()


@pytest.mark.slow
def test_inputs_and_places_go_by_the_users_names(programs, with_warm_workers):
    ids = np.array([[5, 6, 7]])
    np.savez("given.npz", ids=ids)
    with subject.opened(programs / "weights.pt2", Bug(), EAGER, Runs(), Path("given.npz")) as source:
        assert b"secret" not in source.file.read_bytes()
        assert "torch_programs.py:" in source.contents.describe(frozenset({1}))[0]
        assert "in secret (Embedding)" in source.contents.describe(frozenset({1}))[0]
        assert [each.tolist() for each in np.load(next(source.data.input_sets())).values()] == [ids.tolist()]


def test_the_pickled_weights_of_torch_2_8_are_read():
    """torch 2.8.0 exported it: a layer whose weight counts up from 0, with a frozen bias, a buffer and a constant."""
    with safety.opened(OF_TORCH_2_8, Path.cwd()) as archive:
        found = [(each.role, each.requires_grad, each.data.array.tolist()) for each in reader.read(archive).inputs]
    assert found == [
        ("parameter", True, [[0, 1], [2, 3]]),
        ("parameter", False, [1, 1]),
        ("buffer", False, [2, 2]),
        ("constant", False, [3, 3]),
        ("input", False, [[4, 5]]),
    ]


@pytest.mark.slow
def test_the_repro_that_is_resumed_counts_as_a_strangers(programs, with_warm_workers):
    earlier = repacked(programs / "weights.pt2", with_a_pickled_constant)
    with subject.opened(programs / "weights.pt2", Bug(), EAGER, Runs()) as original:
        oracle = original.oracle.under(EAGER)
        with subject.opened_under(oracle, Runs(), earlier, made_from=original, is_resumed=True) as source:
            assert b"opaque_obj" not in source.file.read_bytes()


@pytest.mark.slow
def test_bisect_gives_every_version_a_copy(programs):
    for version, ending in (("1", "true"), ("2", "echo 'error: broken' >&2; exit 1")):
        tool = Path(f"builds/{version}/bin/check")
        tool.parent.mkdir(parents=True)
        tool.write_text(f'#!/bin/sh\ngrep -q secret "$1" && exit 0\n{ending}\n')
        tool.chmod(0o755)
    shutil.copy(programs / "weights.pt2", "model.pt2")
    arguments = ["1..2", "model.pt2", "--builds", "builds/{version}/bin", "--json", "found.json", "--", "check", "{}"]
    subprocess.run([Path(sys.executable).with_name("reducer"), "bisect", *arguments], check=True)
    assert json.loads(Path("found.json").read_text())["first_bad"] == "2"
