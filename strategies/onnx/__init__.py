"""Reads, writes and shrinks ONNX models."""
