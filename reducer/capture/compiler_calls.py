"""Records one run of a compiler that is a program of its own, such as `mlir-opt`, while the tracer holds it stopped."""

import os
import re
import shutil
import time
from pathlib import Path

from oracles.programs import is_compiler
from reducer.capture import ptrace
from reducer.capture.hooks import journal

_OUTPUT_FLAGS = ("-o", "--o")
_PIPE = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/(\d+)")
_LONGEST_NAME = 15  # The kernel cuts the name of a process there.


def words_of_compiler(pid: int) -> list[str] | None:
    """The command of a process that has just started a compiler, with the program as the user would run it."""
    words = [os.fsdecode(word) for word in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:-1]]
    name = os.fsdecode(Path(f"/proc/{pid}/comm").read_bytes().removesuffix(b"\n"))
    # For a script, the kernel has put its interpreter first, perhaps with a flag.
    for place, word in enumerate(words[:3]):
        if is_compiler(word) and os.path.basename(word)[:_LONGEST_NAME] == name:
            found = word if os.sep in word else shutil.which(word, path=variables_of(pid).get("PATH"))
            program = os.path.join(os.readlink(f"/proc/{pid}/cwd"), found or os.readlink(f"/proc/{pid}/exe"))
            return [os.path.normpath(program), *words[place + 1 :]]
    return None


def variables_of(pid: int) -> dict[str, str]:
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}


class CompilerCall:
    """The compiler's input is a file, which is copied at once, or a pipe, of which we copy what the compiler reads."""

    def __init__(self, pid: int, words: list[str], ancestors: list[int]) -> None:
        self.words = words
        self.record = f"{pid}-{time.time_ns()}"
        self._pid = pid
        self._reading: ptrace.SystemCall | None = None
        cwd = Path(os.readlink(f"/proc/{pid}/cwd"))
        variables = variables_of(pid)
        self._home = journal.folder / "files" / self.record
        self._pipe = ""  # What /proc calls the pipe, until the compiler has read to its end.

        place = _place_of_input(words, cwd)
        piped = _PIPE.fullmatch(words[place]) if place else None
        if place and not piped:
            source = cwd / words[place]
            journal.require_room(source.stat().st_size)
            self._file = self._home / f"input{source.suffix.lower()}"
            self._home.mkdir()
            journal.copy_with_weights(source, self._file)
        else:
            self._pipe = os.readlink(f"/proc/{pid}/fd/{(piped and piped[1]) or 0}")
            self._file = self._home / "input"
            self._home.mkdir()
            self._file.touch()
        journal.write(
            "program",
            record=self.record,
            file=str(self._file.relative_to(journal.folder)),
            tool={"command": _template(words, place, cwd, variables)},
            where=str(cwd / words[place]) if place and not piped else "",
            test=journal.current_test(variables),
            ancestors=ancestors,
        )

    @property
    def is_reading(self) -> bool:
        return bool(self._pipe)

    def see_system_call(self) -> None:
        call = ptrace.SystemCall(self._pid)
        begun = self._reading
        self._reading = call if call.begins_read else None
        if begun is None or call.result is None or call.result < 0:
            return
        if os.readlink(f"/proc/{self._pid}/fd/{begun.descriptor}") != self._pipe:
            return
        if call.result == 0:
            self._pipe = ""
            return
        with open(f"/proc/{self._pid}/mem", "rb", buffering=0) as memory, self._file.open("ab") as copy:
            memory.seek(begun.buffer)
            copy.write(memory.read(call.result))

    def end(self, status: int) -> None:
        """`status` is negative for a signal."""
        journal.write("compiler ended", record=self.record, status=status)
        if status == 0 and not journal.options()["keeps_passing"]:
            shutil.rmtree(self._home)

    def hand_over(self, inner: "CompilerCall") -> None:
        """This one is only a wrapper, such as pip's, of the program that does the work."""
        self._pipe = ""
        journal.write("wrapped", record=inner.record, wrapper=self.record)


def _place_of_input(words: list[str], cwd: Path) -> int:
    """0 if no word names the input. A file that follows a flag may be its value, so any other is preferred."""
    places = [
        place
        for place in range(1, len(words))
        if words[place - 1] not in _OUTPUT_FLAGS
        and (_PIPE.fullmatch(words[place]) or os.path.isfile(cwd / words[place]))
    ]
    surely = [place for place in places if not re.fullmatch(r"-[^=]+", words[place - 1])]
    return (surely or places or [0])[-1]


def _template(words: list[str], place: int, cwd: Path, variables: dict[str, str]) -> list[str]:
    """The command with `{}` for its input, as it can be run from our own working folder."""
    template = [words[0]]
    for number, word in enumerate(words[1:], 1):
        flag, has_value, _ = word.partition("=")
        if number == place:
            word = "{}"
        elif words[number - 1] in _OUTPUT_FLAGS:  # The line that we print must not overwrite what the build has made.
            word = os.devnull
        elif flag in _OUTPUT_FLAGS and has_value:
            word = f"{flag}={os.devnull}"
        elif cwd != Path.cwd():
            word = _with_full_paths(word, cwd)
        template.append(word)
    if not place:
        template.insert(1, "{}")
    libraries = variables.get("LD_LIBRARY_PATH")
    if libraries and libraries != os.environ.get("LD_LIBRARY_PATH"):
        return ["env", f"LD_LIBRARY_PATH={libraries}", *template]
    return template


def _with_full_paths(word: str, cwd: Path) -> str:
    """A path may stand within a flag or a pass pipeline."""

    def full(path: str) -> str:
        return str(cwd / path) if os.path.isfile(cwd / path) else path

    return re.sub(r"(?<=[=@])[^=@{}(), ]+", lambda found: full(found[0]), full(word))
