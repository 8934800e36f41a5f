"""Benchmarks of `reduce -- COMMAND`."""
