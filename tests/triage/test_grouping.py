"""Which failures share a group. The messages are IREE 3.14's, from onnx's node tests."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer.page import drawing, highlight
from reducer.triage import grouping
from reducer.triage.models import ModelFile
from reducer.triage.tasks import ModelVerdict
from strategies.outline import Node


def illegal(op, source=""):
    return Failure("error", f"failed to legalize operation '{op}'", op, source=source)


def member(name, failure, traits=None):
    return grouping.Member(
        ModelFile(Path(name), name, 1), ModelVerdict("failed", failure=failure, traits=traits or {}), Tool()
    )


def grouped(*members, passed=()):
    found = grouping.groups(members, [ModelVerdict("passed", traits=traits) for traits in passed])
    return sorted("".join(sorted(each.model.key for each in group.members)) for group in found)


def test_an_op_without_a_lowering_is_one_bug_wherever_it_comes_from():
    assert grouped(
        member("a", illegal("torch.aten.sum", "onnx.ReduceL1")),
        member("b", illegal("torch.aten.sum", "onnx.ReduceSum")),
        member("c", illegal("torch.aten.mm", "onnx.ReduceSum")),
    ) == ["ab", "c"]


def test_a_constant_that_is_left_over_is_not_the_cause():
    assert grouped(
        member("a", illegal("torch.constant.int"), {"onnx.Col2Im": []}),
        member("b", illegal("torch.constant.int"), {"onnx.STFT": []}),
        member("c", illegal("torch.constant.float", "onnx.STFT")),
        member("d", illegal("torch.constant.int"), {"onnx.Add": [], "onnx.Pad": []}),
        member("e", illegal("torch.constant.int"), {"onnx.Add": [], "onnx.Unique": []}),
    ) == ["a", "bc", "d", "e"]


def test_element_types_in_a_message_do_not_split_but_the_blamed_op_does():
    def unhandled(type, source=""):
        return Failure("error", f"unhandled torch type: '!torch.list<vtensor<{type}>>'", source=source)

    assert grouped(
        member("a", unhandled("[2],f32")),
        member("b", unhandled("[],si64")),
        member("c", unhandled("[2],f32", "onnx.If")),
    ) == ["ab", "c"]


def test_traits_split_an_op_only_where_some_use_of_it_works():
    uses = {
        "a": ["f8 results"],
        "b": ["f8 results", "saturate"],
        "c": ["mode", "mode=x"],
        "d": ["mode", "mode=y"],
        "e": [],
    }
    failed = [member(name, illegal("onnx.Cast"), {"onnx.Cast": [*traits, "opset 25"]}) for name, traits in uses.items()]
    assert grouped(*failed) == ["abcde"]
    assert grouped(*failed, passed=[{"onnx.Cast": ["mode", "mode=z", "opset 21"]}]) == ["ab", "cd", "e"]


@given(st.lists(st.tuples(st.text(max_size=50), st.lists(st.integers(0, 99), max_size=3)), min_size=1, max_size=15))
def test_boxes_stay_apart_and_inside_and_edges_point_down(rows):
    nodes = [Node("op", kind, "", tuple(each % n for each in sources if n)) for n, (kind, sources) in enumerate(rows)]
    drawn = drawing.laid_out(nodes)
    for n, box in enumerate(drawn.boxes):
        assert box.width / 2 <= box.x <= drawn.width - box.width / 2 and box.y + drawing.HEIGHT <= drawn.height
        assert all(drawn.boxes[source].y < box.y for source in box.node.sources)
        assert all(
            other.y != box.y or abs(other.x - box.x) > (other.width + box.width) / 2 for other in drawn.boxes[:n]
        )


@given(st.text('%@!"<>\\/= .(xf32a\n'))
def test_highlighting_keeps_the_text(text):
    assert "".join(piece for _, piece in highlight.tokens(text)) == text
