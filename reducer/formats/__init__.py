"""What the engine needs to know about each file format: MLIR, ONNX and PyTorch. Here strategies meet tools.

A format has three parts, whose interfaces are at the top of this package and which its own folder implements:

- a `FileFormat` (`row.py`) is its row in `table.py`, and recognises and opens its files;
- a `Source` (`source.py`) is one opened file, with an object for each job that is done on it;
- a `Format` (`format.py`) is what the engine drives while it reduces the program in that file.
"""
