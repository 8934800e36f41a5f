"""Exported PyTorch programs: real bugs, PyTorch's own minifier, and healthy programs."""
