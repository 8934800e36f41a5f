"""MLIR in custom syntax that no tool at hand reads. Names, braces and symbols look the same in every dialect."""
