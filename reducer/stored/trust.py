"""A report may come from a stranger, so what it names is run or read only if this user has done so before.

The tool's field `trust_run_line` is the option `--trust`. It lets a model run its own code, such as its `// RUN:` line.

The record of that lies in the user's own state folder. It is a set of empty files, each named by the hash of one fact.
So it holds no command in the clear, and any number of processes can add to it at once.
"""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from oracles.errors import InputError
from oracles.spec import Bug, Tool
from reducer import files
from reducer.stored import reach
from reducer.stored.json_files import to_json
from reducer.stored.report import DerivedFile, Report
from reducer.terminal.progress import Progress
from reducer.wording import escaped, listed

# The options that only say what to look for, or choose among our own tools. Any other, and any new one, needs trust.
_HARMLESS = {
    "texts",
    "regexes",
    "crash",
    "hang",
    "out_of_memory",
    "nondeterministic",
    "emits",
    "mismatch",
    "slower",
    "slower_compile",
    "metric",
    "threads",
    "rtol",
    "atol",
    "reference_with",
    "test_must_fail",
    "any_match",
    "builtin",
    "entry",
    "dims",
    "backward",
}
INPUTS, ORIGINAL, SCRIPT = "the repro's inputs", "the unreduced file", "the repro's Python script"
_unwritten: set[Path] = set()  # facts that the state folder did not take, which still hold for this process


class UntrustedReport(InputError):
    """A report names something to run or read that this user has not agreed to."""


@dataclass(frozen=True)
class Request:
    """One thing that a report would have us run or read.

    It is known if the record has it with all of the same `contents`. It is also known at the `place` where the user
    made this very report, so that they can go on after they have rebuilt their compiler or edited their script.
    """

    shown: str
    # These two may be any value that JSON can hold, since they are only hashed.
    what: object
    place: object = None
    # This gives the files that it can use: the name of each, and a value that changes when the file does.
    contents: Callable[[], dict[str, str]] = field(default=dict, compare=False)
    is_command: bool = False

    @property
    def is_known(self) -> bool:
        if not _has(self.what):
            return False
        if self.place and _has(self.what, self.place):
            return True
        return all(_has(self.what, name, identity) for name, identity in self.contents().items())

    def remember(self, *, is_made_here: bool = False) -> None:
        # `is_known` needs `what` by itself, so that comes last. A record that was cut short then vouches for nothing.
        for name, identity in self.contents().items():
            _add(self.what, name, identity)
        if self.place and is_made_here:
            _add(self.what, self.place)
        _add(self.what)


@dataclass(frozen=True)
class Consent:
    """How the user can agree to a report: ahead with `--trust`, or when `progress` asks."""

    is_given: bool = False
    progress: Progress = field(default_factory=Progress)

    def settle(self, report: Path, needed: Sequence[Request], optional: Sequence[Request] = ()) -> None:
        """Afterwards, all of `needed` is known. The caller does without each of `optional` that is not."""
        lacking = [each for each in needed if not each.is_known]
        unknown = [*lacking, *(each for each in optional if not each.is_known)]
        is_worth_asking = bool(lacking) or any(each.is_command for each in unknown)
        if not (self.is_given or is_worth_asking):
            return
        text = _described(report, unknown)
        if self.is_given or self.progress.agrees(f"{text}\nGo on?"):
            for each in unknown:
                each.remember()
        elif lacking:
            raise UntrustedReport(f"{text}\nNothing was run. If you trust the report and its folder, give --trust.")


def of_tool(report: Report, tool: Tool | None) -> list[Request]:
    options = active_options(tool) if tool else {}
    return [_to_run(report, options, tool)] if tool and options else []


def of_bug(report: Report, bug: Bug) -> list[Request]:
    """One for each script or shell line, since a command such as `attach` may use only some of them."""
    return [_to_run(report, {name: value}, bug) for name, value in active_options(bug).items()]


def of_derived(report: Report, made: DerivedFile | None) -> list[Request]:
    """For a further repro that was made from the first one, such as the IR before the failing pass.

    Its command is run only if the report has a failure for it. That run may be in a sandbox, so the record keeps it
    apart from the same command as the user would type it.
    """
    if not (made and made.failure):
        return []
    requests = of_tool(report, Tool(command=tuple(made.command)))
    return [replace(each, what=["derived", each.what]) for each in requests]


def of_file(report: Report, role: str, path: Path) -> Request:
    """To use a file together with the repro of this report. `role` ends the sentence "use it as ..."."""
    shown = f"use {path.resolve()} as {role}"
    return Request(shown, [role, report.sha256], str(path.resolve()), lambda: {"": reach.identity(path.resolve())})


def of_file_itself(repro: Path) -> Request:
    """To let the repro run its own code, as a stored `--trust` asks. It holds only for the very bytes trusted."""
    return Request(f"run whatever {repro} itself asks for, as --trust does", ["trusted", files.digest(repro)])


