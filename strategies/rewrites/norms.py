"""Layer norms as standard ops. The variance is that of the centred values, which does not cancel."""

from onnx import TensorProto

from strategies.rewrites.base import Site, require

PLAIN = ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
WITH_SKIP = ("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")


def layer_norm(site: Site) -> list[str]:
    if site.node.op_type.startswith("Skip"):
        return _with_skip(site)
    x, scale, bias = (site.input(position) for position in range(3))
    # Runtimes compute float64 in float64 whatever the stash type says, and all else in float32.
    require(site.attributes.get("stash_type", 1) == TensorProto.FLOAT or site.element(x) == TensorProto.DOUBLE)
    require(site.working_element(x) == site.working_element(scale))
    axis = site.attributes.get("axis", -1)
    axes = range(axis, 0) if axis < 0 else range(axis, site.rank(x))
    is_centred = site.node.op_type == "LayerNormalization"
    normalised, mean, deviation = _normalised(site, site.widened(x), list(axes), 1e-5, is_centred=is_centred)
    result = site.narrowed(_scaled(site, normalised, scale, bias), scale)
    statistics = [mean] if is_centred else []
    statistics.append(site.op("Reciprocal", deviation))
    stash_type = site.attributes.get("stash_type", TensorProto.FLOAT)
    return [result, *(site.cast(each, stash_type) for each in statistics)]


def _with_skip(site: Site) -> list[str]:
    """The mean and the deviation are left out, since onnxruntime declares those outputs and never writes them."""
    is_centred = site.node.op_type == "SkipLayerNormalization"
    x, skip, scale = (site.input(position) for position in range(3))
    shift, bias = (site.input(3), site.input(4)) if is_centred else ("", site.input(3))
    total = site.op("Add", site.widened(x), site.widened(skip))
    if bias:
        total = site.op("Add", total, site.widened(bias))
    normalised, _, _ = _normalised(site, total, [-1], 1e-12, is_centred=is_centred)
    return [site.narrowed(_scaled(site, normalised, scale, shift), x), "", "", site.narrowed(total, x)]


def _normalised(site: Site, value: str, axes: list[int], epsilon: float, *, is_centred: bool) -> tuple[str, str, str]:
    """With the mean, and the deviation that it was divided by. `epsilon` is the default of that attribute."""
    mean = site.over_axes("ReduceMean", value, axes)
    if is_centred:
        value = site.op("Sub", value, mean)
    variance = site.over_axes("ReduceMean", site.op("Mul", value, value), axes)
    floor = site.number(site.attributes.get("epsilon", epsilon), site.input(0))
    deviation = site.op("Sqrt", site.op("Add", variance, floor))
    return site.op("Div", value, deviation), mean, deviation


def _scaled(site: Site, value: str, scale: str, shift: str) -> str:
    value = site.op("Mul", value, site.widened(scale))
    return site.op("Add", value, site.widened(shift)) if shift else value
