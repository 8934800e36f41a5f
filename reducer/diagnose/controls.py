"""The words for a failure that needs no input, until triage takes them from `confirm.controls`."""

from reducer.diagnose.confirm.controls import ControlResult

NEEDS_NO_INPUT = ControlResult.NEEDS_NO_INPUT.value
