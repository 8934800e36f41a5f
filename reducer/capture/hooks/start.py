"""This is copied to `sitecustomize.py` in a folder on PYTHONPATH, so that every Python of the command imports it.

It installs the hooks, and then gives way to the user's own `sitecustomize`. Any Python must be able to parse it.
"""

import os
import sys


def _start():  # type: () -> None
    folder = os.path.dirname(__file__)
    place = sys.path.index(folder)
    # If the command has set PYTHONPATH itself, the tracer has swapped the names of these two variables.
    users_path = os.environ.get("IR_REDUCER", folder)
    if users_path != folder:
        sys.path[place + 1 : place + 1] = [os.path.abspath(each) for each in users_path.split(os.pathsep) if users_path]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, users_path]))
    os.environ["IR_REDUCER"] = folder
    try:
        if sys.version_info >= (3, 9):  # noqa: UP036
            __import__("_ir_reducer_hooks").install()
    finally:
        sys.path[:] = [each for each in sys.path if each != folder]
    del sys.modules["sitecustomize"]
    # If the user has none, this raises the ImportError that Python expects and ignores.
    __import__("sitecustomize")


if __name__ == "sitecustomize":
    _start()
