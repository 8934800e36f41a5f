"""Workarounds: ways to avoid a bug without changing the tool. `table.py` lists them, and each has a file."""
