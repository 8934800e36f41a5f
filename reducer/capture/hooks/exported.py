"""What the hooks share whose tools take an `ExportedProgram`."""

from __future__ import annotations

import os
import time
import warnings
from typing import Any

from . import journal
from .program import Program, settings


def recorded(exported: Any, builtin: str, options: dict[str, Any]) -> Program | None:
    import torch

    with journal.guarded("An exported program"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        size = sum(each.numel() * each.element_size() for each in exported.state_dict.values())
        key = (os.getpid(), time.time_ns())
        file = journal.stored(key, "model.pt2", lambda path: torch.export.save(exported, str(path)), size)
        return Program(file, builtin=builtin, settings=settings(options))
    return None
