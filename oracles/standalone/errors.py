class InputError(Exception):
    """Bad usage or input. The text says what happened and what to try next."""
