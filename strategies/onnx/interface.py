"""Drops graph outputs, unused inputs, and the optional inputs, outputs and attributes of nodes."""

from collections.abc import Sequence

from onnx import NodeProto, defs

from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair
from strategies.onnx.shapes import retyped

Option = tuple[str, str, str | int]  # a node; "input", "output" or "attribute"; its position or name
_SINGLE = defs.OpSchema.FormalParameterOption.Single
_VARIADIC = defs.OpSchema.FormalParameterOption.Variadic


def outputs(model: Model, _: Context) -> list[str]:
    names = graphs.output_names(model.proto.graph)
    return names if len(names) > 1 else []


def drop_outputs(model: Model, names: Sequence[str], context: Context) -> Model | None:
    proto, gone = model.copy(), set(names)
    proto.graph.value_info.extend(value for value in proto.graph.output if value.name in gone)
    graphs.keep(proto.graph.output, lambda value: value.name not in gone)
    return repair(model, proto, context, sweep=True)


def unused(model: Model, _: Context) -> list[str]:
    names = graphs.input_names(model.proto.graph)
    names += [name for graph in graphs.all_graphs(model.proto) for name in graphs.initializer_names(graph)]
    return [name for name in dict.fromkeys(names) if not model.uses[name]]


def drop_unused(model: Model, names: Sequence[str], context: Context) -> Model | None:
    proto, gone = model.copy(), set(names)
    graphs.keep(proto.graph.input, lambda value: value.name not in gone)
    graphs.drop_initializers(proto, gone)
    return repair(model, proto, context)


def options(model: Model, _: Context) -> list[Option]:
    found: list[Option] = []
    functions = {graphs.function_id(function): function for function in model.proto.functions}
    for id, node in model.nodes.items():
        if node.op_type == "Constant" or graphs.subgraphs(node):
            continue
        schema = _schema(model, node)
        for n in reversed(range(len(node.input))):
            formal = schema.inputs[min(n, len(schema.inputs) - 1)] if schema and schema.inputs else None
            is_spare = formal.option != _SINGLE if formal else n == len(node.input) - 1
            if (called := functions.get(graphs.callee(node))) and n < len(called.input):
                is_spare &= not model.uses[called.input[n]]
            if node.input[n] and is_spare and len(node.input) > 1:
                found.append((id, "input", n))
        if len(node.output) > 1 and not model.uses[node.output[-1]]:
            found.append((id, "output", len(node.output) - 1))
        required = {name for name, attribute in schema.attributes.items() if attribute.required} if schema else ()
        found += [(id, "attribute", a.name) for a in node.attribute if a.name not in required]
    return found


def drop_option(model: Model, chosen: Sequence[Option], context: Context) -> Model | None:
    id, kind, which = chosen[0]
    proto = model.copy()
    node = next(node for node in graphs.all_nodes(proto) if key(node) == id)
    if isinstance(which, str):
        graphs.keep(node.attribute, lambda attribute: attribute.name != which)
    elif kind == "output":
        del node.output[which]
    else:
        schema = _schema(model, node)
        if schema and schema.inputs and schema.inputs[-1].option == _VARIADIC and which >= len(schema.inputs) - 1:
            del node.input[which]
        else:
            node.input[which] = ""
        while node.input and not node.input[-1]:
            del node.input[-1]
    result = repair(model, proto, context, sweep=True)
    return result and retyped(model, result, {}, context)


def _schema(model: Model, node: NodeProto) -> defs.OpSchema | None:
    domain = "" if node.domain == "ai.onnx" else node.domain
    version = next((opset.version for opset in model.proto.opset_import if opset.domain == node.domain), 0)
    try:
        return defs.get_schema(node.op_type, version, domain)
    except (defs.SchemaError, TypeError):
        return None
