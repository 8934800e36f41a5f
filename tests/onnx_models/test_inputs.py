"""Generated inputs of every type, and weights in other files."""

import io

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from strategies import data
from strategies.base import ReadError
from strategies.onnx import feeds, storage
from strategies.onnx.model import Model
from tests.support.onnx_models import parse


def stored_and_read(type, which=0):
    model = Model(helper.make_model(helper.make_graph([], "g", [helper.make_value_info("x", type)], [])))
    fed = feeds.fed(model, which)
    np.save(file := io.BytesIO(), feeds.arrays(fed)["x"], allow_pickle=False)
    return fed.data["x"].array, np.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("element", TensorProto.DataType.keys()[1:])
def test_every_element_type_gets_finite_data_that_needs_no_pickle(element):
    type = helper.make_tensor_type_proto(TensorProto.DataType.Value(element), [8, "n"])
    for which in range(data.SETS):
        made, read = stored_and_read(type, which)
        assert made.shape == (8, 2)
        assert (data.from_stored(read, feeds.layout(type)[1]) == made).all()  # no NaN is equal to itself


def test_sequences_optionals_and_maps():
    scalar = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    sequence = helper.make_sequence_type_proto(scalar)
    assert stored_and_read(sequence)[1].shape == (2,)
    assert stored_and_read(helper.make_optional_type_proto(sequence))[1].shape == (2,)
    assert list(dict(stored_and_read(helper.make_map_type_proto(TensorProto.STRING, scalar))[1].tolist())) == ["0", "1"]


def test_external_data_without_a_length_ends_where_its_shape_says(tmp_path):
    proto, weights = parse("g () => (float[300] w) {}"), np.arange(300, dtype="f4")
    tensor = proto.graph.initializer.add(name="w", dims=[300], data_type=TensorProto.FLOAT, data_location=1)
    tensor.external_data.add(key="location", value="data")
    onnx.save(proto, tmp_path / "m.onnx")
    (tmp_path / "data").write_bytes(weights.tobytes() + b"the next tensor")
    storage.write(storage.load(tmp_path / "m.onnx", tmp_path / "spill"), tmp_path / "out.onnx")
    assert (numpy_helper.to_array(onnx.load(tmp_path / "out.onnx").graph.initializer[0]) == weights).all()
    (tmp_path / "data").write_bytes(weights.tobytes()[:-1])
    with pytest.raises(ReadError, match="cut short"):
        storage.load(tmp_path / "m.onnx", tmp_path / "spill")


def test_a_large_file_is_read_around_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_WHOLE_BYTES", 0)
    tensors = [onnx.numpy_helper.from_array(np.arange(n, dtype="f"), f"w{n}") for n in (3, 900, 5, 70_000)]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Elu", ["w3"], ["y"], alpha=0.5)], "g", [], [], tensors)
    onnx.save(whole := onnx.helper.make_model(graph), file := tmp_path / "large.onnx")
    model = storage.load(file, tmp_path / "spill")
    assert [blob.path for blob in model.blobs] == [file, file]
    storage.write(model, tmp_path / "again.onnx")
    assert onnx.load(tmp_path / "again.onnx") == whole
    file.write_bytes(file.read_bytes()[:-2000])
    with pytest.raises(ReadError, match="cut short"):
        storage.load(file, tmp_path / "spill")
