"""The same op in another form."""

from strategies.rewrites.base import Site, require

# Each with the position of its weights, whose shape is the kernel's.
PADDED = {
    "Conv": 1,
    "ConvInteger": 1,
    "ConvTranspose": 1,
    "QLinearConv": 3,
    "AveragePool": None,
    "LpPool": None,
    "MaxPool": None,
}
# The other outputs of these don't depend on how many there are. Those of a Split or a BatchNormalization do.
WITH_OPTIONAL_OUTPUTS = (
    "Dropout",
    "GRU",
    "LSTM",
    "LayerNormalization",
    "MaxPool",
    "RNN",
    "SoftmaxCrossEntropyLoss",
    "Unique",
    "com.microsoft.SkipLayerNormalization",
    "com.microsoft.SkipSimplifiedLayerNormalization",
)


def explicit_pads(site: Site) -> list[str]:
    given = site.attributes
    require(given.get("auto_pad", b"NOTSET") != b"NOTSET")
    # Under `auto_pad`, the definition ignores `ceil_mode` and `pads`, but runtimes don't agree on that.
    require(not given.get("ceil_mode") and not any(given.get("pads", ())) and "output_shape" not in given)
    return site.again(auto_pad=None, pads=pads_of(site))


def pads_of(site: Site) -> list[int]:
    """The padding before each spatial axis of a convolution or a pool, and then that after each."""
    given = site.attributes
    mode = given.get("auto_pad", b"NOTSET")
    count = site.rank(site.input(0)) - 2
    if mode in (b"NOTSET", b"VALID"):
        return list(given.get("pads", [0] * 2 * count)) if mode == b"NOTSET" else [0] * 2 * count
    # onnxruntime pads a dilated kernel as if it were not dilated, against the definition.
    require(all(dilation == 1 for dilation in given.get("dilations", ())))
    kernel = given.get("kernel_shape") or site.shape(site.input(PADDED[site.node.op_type] or 0))[2:]
    totals = []
    for axis, stride in enumerate(given.get("strides", [1] * count)):
        if site.node.op_type == "ConvTranspose":
            total = kernel[axis] + given.get("output_padding", [0] * count)[axis] - stride
            require(total >= 0)
        else:
            last_window = (site.size(site.input(0), axis + 2) - 1) % stride + 1 if stride > 1 else 1
            total = kernel[axis] - last_window
            # Where the windows leave more than one element over, runtimes differ on where they start.
            require(total >= -1)
        totals.append(max(total, 0))
    less = [total // 2 for total in totals]
    more = [total - total // 2 for total in totals]
    return more + less if mode == b"SAME_LOWER" else less + more


def without_unused_outputs(site: Site) -> list[str]:
    count = len(site.node.output)
    needed = max((position + 1 for position in range(count) if site.is_used(position)), default=1)
    require(needed < count)
    results = site.again()
    del site.nodes[-1].output[needed:]
    return results[:needed]
