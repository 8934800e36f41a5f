"""The same op in another form."""

import itertools

from onnx import AttributeProto, FunctionProto, TensorProto, TypeProto, defs

from strategies.onnx import graphs
from strategies.rewrites.base import DoesNotApply, Site, opset_of, require

_T = TensorProto
_WIDER: dict[int, int] = {
    **dict.fromkeys((_T.FLOAT16, _T.BFLOAT16, _T.FLOAT8E4M3FN, _T.FLOAT8E5M2), _T.FLOAT),
    **dict.fromkeys((_T.INT8, _T.UINT8, _T.INT16, _T.UINT16, _T.BOOL), _T.INT32),
    **dict.fromkeys((_T.UINT32, _T.INT32), _T.INT64),
}
_AS_FLOATS: dict[int, int] = dict.fromkeys((_T.DOUBLE, _T.INT8, _T.UINT8, _T.INT16, _T.UINT16), _T.FLOAT)


def function_body(site: Site) -> list[str]:
    node, schema = site.node, _schema(site)
    opset = opset_of(site.model.proto, node.domain)
    if versions := [each for each in schema.context_dependent_function_opset_versions if each <= opset]:  # type: ignore[attr-defined]
        types = [(site.type(name) if name else TypeProto()).SerializeToString() for name in node.input]
        text = schema.get_context_dependent_function_with_opset_version(max(versions), node.SerializeToString(), types)  # type: ignore[attr-defined]
    else:
        require(versions := [each for each in schema.function_opset_versions if each <= opset])  # type: ignore[attr-defined]
        text = schema.get_function_with_opset_version(max(versions))  # type: ignore[attr-defined]
    require((body := FunctionProto.FromString(text)).node)
    given = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    given |= {each.name: each for each in node.attribute}
    for inner in graphs.nodes(body):
        graphs.keep(inner.attribute, lambda each: each.ref_attr_name in ("", *given))
        for each in inner.attribute:
            if each.ref_attr_name:
                value = AttributeProto.FromString(given[each.ref_attr_name].SerializeToString())
                value.name = each.name
                each.CopyFrom(value)
    return site.inline(body, node.input)


def explicit_pads(site: Site) -> list[str]:
    given, sizes = site.attributes, site.shape(site.input(0))[2:]
    require((mode := given.get("auto_pad", b"NOTSET")) != b"NOTSET")
    kernel, ones = given.get("kernel_shape") or site.shape(site.input(1))[2:], [1] * len(sizes)
    totals = []
    steps, gaps = given.get("strides", ones), given.get("dilations", ones)
    for size, width, step, gap in zip(sizes, kernel, steps, gaps, strict=True):
        reach = (width - 1) * gap + 1
        needed = reach - step if site.node.op_type == "ConvTranspose" else (-(-size // step) - 1) * step + reach - size
        totals.append(0 if mode == b"VALID" else max(0, needed))
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return site.again(auto_pad=None, pads=more + less if mode == b"SAME_LOWER" else less + more)


def without_unused_outputs(site: Site) -> list[str]:
    outputs = list(site.node.output)
    used = max([1, *(n + 1 for n, name in enumerate(outputs) if site.model.uses[name])])
    require(used < len(outputs) and site.node.op_type != "Split")
    results = site.again()
    del site.nodes[-1].output[used:]
    return results[:used]


def in_wider_type(site: Site) -> list[str]:
    return _between_casts(site, _WIDER)


def in_float32(site: Site) -> list[str]:
    return _between_casts(site, _AS_FLOATS)


def _between_casts(site: Site, types: dict[int, int]) -> list[str]:
    schema = _schema(site)
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    require(schema.inputs)
    ins, outs = (itertools.chain(side, itertools.repeat(side[-1])) for side in (schema.inputs, schema.outputs))
    inputs, changed = list(site.node.input), set[str]()
    for n, (name, formal) in enumerate(zip(site.node.input, ins, strict=False)):
        other = types.get(site.element(name)) if name else None
        if other and f"tensor({_T.DataType.Name(other).lower()})" in allowed.get(formal.type_str, ()):
            inputs[n] = site.cast(name, other)
            changed.add(formal.type_str)
    require(changed and not graphs.subgraphs(site.node))
    results = zip(site.node.output, site.again(inputs), outs, strict=False)
    return [site.cast(new, site.element(old)) if old and of.type_str in changed else new for old, new, of in results]


def _schema(site: Site) -> defs.OpSchema:
    try:
        return defs.get_schema(site.node.op_type, opset_of(site.model.proto, site.node.domain), site.node.domain)
    except defs.SchemaError:
        raise DoesNotApply from None
