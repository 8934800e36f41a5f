"""`--reference-with iree-f32`: IREE's vmvx backend, which has no 16-bit floats, on the program promoted to f32."""

from functools import cached_property

from oracles.tools.iree import VMVX, Iree


class IreeF32(Iree):
    """It stands in for vmvx where that can't compile a program."""

    is_default, computes_halves_in_f32 = False, True
    as_reference = "IREE's vmvx backend, with 16-bit floats computed in f32"

    @cached_property
    def flags(self) -> list[str]:
        return [*VMVX, "--iree-input-promote-f16-to-f32", "--iree-input-promote-bf16-to-f32"]
