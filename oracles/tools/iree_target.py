"""The flags that choose IREE's target. Ours yield to the user's."""

from collections.abc import Sequence

_BY_DRIVER = {"cuda": "cuda", "hip": "rocm", "vulkan": "vulkan-spirv", "metal": "metal-spirv"}
# A flag that names a GPU means nothing to any other backend.
_BY_FLAG = {
    "iree-cuda-target": "cuda",
    "iree-hip-target": "rocm",
    "iree-rocm-target": "rocm",
    "iree-vulkan-target": "vulkan-spirv",
    "iree-metal-target-platform": "metal-spirv",
}
# IREE takes `host` for the CPU or its features only if the other is `host` or unset, and a triple has CPUs of its own.
_CHOOSE_A_CPU = {"iree-llvmcpu-target-cpu", "iree-llvmcpu-target-cpu-features", "iree-llvmcpu-target-triple"}


def chooses_target(flag: str) -> bool:
    name = flag.lstrip("-").partition("=")[0]
    return name in _BY_FLAG or name in _CHOOSE_A_CPU or name.startswith(("iree-hal-target-", "iree-hal-local-target-"))


def with_defaults(given: Sequence[str], device: str | None) -> list[str]:
    """The user's flags, after those of ours that they leave open."""
    names = [flag.lstrip("-").partition("=")[0] for flag in given if flag.startswith("-")]
    is_hidden = any(flag.startswith("@") for flag in given)  # a response file
    if is_hidden or {"iree-hal-target-backends", "iree-hal-target-device"}.intersection(names):
        return list(given)
    if "iree-hal-local-target-device-backends" in names:  # IREE ignores it beside --iree-hal-target-backends
        return ["--iree-hal-target-device=local", *given]
    if device and device.partition(":")[0] == "amdgpu":  # the backend's own name, rocm, stands for the hip driver
        return ["--iree-hal-target-device=amdgpu", *given]
    named = (_BY_FLAG[name] for name in names if name in _BY_FLAG)
    if backend := _BY_DRIVER.get(device.partition(":")[0]) if device else next(named, None):
        return [f"--iree-hal-target-backends={backend}", *given]
    cpu = [] if _CHOOSE_A_CPU.intersection(names) else ["--iree-llvmcpu-target-cpu=generic"]
    return ["--iree-hal-target-backends=llvm-cpu", *cpu, *given]
