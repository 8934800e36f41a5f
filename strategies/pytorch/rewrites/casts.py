"""An op with the casts spelled out that PyTorch makes by itself."""

from typing import Any

_WITH_DTYPE = "sum prod cumsum cumprod mean softmax log_softmax"
_PROMOTING = "add sub mul div pow remainder fmod maximum minimum atan2 eq ne lt le gt ge where"
OPS = f"{_WITH_DTYPE} {_PROMOTING}".split()


def replace(call: Any) -> Any:
    import torch

    dtype = call.named.get("dtype")
    if dtype is not None:
        # Without the argument, a sum of integers is made in int64. Its lowest bits are the same.
        return call.again(self=call.named["self"].to(dtype), dtype=None).to(dtype)
    names = [name for name in ("self", "other", "exponent") if name in call.named]
    if len(names) != 2:
        return NotImplemented
    common = torch.result_type(*(call.named[name] for name in names))
    # An op on 16-bit floats keeps a single number in float32, which a cast would round.
    if common in (torch.float16, torch.bfloat16):
        return NotImplemented
    tensors = [name for name in names if torch.is_tensor(call.named[name]) and call.named[name].dtype != common]
    return call.again(**{name: call.named[name].to(common) for name in tensors})
