"""Reads, prints and shrinks MLIR in generic form, for any dialect."""
