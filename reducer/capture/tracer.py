"""`python -m reducer.capture.tracer FOLDER COMMAND...` runs the command, and sees each program that it starts.

A shell may start a compiler by its full path, where no stand-in on PATH would be asked. So this uses ptrace, as
`strace -f` does. A process stops only when it forks, starts a program or gets a signal, which costs it next to nothing.
"""

import contextlib
import itertools
import mmap
import os
import re
import signal
import stat
import sys
from functools import cache
from pathlib import Path

from reducer.capture import compiler_calls, ptrace
from reducer.capture.compiler_calls import CompilerCall
from reducer.capture.hooks import journal

_STOPPING = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_LEAK_SANITIZER = (b"does not work under ptrace", b"libasan.so", b"liblsan.so", b"libclang_rt.asan")
# The first holds the folder of the hooks, and so does the second unless the command sets it. They are of one length.
_SPARE = b"IR_REDUCER"
_PYTHONPATH = b"PYTHONPATH"


def with_hooks(folder: Path) -> dict[str, str]:
    """Our variables, with those under which every Python of the command installs the hooks."""
    site = str(folder / "site")
    path = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, _SPARE.decode(): site}


def main(folder: Path, command: list[str]) -> None:
    journal.folder = folder
    wait, go = os.pipe()
    child = os.fork()
    if not child:
        os.close(go)
        os.read(wait, 1)
        _become(command, with_hooks(folder))
    # The command decides what these do. If they ended the tracer, it would lose those that were sent to it too.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "linux" or not ptrace.seize(child):
        text = "Only calls from Python were recorded: this system does not let us follow other programs by ptrace."
        journal.write("problem", text=text, test="")
    os.close(go)
    journal.write("command ended", status=_Tracer().follow(child))


def _become(command: list[str], variables: dict[str, str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        print(f"Can't run {command[0]}: {error.strerror}.", file=sys.stderr, flush=True)
    os._exit(127)


class _Tracer:
    def __init__(self) -> None:
        self._calls: dict[int, CompilerCall] = {}  # by process id
        self._ancestors: set[int] = set()  # of those. Their exit statuses tell whether a failure was expected.

    def follow(self, command: int) -> int:
        """Returns its exit status, which is negative for a signal."""
        flags = ptrace.WAIT_FOR_THREADS_TOO if sys.platform == "linux" else 0
        while True:
            pid, status = os.waitpid(-1, flags)
            if os.WIFSTOPPED(status):
                self._stopped(pid, os.WSTOPSIG(status), event=status >> 16)
                continue
            code = os.waitstatus_to_exitcode(status)
            with journal.guarded("The end of a process"):
                self._ended(pid, code)
            if pid == command:
                return code

    def _stopped(self, pid: int, number: int, event: int) -> None:
        if event == ptrace.EVENT_STOP and number in _STOPPING:
            ptrace.leave_stopped(pid)
            return
        is_signal = not event and number != ptrace.SYSCALL_STOP
        may_let_go = False
        # We may not look into a process that has been killed meanwhile, or whose program we can't read.
        with journal.guarded("A compiler's input"), contextlib.suppress(PermissionError, ProcessLookupError):
            if event == ptrace.EVENT_EXEC:
                self._started_program(pid)
            elif number == ptrace.SYSCALL_STOP:
                self._calls[pid].see_system_call()
            may_let_go = not is_signal and event in (0, ptrace.EVENT_EXEC) and _checks_for_leaks(pid)
        is_reading = pid in self._calls and self._calls[pid].is_reading
        if may_let_go and not is_reading:
            ptrace.detach(pid)
        else:
            ptrace.resume(pid, number if is_signal else 0, stops_at_system_calls=is_reading)

    def _started_program(self, pid: int) -> None:
        program = Path(os.readlink(f"/proc/{pid}/exe"))
        if re.match(r"python|pypy", program.name):
            _keep_hooks_on_path(pid)
        if os.stat(f"/proc/{pid}/exe").st_mode & stat.S_ISUID and os.geteuid():
            journal.write("problem", text=f"{program} had none of its privileges, since it was traced.", test="")
        words = compiler_calls.words_of_compiler(pid)
        if words is None:
            return
        ancestors = _ancestors_of(pid)
        self._ancestors.update(ancestors)
        call = CompilerCall(pid, words, ancestors)
        outer = next((self._calls[each] for each in (pid, *ancestors) if each in self._calls), None)
        if outer and outer.words[1:] == words[1:]:
            outer.hand_over(call)
        self._calls[pid] = call

    def _ended(self, pid: int, status: int) -> None:
        if pid in self._calls:
            self._calls.pop(pid).end(status)
        if status < 0 or pid in self._ancestors:
            self._ancestors.discard(pid)
            journal.write("process ended", process=pid, status=status)


def _status_of(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat, each at its number in proc(5)."""
    return [b"", b"", b"", *Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()]


def _ancestors_of(pid: int) -> list[int]:
    found = []
    with contextlib.suppress(OSError):
        parent = int(_status_of(pid)[4])
        while parent not in (0, 1, os.getpid()):
            found.append(parent)
            parent = int(_status_of(parent)[4])
    return found


def _keep_hooks_on_path(pid: int) -> None:
    """A line such as `PYTHONPATH=src python train.py` drops the hooks. Swapping two names in memory puts them first.

    `hooks/start.py` then gives the process the path that it asked for.
    """
    site = os.fsencode(journal.folder / "site")
    entries = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    variables = {name: value for name, _, value in (entry.partition(b"=") for entry in entries)}
    if variables.get(_PYTHONPATH, b"").partition(b":")[0] == site:
        return
    words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    flags = itertools.takewhile(lambda word: word.startswith(b"-"), words[1:])
    if any(re.match(rb"-[A-Za-z]*[SIE]", flag) for flag in flags):  # It imports no `sitecustomize` of ours.
        return
    if variables.get(_SPARE) != site:
        journal.write(
            "problem", text="A Python process was given none of our variables, so it was not recorded.", test=""
        )
        return
    swapped = {_SPARE: _PYTHONPATH, _PYTHONPATH: _SPARE}
    renamed = (swapped.get(name, name) + equals + value for name, equals, value in (e.partition(b"=") for e in entries))
    with open(f"/proc/{pid}/mem", "wb", buffering=0) as memory:
        memory.seek(int(_status_of(pid)[50]))
        memory.write(b"\0".join(renamed))


def _checks_for_leaks(pid: int) -> bool:
    """LeakSanitizer, which is part of ASan, traces its own process at the exit, and fails if we do."""
    status = os.stat(f"/proc/{pid}/exe")
    return _has_leak_sanitizer(os.readlink(f"/proc/{pid}/exe"), status.st_mtime_ns)


@cache
def _has_leak_sanitizer(program: str, _: int) -> bool:
    with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(text) >= 0 for text in _LEAK_SANITIZER)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
