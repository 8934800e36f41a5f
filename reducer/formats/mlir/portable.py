"""Turns StableHLO's portable form, as JAX exports it, back into plain StableHLO."""

import os
from pathlib import Path

from oracles.opt import LOCATIONS, Opt
from reducer import files

FROM_AN_EXPORT = (
    "For a serialised jax.export, this prints it: "
    'print(jax.export.deserialize(bytearray(open(FILE, "rb").read())).mlir_module())'
)


def deserialised(opt: Opt, file: Path, out: Path) -> bool:
    """Writes the file to `out` as plain StableHLO. Returns whether `opt` could do that."""
    if opt.run(file, out, ["--stablehlo-deserialize", LOCATIONS]).ok:
        return True
    # iree-opt has that pass only within a pipeline, so its result is taken from the pipeline's dumps.
    with files.work_folder() as dumps:
        dumping = "--mlir-print-ir-after-all", "--mlir-print-ir-after-change", f"--mlir-print-ir-tree-dir={dumps}"
        opt.run(file, Path(os.devnull), ["--iree-stablehlo-input-transformation-pipeline", LOCATIONS, *dumping])
        for dump in dumps.glob("*/*vhlo-legalize-to-stablehlo.mlir"):
            return bool(out.write_bytes(dump.read_bytes()))
    return False
