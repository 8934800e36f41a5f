"""The one error that means: the user has to change something."""


class InputError(Exception):
    """Bad usage or input. The text says what happened and what to try next."""


class MissingTool(InputError):
    """A tool is not installed where it is looked for, or can't start."""
