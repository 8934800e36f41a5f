"""Activations as standard ops, in forms that overflow only where the result does."""

import math

from strategies.rewrites.base import Site

GELUS = ("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", "com.microsoft.QuickGelu")


def gelu(site: Site) -> list[str]:
    like = site.input(0)
    x = site.widened(like)
    if site.input(1):
        x = site.op("Add", x, site.widened(site.input(1)))

    def times(name: str, factor: float) -> str:
        return site.op("Mul", name, site.number(factor, like))

    if site.node.op_type == "QuickGelu":
        share = site.op("Sigmoid", times(x, site.attributes.get("alpha", 1.702)))
        return [site.narrowed(site.op("Mul", x, share), like)]
    if site.node.op_type == "FastGelu":
        cubic = site.op("Add", x, times(site.op("Mul", x, site.op("Mul", x, x)), 0.044715))
        curve = site.op("Tanh", times(cubic, math.sqrt(2 / math.pi)))
    else:
        curve = site.op("Erf", times(x, math.sqrt(0.5)))
    return [site.narrowed(site.op("Mul", times(x, 0.5), site.op("Add", curve, site.number(1, like))), like)]


def softplus(site: Site) -> list[str]:
    """As max(x, 0) + log(1 + exp(-|x|)), whose Exp can't overflow."""
    like = site.input(0)
    x = site.widened(like)
    zero = site.number(0, like)
    positive_part = site.op("Where", site.op("Greater", x, zero), x, zero)
    small = site.op("Exp", site.op("Neg", site.op("Abs", x)))
    return [site.narrowed(site.op("Add", positive_part, _log_of_one_plus(site, small, like)), like)]


def _log_of_one_plus(site: Site, x: str, like: str) -> str:
    """1 + x loses the low digits of a small x. Scaling by x over what was really added puts them back."""
    one = site.number(1, like)
    total = site.op("Add", x, one)
    corrected = site.op("Mul", site.op("Log", total), site.op("Div", x, site.op("Sub", total, one)))
    return site.op("Where", site.op("Greater", total, one), corrected, x)
