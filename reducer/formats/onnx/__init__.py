"""ONNX models, binary or as text."""
