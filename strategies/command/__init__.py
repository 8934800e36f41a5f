"""Strategies for a command line: its flags, passes and pass options."""
