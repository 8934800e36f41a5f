"""Ranges, reverts and suspects, read from real git."""

import pytest

from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from reducer.bisect.history import clues, reverts, suspects
from reducer.bisect.history.repository import History, home_page
from reducer.bisect.question import BisectQuestion

LINES = "".join(f"line {n}\n" for n in range(10))


def test_a_line_follows_first_parents_unless_old_is_on_a_branch(repo):
    start = repo.head
    repo.git("checkout", "-qb", "side")
    side = repo.filler(2)
    repo.git("checkout", "-q", "main")
    main = repo.commit()
    assert History(repo.path).line(side[0], main) == [start, main]
    repo.git("merge", "--no-ff", "--no-edit", "side")
    assert History(repo.path).line(start, repo.head) == [start, main, repo.head]
    assert History(repo.path).line(side[0], repo.head) == [*side, repo.head]


@pytest.mark.parametrize(
    ("message", "counts"),
    [
        ("Withdraw it\n\nThis reverts commit {hash}.", True),
        ('Revert "Lower it (#12)" (#15)', True),
        ("Revert the lowering (#15)\n\nReverts org/toy#12", True),
        ("[Flow] Revert {hash:.8}", True),
        ("Revert #123", False),
        ('Partially revert "Lower it"', False),
        ("Fix {hash:.8} without reverting it", False),
        ("Revert the docs\n\nThey described {hash:.8}, which stays.", False),
        ('Revert "Lower it further"', False),
    ],
)
def test_reverts_by_message(repo, message, counts):
    culprit = repo.commit("Lower it (#12)", code=LINES)
    later = repo.commit(message.format(hash=culprit))
    assert reverts.find_revert(History(repo.path), culprit, culprit) == (later if counts else None, None)


def test_reverts_and_relands_by_patch(repo):
    culprit = repo.commit("Lower it", code=LINES)
    repo.commit("Rename", code=None, renamed=LINES)
    repo.commit("Rename back", code=LINES, renamed=None)
    assert reverts.find_revert(History(repo.path), culprit, culprit) == (None, None)
    revert = repo.commit("Green the build", code=None)
    reland = repo.commit("Second try", code=LINES + "a guard\n")
    assert reverts.find_revert(History(repo.path), culprit, culprit) == (revert, reland)


def test_a_revert_that_never_landed_does_not_count(repo):
    culprit = repo.commit("Lower it", code=LINES)
    repo.git("checkout", "-qb", "proposal")
    repo.git("revert", "--no-edit", culprit)
    assert reverts.find_revert(History(repo.path), culprit, culprit) == (None, None)


def test_suspects_name_ops_in_cpp_passes_and_the_errors_text(repo, repro):
    start = repo.head
    repo.git("config", "diff.noprefix", "false")
    repo.git("config", "color.ui", "always")
    text = repo.commit(lib__Verify='emitOpError() << "has an invalid access range " << range;')
    op = repo.commit(lib__Lower="struct P : OpRewritePattern<tensor::FromElementsOp> {};")
    failing = repo.commit("Speed up PlaceBuffers")
    lowered = repo.commit(lib__Flow="create<TensorStoreOp>(loc);")
    only_a_test = repo.commit(lib__test__cases="tensor.from_elements")
    repo.filler(3)
    dump = "// -----// IR Dump After PlaceBuffersPass Failed (place-buffers) //----- //\n  %1 = flow.tensor.store %a"
    question = BisectQuestion(repro, Bug(texts=("'x.y' op has an invalid access range [0 to 3]",)), Tool())
    history = History(repo.path)
    ranked = suspects.rank(history, history.line(start, repo.head), clues.gather(question, [], [], dump), "regression")
    assert [suspect.commit for suspect in ranked] == [failing, text, op, lowered, only_a_test]
    assert ranked[2].reasons == ("its diff names tensor.from_elements, an op of the repro (as FromElementsOp)",)


@pytest.mark.parametrize(
    ("remote", "page"),
    [
        ("git@example.invalid:org/toy.git", "https://example.invalid/org/toy"),
        ("ssh://git@example.invalid:22/org/toy", "https://example.invalid/org/toy"),
        ("https://u:secret@example.invalid/org/a (b).git/", "https://example.invalid/org/a%20%28b%29"),
        ("/srv/toy.git", None),
    ],
)
def test_links(remote, page):
    assert home_page(remote) == page


def test_the_failing_pass_and_the_lowered_ops_come_from_the_real_compiler(tmp_path):
    (file := tmp_path / "pad.mlir").write_text("""
func.func @f(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.operator "onnx.Shape"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.NoSuchOp"(%0) : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}""")
    question = BisectQuestion(file, Bug(), Tool(shell="iree-compile {} --compile-to=input | cat"))
    with Oracle.open(question.bug, question.tool, "MLIR") as oracle:
        labels = [clue.label for clue in clues.gather(question, [], [], clues.ir_dumps(question, oracle))]
    assert "onnx.NoSuchOp, an op of the repro" in labels
    assert any(label.startswith("the failing pass ") for label in labels)
    assert any(label.startswith("torch.aten.") and label.endswith("is lowered") for label in labels)


@pytest.mark.parametrize("names_a_hash", [True, False])
def test_the_revert_of_a_namesake_is_not_the_culprits(repo, names_a_hash):
    culprit, namesake = repo.commit("Bump dependencies", code=LINES), repo.commit("Bump dependencies", other=LINES)
    body = f"This reverts commit {namesake}." if names_a_hash else ""
    revert = repo.commit(f'Revert "Bump dependencies"\n\n{body}', other=None)
    assert reverts.find_revert(History(repo.path), culprit, revert) == (None, None)
    assert reverts.find_revert(History(repo.path), namesake, revert) == (revert, None)


def test_a_long_range_is_read_in_part_but_keeps_what_a_telling_revert_undoes(repo, repro, monkeypatch):
    monkeypatch.setattr(suspects, "MOST_PATCHES", 1)
    start, _, culprit = repo.head, repo.commit(), repo.commit("Tidy up", code=LINES)
    revert = repo.commit(f"Revert {culprit}\n\nIt gave: invalid access range", code=None)
    found = clues.gather(BisectQuestion(repro, Bug(texts=("invalid access range",)), Tool()), [], [], "")
    history = History(repo.path)
    assert suspects.rank(history, history.line(start, revert), found, "window")[0].commit == culprit
