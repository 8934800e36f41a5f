"""onnxruntime's own ops as standard ones, by its documentation of them."""

import math

from strategies.rewrites.base import Site, require

LAYER_NORMS = ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization")
GELUS = ("Gelu", "BiasGelu", "FastGelu", "QuickGelu")


def layer_norm(site: Site) -> list[str]:
    op_type, value, dtype = site.node.op_type, site.input(0), site.dtype(site.input(0))
    is_skip, is_centred = op_type.startswith("Skip"), "Simplified" not in op_type
    require(site.attributes.get("axis", -1) == -1 and not any(site.model.uses[name] for name in site.node.output[1:3]))

    def mean(name: str) -> str:
        if site.opset < 18:
            return site.op("ReduceMean", name, axes=[-1])
        return site.op("ReduceMean", name, site.constant([-1]))

    for addend in filter(None, (site.input(1), site.input(3 + is_centred)) if is_skip else ()):
        value = site.op("Add", value, addend)
    centred = site.op("Sub", value, mean(value)) if is_centred else value
    epsilon = site.constant(site.attributes.get("epsilon", 1e-12 if is_skip else 1e-5), dtype)
    spread = site.op("Sqrt", site.op("Add", mean(site.op("Mul", centred, centred)), epsilon))
    result = site.op("Mul", site.op("Div", centred, spread), site.input(1 + is_skip))
    return [site.op("Add", result, site.input(3)) if is_centred and site.input(3) else result, "", "", value]


def gelu(site: Site) -> list[str]:
    require(site.node.domain == "com.microsoft")
    x = site.op("Add", site.input(0), site.input(1)) if site.input(1) else site.input(0)

    def times(name: str, number: float) -> str:
        return site.op("Mul", name, site.constant(number, site.dtype(site.input(0))))

    if site.node.op_type == "QuickGelu":
        return [site.op("Mul", x, site.op("Sigmoid", times(x, site.attributes.get("alpha", 1.702))))]
    if site.node.op_type == "FastGelu":
        cubic = site.op("Add", x, times(site.op("Mul", x, site.op("Mul", x, x)), 0.044715))
        curve = site.op("Tanh", times(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = site.op("Erf", times(x, math.sqrt(0.5)))
    return [times(site.op("Add", x, site.op("Mul", x, curve)), 0.5)]


def fused_matmul(site: Site) -> list[str]:
    given, operands = site.attributes, list(site.node.input)
    require(not (given.get("transBatchA") or given.get("transBatchB")))
    for n, name in enumerate(operands):
        if given.get(f"trans{'AB'[n]}"):
            *batch, rows, columns = range(site.rank(name))
            operands[n] = site.op("Transpose", name, perm=[*batch, columns, rows])
    alpha = site.constant(given.get("alpha", 1), site.dtype(site.input(0)))
    return [site.op("Mul", site.op("MatMul", *operands), alpha)]
