"""Lets `--resume` recognise the tool of a reduction that an earlier release saved."""

from pathlib import Path

from reducer.stored import fingerprint


def is_same_program(program: Path, stored: object) -> bool:
    """Whether a program is still the one of which a saved run holds the fingerprint `stored`."""
    if isinstance(stored, list):
        # Release 1a56170 stored the size and the time of every program, even of a script.
        status = program.stat()
        return stored == [status.st_size, status.st_mtime_ns]
    return stored == fingerprint.of_program(program)
