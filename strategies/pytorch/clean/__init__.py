"""Writes a `.pt2` anew from its parsed values, so that loading it runs nothing of the file's choosing.

`torch.export.load` unpickles objects, evaluates size expressions, and pastes names and strings into Python that it
compiles. Nothing is copied through here but numbers and the bytes of tensors: a field that these modules do not write
is not in the copy.
"""


class NeedsTrust(Exception):
    """The file holds something that a clean copy can't. The text says what."""
