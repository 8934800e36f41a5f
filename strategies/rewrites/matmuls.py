"""onnxruntime's fused matrix product as standard ops."""

from strategies.rewrites.base import Site, require


def fused_matmul(site: Site) -> list[str]:
    left = _operand(site, site.input(0), "A")
    right = _operand(site, site.input(1), "B")
    alpha = site.number(site.attributes.get("alpha", 1), site.input(0))
    return [site.narrowed(site.op("Mul", site.op("MatMul", left, right), alpha), site.input(0))]


def _operand(site: Site, name: str, side: str) -> str:
    swaps_last_two = site.attributes.get(f"trans{side}")
    has_rows_first = site.attributes.get(f"transBatch{side}")
    if not (swaps_last_two or has_rows_first):
        return site.widened(name)
    order = list(range(site.rank(name)))
    if has_rows_first:
        require(len(order) > 2)
        order = [*order[1:-1], 0, order[-1]]
    # As in numpy, transposing a vector changes nothing.
    if swaps_last_two and len(order) > 1:
        order[-2:] = order[-1], order[-2]
    return site.op("Transpose", site.widened(name), perm=order)
