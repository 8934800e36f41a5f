"""Ways to write an ONNX model differently, with the same results, so that a tool's bug no longer meets it."""
