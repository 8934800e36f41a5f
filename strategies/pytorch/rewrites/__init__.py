"""For `fix`: other ways to write an exported PyTorch program, or one of its ops."""
