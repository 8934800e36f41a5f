"""How long a control run may take. A tool may hang on an empty file, and that must not use up --max-time."""

from reducer.runs.service import Runs

_LEAST_SECONDS = 30.0
_MOST_SHARE_OF_TIME_LEFT = 0.1


def seconds_for_control(runs: Runs, seconds_of_file: float = 0.0) -> float:
    """`seconds_of_file` is how long the tool took on the user's file, if that is known yet."""
    least = min(_LEAST_SECONDS, _MOST_SHARE_OF_TIME_LEFT * runs.seconds_left)
    return max(least, 2 * seconds_of_file, 1.0)
