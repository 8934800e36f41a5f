"""The few requests of Linux's ptrace(2) that the tracer needs. Python has no binding for them."""

import ctypes
import platform
import struct

WAIT_FOR_THREADS_TOO = 0x40000000  # `__WALL`
EVENT_EXEC = 4
EVENT_STOP = 128
SYSCALL_STOP = 0x85  # SIGTRAP, with the bit that `PTRACE_O_TRACESYSGOOD` adds

_CONT = 7
_DETACH = 17
_SYSCALL = 24
_SEIZE = 0x4206
_LISTEN = 0x4208
_GET_SYSCALL_INFO = 0x420E
_OPTIONS = 0x1F  # TRACESYSGOOD, TRACEFORK, TRACEVFORK, TRACECLONE and TRACEEXEC
_ENTRY = 1
_EXIT = 2
# The number of read(2) differs among processors.
_READ = {"x86_64": 0, "aarch64": 63, "riscv64": 63, "loongarch64": 63}.get(platform.machine(), 3)

_libc = ctypes.CDLL(None, use_errno=True)


def _request(request: int, pid: int, address: int = 0, data: int = 0) -> bool:
    """False if it fails, as it does for a process that has just been killed."""
    return bool(_libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)) != -1)


def seize(pid: int) -> bool:
    """From now on, this process and all that it starts stop when they fork, start a program or get a signal."""
    return _request(_SEIZE, pid, data=_OPTIONS)


def resume(pid: int, signal: int = 0, *, stops_at_system_calls: bool = False) -> None:
    _request(_SYSCALL if stops_at_system_calls else _CONT, pid, data=signal)


def leave_stopped(pid: int) -> None:
    """It stays stopped, as after Ctrl-Z, until it gets SIGCONT."""
    _request(_LISTEN, pid)


def detach(pid: int) -> None:
    _request(_DETACH, pid)


class SystemCall:
    """The one at whose entry or exit a process has stopped."""

    def __init__(self, pid: int) -> None:
        info = ctypes.create_string_buffer(88)  # `struct ptrace_syscall_info`
        _request(_GET_SYSCALL_INFO, pid, len(info), ctypes.addressof(info))
        stop, number_or_result, self.descriptor, self.buffer = struct.unpack_from("B23xqQQ", info)
        self.begins_read: bool = stop == _ENTRY and number_or_result == _READ
        self.result: int | None = number_or_result if stop == _EXIT else None
