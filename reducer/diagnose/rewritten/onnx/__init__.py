"""What the judge and the loop of `fix` need to know of ONNX models."""
