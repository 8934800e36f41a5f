"""An ONNX model as it was read, from a binary or a text file. Its large weights stay on disk."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onnx import TensorProto, helper, parser

from oracles.errors import InputError
from reducer.formats import user_inputs
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.onnx.program import OnnxFormat
from reducer.formats.source import OpenedFile, Opening
from reducer.runs.copies import SharedWeights
from strategies.base import ReadError
from strategies.data import Datum
from strategies.onnx import contents, feeds, graphs, names, origins, storage
from strategies.onnx.model import Model


class OnnxFile(OpenedFile):
    """An ONNX model, with the data that has been chosen for its inputs."""

    def __init__(self, path: Path, opening: Opening) -> None:
        super().__init__(opening)
        self.evaluator = OnnxEvaluator()
        # The worker may be a fork of this process, so it starts before the model takes up memory.
        self.evaluator.warm_up()
        self.path = path if path.suffix.lower() == ".onnx" else _binary_from_text(path, opening.work)
        try:
            model = storage.load(self.path, opening.work / "weights")
        except ReadError as error:
            self.evaluator.close()
            raise InputError(f"Can't read {path}: {error}.") from None
        self.weights = self._shared_weights(model)
        self.ops = sum(1 for _ in graphs.all_nodes(model.proto))
        self.bytes = sum(each.stat().st_size for each in (path, *model.external_files))
        self.model = self._with_users_inputs(model, path)
        self.input_set = 0  # the number of the set of seeded data that fills the other inputs
        self._choose_reference()

    @cached_property
    def unique_model(self) -> Model:
        """The model with no name used twice, even in different subgraphs, as the strategies require."""
        model = names.made_unique(self.model)
        if not self.opening.is_derived:
            return model
        return origins.restored(model, self.opening.origins or {}) or replace(model, inherited={})

    def replace_model(self, model: Model) -> None:
        """Goes on with the same graph and other input data."""
        self.model = model
        self.__dict__.pop("unique_model", None)

    def new_format(self, *, is_fed: bool, external: bool = False) -> OnnxFormat:
        """With `is_fed`, candidates come with input data. With `external`, their weights go to a separate file."""
        return OnnxFormat(
            self.oracle,
            self.opening.runs,
            self.evaluator,
            self.unique_model,
            is_fed=is_fed,
            input_set=self.input_set,
            external=external,
            weights=self.weights,
        )

    def names(self) -> frozenset[str]:
        return contents.defined_names(self.model)

    def write_empty_program(self) -> Path:
        proto = self.model.copy()
        proto.graph.CopyFrom(helper.make_graph([], "empty", [], []))
        del proto.functions[:]
        empty = self.opening.work / "empty.onnx"
        empty.write_bytes(proto.SerializeToString())
        return empty

    def write_program_with_unknown_op(self) -> Path:
        node = helper.make_node("UnheardOf", ["a"], ["b"], domain="unrelated")
        source, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "ab")
        proto = helper.make_model(
            helper.make_graph([node], "unrelated", [source], [result]),
            ir_version=self.model.proto.ir_version,
            opset_imports=[*self.model.proto.opset_import, helper.make_opsetid(node.domain, 1)],
        )
        file = self.opening.work / "unrelated.onnx"
        file.write_bytes(proto.SerializeToString())
        return file

    def close(self) -> None:
        self.evaluator.close()
        super().close()

    def _shared_weights(self, model: Model) -> SharedWeights | None:
        """The model's external data. A derived file that lies beside the weights of the user's file shares them."""
        folder = self.path.parent.absolute()
        made_from = self.opening.made_from
        users_weights = made_from.user_file.weights if made_from else None
        if users_weights and users_weights.folder == folder:
            return users_weights
        if not model.external_files:
            return None
        relative_paths = [path.relative_to(folder) for path in model.external_files]
        return SharedWeights(folder, relative_paths, self.opening.work / "external")

    def _with_users_inputs(self, model: Model, path: Path) -> Model:
        """The model with the data of `--inputs`. Raises if its results are to be compared and we can't feed it."""
        must_be_fed = self.oracle.kind.needs_a_run and self.oracle.runner.needs_inputs
        layouts = {}
        for value in graphs.real_inputs(model.proto.graph):
            layout = feeds.layout(value.type)
            if layout:
                layouts[value.name] = layout
            elif must_be_fed:
                raise InputError(f"The input '{value.name}' of {path} has a type for which we can't make data.")
        if not self.opening.inputs:
            return model
        wanted = {
            name: (None if dims is None else feeds.static(dims), dtype) for name, (dims, dtype) in layouts.items()
        }
        arrays = user_inputs.load(self.opening.inputs, wanted)
        return replace(model, data={name: Datum(array) for name, array in arrays.items()})


def _binary_from_text(path: Path, work: Path) -> Path:
    """No tool reads ONNX's text form, so they are given a binary copy."""
    try:
        proto = parser.parse_model(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. A binary model's name ends in .onnx.") from None
    except parser.ParseError as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(f"{path} is not ONNX text: {' '.join(message.split())[:300]}") from None
    binary = work / "model.onnx"
    binary.write_bytes(proto.SerializeToString())
    return binary