def are_known(requests: Iterable[Request]) -> bool:
    return all(each.is_known for each in requests)


def believed(tool: Tool, repro: Path) -> Tool:
    """A stored tool, without any trust in the file that this user did not give."""
    if tool.trust_run_line and not of_file_itself(repro).is_known:
        return replace(tool, trust_run_line=False)
    return tool


def active_options(spec: Bug | Tool) -> dict[str, Any]:
    """Those that are given, and can start a program or name a file."""
    blank = type(spec)()
    names = [each.name for each in fields(spec) if each.name not in _HARMLESS and each.name != "trust_run_line"]
    return {name: getattr(spec, name) for name in names if getattr(spec, name) != getattr(blank, name)}


def remember_typed(bug: Bug, tool: Tool) -> None:
    """The user is running these in the working folder."""
    for request in (*of_bug(Report(), bug), *of_tool(Report(), tool)):
        request.remember()


def remember_report(report: Report, repro: Path) -> None:
    """We have just written it, from runs that the user asked for. Never call this on one that was read from disk."""
    requests = [
        *of_bug(report, report.bug),
        *of_tool(report, report.tool),
        *of_tool(report, report.commands.minimal_tool),
    ]
    requests += [*of_derived(report, report.location.imported), *of_derived(report, report.location.one_pass)]
    requests.append(of_file(report, ORIGINAL, Path(report.input)))
    if report.inputs:
        requests.append(of_file(report, INPUTS, repro.with_name(report.inputs)))
    if report.commands.script:
        requests.append(of_file(report, SCRIPT, repro.with_name(report.commands.script.file)))
    if report.tool.trust_run_line:
        requests.append(of_file_itself(repro))
    for request in requests:
        request.remember(is_made_here=True)


def of_inputs(report: Report, repro: Path, inputs: Path) -> list[Request]:
    return [] if is_at(inputs, files.inputs_of(repro)) else [of_file(report, INPUTS, inputs)]


def is_at(path: Path, usual: Path) -> bool:
    """Whether a file is the one that we would look for anyway. A link to elsewhere is a stranger's choice."""
    return os.path.realpath(path) == os.path.join(os.path.realpath(usual.parent), usual.name)


def usual_place(listed_repro: str, out: Path) -> Path:
    """Where `--all` puts a further bug's repro: `m.reduced.bug2.mlir` beside `m.reduced.mlir`."""
    number = re.search(r"\.bug\d+$", Path(listed_repro).stem)
    return out.with_suffix(f"{number[0] if number else '.bug'}{out.suffix}")


def folder() -> Path:
    import platformdirs

    # A relative path would lead into whatever folder we are run in, where a stranger could have laid a record.
    named = os.environ.get("REDUCER_CACHE_DIR", "")
    state = named if os.path.isabs(named) else platformdirs.user_state_dir("ir-reducer")
    return Path(os.path.expanduser("~"), state, "trusted")


def _to_run(report: Report, options: dict[str, Any], spec: Bug | Tool) -> Request:
    flags = {each.name: each.metadata.get("flag", "") for each in fields(spec)}
    texts: list[str] = []
    parts: list[str] = []
    for name, value in options.items():
        words = [str(each) for each in value] if isinstance(value, tuple) else [str(value)]
        # A `--python` runs only our own scripts, and those import nothing from the working folder.
        is_own_python = name == "python" and os.path.isabs(value)
        if not is_own_python:
            texts += words
        if name == "command":
            parts.append(shlex.join(words))
        elif isinstance(value, bool):
            parts.append(flags[name] or f"({name.replace('_', ' ')})")
        else:
            parts += [f"{flags[name]} {word}" for word in words]
    here = Path.cwd()
    shown = "run: " + "  ".join(filter(None, parts))
    place = [str(here), report.sha256]
    return Request(shown, to_json(options), place, lambda: reach.in_folder(texts, here), is_command=True)


def _described(report: Path, requests: Sequence[Request]) -> str:
    lines = [f"The report {report} may come from a stranger. You have not run this here before, and it asks us to"]
    for request in requests:
        lines.append(f"  {request.shown}")
        local = sorted(request.contents()) if request.is_command else []
        if local:
            lines.append(f"    which can use, from this folder: {listed(local, 10)}")
    return "\n".join(map(escaped, dict.fromkeys(lines)))


def _name(fact: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True).encode()).hexdigest()


def _has(*fact: object) -> bool:
    path = folder() / _name(fact)
    return path in _unwritten or os.path.exists(path)


def _add(*fact: object) -> None:
    path = folder() / _name(fact)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch()
    except OSError:
        # A reduction must not fail for a read-only home folder. A later command then asks.
        _unwritten.add(path)
