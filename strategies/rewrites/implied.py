"""An operand that is only known at run time, such as axes, where the static shapes leave it just one meaning."""

import itertools

from strategies.rewrites.base import Site, require

RESHAPES = ("Reshape", "Squeeze", "Unsqueeze")
REDUCTIONS = tuple(f"Reduce{name}" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split())  # noqa: SIM905
OP_TYPES = (*RESHAPES, *REDUCTIONS, "Expand", "Tile", "Split", "TopK", "ConstantOfShape", "Resize", "CenterCropPad")


def as_constant(site: Site) -> list[str]:
    op_type, given = site.node.op_type, site.attributes
    position = {"ConstantOfShape": 0, "Resize": 3}.get(op_type, 1)
    require(site.input(position) and not site.is_constant(site.input(position)))
    before, after = site.shape(site.input(0)), site.shape(site.node.output[0])
    if op_type in RESHAPES:
        return [site.op("Reshape", site.input(0), site.constant(after), **({"allowzero": 1} if 0 in after else {}))]
    if op_type in REDUCTIONS:
        value = _reduced_axes(before, after, site.shape(site.input(1))[0], given.get("keepdims", 1))
    elif op_type == "Tile":
        require(all(before))
        value = [new // old for old, new in zip(before, after, strict=True)]
    elif op_type in ("Split", "TopK"):
        outputs, axis = (site.node.output, 0) if op_type == "Split" else (site.node.output[:1], -1)
        value = [site.shape(name)[given.get("axis", axis)] for name in outputs]
    else:
        require(given.get("keep_aspect_ratio_policy", b"stretch") == b"stretch")
        value = [after[axis] for axis in given.get("axes", range(len(after)))]
    return site.again([site.constant(value) if n == position else name for n, name in enumerate(site.node.input)])


def _reduced_axes(before: list[int], after: list[int], count: int, keeps_dims: bool) -> list[int]:
    def result(axes: tuple[int, ...]) -> list[int]:
        return [1 if n in axes else size for n, size in enumerate(before) if keeps_dims or n not in axes]

    fitting = [axes for axes in itertools.combinations(range(len(before)), count) if not count or result(axes) == after]
    require(len({tuple(n for n in axes if before[n] != 1) for axes in fitting}) == 1)
    return list(fitting[0])
