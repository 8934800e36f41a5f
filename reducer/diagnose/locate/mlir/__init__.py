"""The locating steps for tools that run MLIR passes: the failing pass, a repro of it alone, and the bad rewrite."""
