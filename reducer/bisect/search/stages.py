"""How far a run got. A version that stops before the bug could show says nothing about the bug."""

import re
from enum import IntEnum


class RunStage(IntEnum):
    """The stages of a run, in order."""

    START = 0  # the tool starts, and takes its flags
    READ = 1  # it reads the file
    COMPILE = 2
    RUN = 3
    RESULTS = 4  # it has given output that can be compared or searched


# The words of interpreters, loaders and flag parsers. Other tools are found out by a run on an empty program.
_NOT_STARTED = re.compile(
    r"(?m)^(?:ModuleNotFoundError|ImportError|SyntaxError|IndentationError): .*"
    r"|^[^:\n]{1,200}: (?:can't open file |No module named |error while loading shared libraries).*"
    r"|^(?:\S*/)?(?:ba|da|z)?sh: (?:\d+: )?(?:cannot open |[^:\n]{1,200}: No such file or directory).*"
    r"|(?:Unknown command line argument|unrecognized arguments:|unrecognized option|[Nn]o such option).*"
    r"|'[\w-]{1,200}' does not refer to a registered pass"
)
_NOT_READ = re.compile(
    r"Unsupported model IR version|ir_version.{0,20} is higher than|Opset \d+ is under development"
    r"|custom op '[\w.]+' is unknown|[Dd]ialect `\w+' not found|bytecode version \d+ is newer|\bParseError: "
    r"|^expected '[^']+'"
)
_OF_BUILTIN = {"import": RunStage.READ, "run": RunStage.RUN}


def start_failure(stderr: str) -> str:
    """The line which says that the tool did not start, if there is one."""
    found = _NOT_STARTED.findall(stderr[-(1 << 16) :])
    return str(found[-1])[:300] if found else ""


def stage_named(message: str, builtin_stage: str) -> RunStage:
    """The stage of a failure, as far as the tool itself tells."""
    return RunStage.READ if _NOT_READ.search(message) else _OF_BUILTIN.get(builtin_stage, RunStage.COMPILE)
