"""An op in a wider type, between casts."""

from typing import Any

# For these, a wider type only rounds less. Ops that compare, or have a default by type, are not among them.
_SMOOTH = (
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan atan2 sinh cosh tanh asinh "
    "acosh atanh erf erfc erfinv sigmoid log_sigmoid silu gelu mish pow hypot logaddexp logsumexp softmax log_softmax "
    "mean var std layer_norm group_norm linear matmul mm bmm addmm conv1d conv2d conv3d convolution avg_pool2d"
)
# For these, the narrow result is the wide one's lowest bits or, for booleans, whether that is other than zero.
_OF_INTEGERS = "add sub mul neg abs sum prod cumsum cumprod maximum minimum amax amin argmax argmin where"
OPS = f"{_SMOOTH} {_OF_INTEGERS}".split()


def replace(call: Any) -> Any:
    import torch

    tensors = {name: each for name, each in call.named.items() if torch.is_tensor(each) and name != "condition"}
    types = {each.dtype for each in tensors.values()}
    floats = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.float32: torch.float64}
    integers = dict.fromkeys((torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32), torch.int64)
    if len(types) != 1 or call.named.get("dtype") is not None:
        return NotImplemented
    narrow = types.pop()
    wide = (floats | integers).get(narrow)
    result = call.again()
    if wide is None or not torch.is_tensor(result) or (narrow in integers and result.is_floating_point()):
        return NotImplemented
    # PyTorch first wraps a number into a narrow integer type, and a power does not wrap around.
    has_number = any(name in call.named and name not in tensors for name in ("self", "other", "alpha"))
    if narrow in integers and (call.name == "pow" or (has_number and call.name not in ("add", "sub", "mul"))):
        return NotImplemented
    if narrow == torch.bool and has_number:
        return NotImplemented
    return call.again(**{name: each.to(wide) for name, each in tensors.items()}).to(result.dtype)
