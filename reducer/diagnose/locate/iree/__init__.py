"""The locating steps that only IREE has: the failing phase, the failing dispatch, and flags that avoid the bug."""
