"""The part of an opened file that chooses the values on which its program is run.

An *input set* has a value for each input of the program, and is saved as an `.npz` file. Values that the user did not
give with `--inputs` are made up from a fixed seed.
"""

from collections.abc import Iterator
from pathlib import Path

from oracles.standalone.failure import Failure


class InputData:
    """The values on which a file's program is run."""

    def input_sets(self) -> Iterator[Path | None]:
        """The input sets to try in turn for the first run, or a single None if the tool needs no inputs.

        The search goes on with the last set that was taken from this iterator.
        """
        raise NotImplementedError

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        """Steers the inputs so that the program takes other branches.

        After each step of this iterator, `input_sets` gives sets that take branches which they did not take before.
        After the last step they are as at first. With `first_too`, one step holds all sets to the first set's branches.
        """
        yield from ()

    def made_up_parameters(self, failure: Failure) -> list[str]:
        """The inputs whose values we made up, and which give the failing op its sizes, axes or positions."""
        return []
