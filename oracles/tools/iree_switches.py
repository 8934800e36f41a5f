"""The flags of iree-compile that are worth a try against wrong results, and those that choose a backend."""

from collections.abc import Callable, Collection, Iterator, Sequence

VMVX = "--iree-hal-target-backends=vmvx"
GENERIC_CPU = "--iree-llvmcpu-target-cpu=generic"
HOST_CPU = "--iree-llvmcpu-target-cpu=host"
# Defaults differ from release to release, so a switch is tried both ways where either may help.
_SWITCHES = (
    "--iree-opt-level=O0",
    "--iree-opt-level=O2",
    "--iree-opt-data-tiling=false",
    "--iree-opt-data-tiling=true",
    "--iree-dispatch-creation-enable-aggressive-fusion=false",
    "--iree-dispatch-creation-fuse-multi-use=false",
    "--iree-opt-const-eval=false",
    "--iree-llvmcpu-enable-ukernels=none",
    "--iree-llvmcpu-reassociate-fp-reductions=false",
    "--iree-rocm-enable-ukernels=none",
)
_BACKENDS = {"iree-llvmcpu-": "llvm-cpu", "iree-rocm-": "rocm"}


def to_try(flags: Sequence[str], known: Collection[str]) -> Iterator[str]:
    """Those that this build knows, that concern its backend, and that `flags` do not hold already."""
    # A flag for data tiling in one phase is not turned off by the general one.
    of_phases = (flag for flag in flags if _name(flag).endswith("-data-tiling") and not turns_off(flag))
    yield from (off for flag in of_phases if (off := f"--{_name(flag)}=false") not in _SWITCHES)
    for switch in _SWITCHES:
        backend = next((name for start, name in _BACKENDS.items() if _name(switch).startswith(start)), "")
        is_given = switch in flags or switch.removesuffix("=true") in flags
        if _name(switch) in known and not is_given and backend in " ".join(flags):
            yield switch


def turns_off(switch: str) -> bool:
    return switch.endswith(("=false", "=none", "=O0"))


def worth_trying_alone(switches: Sequence[str], cures: Callable[..., bool | None]) -> list[str]:
    """Switches seldom help. Those that turn something off are tried alone only if all of them together may."""
    off = list(filter(turns_off, switches))
    return [each for each in switches if each not in off] if off and cures(*off) is False else list(switches)


def with_switches(flags: Sequence[str], switches: Sequence[str]) -> tuple[str, ...]:
    return (*(flag for flag in flags if _name(flag) not in map(_name, switches)), *switches)


def on_vmvx(flags: Sequence[str]) -> tuple[str, ...]:
    """The same flags, for the reference backend."""
    targets = ("iree-hal-target-", "iree-hal-local-target-", "@")
    return (*(flag for flag in flags if not _name(flag).startswith(targets)), VMVX)


def _name(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]
