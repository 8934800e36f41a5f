"""Reads a stored failure so that it compares equal to the same failure as it is seen today."""

import re
from dataclasses import replace
from typing import Any

from oracles.standalone import diagnostics, stack
from oracles.standalone.failure import Failure

_QUOTED_WORD = re.compile(r"""['"(]([^'"()\s]{1,400})['")]""")


def read(stored: dict[str, Any]) -> Failure:
    failure = Failure.from_json(stored)
    if "names" not in stored:
        # The first release did not record which words were names in the model. Any quoted word may have been one.
        failure = replace(failure, names=tuple(_QUOTED_WORD.findall(failure.message)))
    # Earlier releases kept some locations in the message, and the frames that only raise the signal in the stack.
    return replace(
        failure, message=diagnostics.without_location(failure.message), frames=stack.below_raising(failure.frames)
    )
