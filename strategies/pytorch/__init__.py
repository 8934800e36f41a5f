"""Strategies for exported PyTorch programs. Nothing here imports torch."""
