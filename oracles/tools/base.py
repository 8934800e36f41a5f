"""What every tool offers the oracle."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from oracles import machine, placeholders
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.formats import table as formats
from oracles.job import Attempt, Job, Variant
from oracles.process import Run
from oracles.profile import ProfileRow
from oracles.spec import Bug, Tool
from oracles.standalone import timing
from oracles.standalone.measurement import CPU, METRIC, WALL
from oracles.tools import table

if TYPE_CHECKING:
    from oracles.tools.projects import Project


@dataclass(frozen=True)
class Setup:
    """What a tool is opened for."""

    bug: Bug
    tool: Tool
    env: Environment
    format: str  # the name of a row of formats
    wants_results: bool = False
    is_reference: bool = False


@dataclass(frozen=True)
class Placement:
    """Where a replay finds its files and programs: at the user's desk, or in a bundle."""

    file: str
    inputs: str | None
    script: str  # the name for the tool's script, if it has one
    program: Callable[[Path], str]
    command: Callable[[Sequence[str]], list[str]] = list
    shell: Callable[[str], str] = str
    results: str = "got.npz"
    outputs: Path | None = None  # a folder for what the line writes, in place of the places that the user named
    made_from: str = ""  # a file with the same signature, where `file` is only written by the replay


@dataclass(frozen=True)
class Replay:
    """Shell lines that do what `Runner.run` does."""

    shown: str  # for a person to paste
    scripted: str  # for a bundle's script, in which `check` runs a job of `standalone/jobs.py`
    template: tuple[str, ...] = ()  # the same as one command with `{}`, where it is one
    script: str = ""  # the text of `Placement.script`


class Optimisers(Protocol):
    """The named optimisers of a runtime, which can be turned off one by one."""

    @property
    def levels(self) -> Sequence[str]:
        """Lowest first. At the first, all are off."""

    def runner(self, level: str, off: Sequence[str] = (), save_to: Path | None = None) -> "Runner":
        """The tool so set, which is not to be closed. It may also write the optimised model."""

    def that_ran(self, job: Job, level: str, off: Sequence[str], blank: Path) -> dict[str, bool]:
        """In their order, with whether each changed the model or may have failed. `blank` is a model without ops."""

    def within(self, name: str) -> Iterator[Sequence[str]]:
        """Ever longer lists of names that may be those of its parts."""

    def line(self, file: str, level: str | None, off: Sequence[str] = ()) -> str:
        """Code that loads a model so. No level is the usual one."""


class Runner:
    """A row of the table of tools. An instance is the tool, opened. Only `run` and `replay` have to be written."""

    title = ""  # in an issue's title; by default, the program's name
    reads: ClassVar[tuple[str, ...]] = ()  # formats; by default, all
    packages: ClassVar[tuple[str, ...]] = ()  # whose releases `bisect` can search with it, the usual one first
    module = ""  # the Python module under test, where it runs as one
    is_default = False  # it is tried where no tool is named
    computes = True  # it gives results
    gives_arrays = True  # and not text
    signless = False  # its integers carry no sign, and it demotes f64
    optimises = False  # its reference is itself with optimisation off, which must pass where the input did
    computes_halves_in_f32 = False  # it computes 16-bit floats in f32, so its results lack their rounding
    has_float64 = True  # or else it takes such a model, and computes it in less
    is_truth = False  # it defines what is right, so no third opinion is asked
    takes_every_type = False  # for any op that it knows, float64 too
    as_reference = ""  # what the user is told that the reference is; by default, its name
    loads_slowly = False  # so `run_each` is best given all its sets of inputs at once, as a list
    takes_threads = False  # it obeys `Tool.threads`
    loops_while_shared = False  # on a shared core, its sample waits for the other side, and lasts as long
    times_itself = False  # for a slowdown, its replay prints a sample, and need not be timed from outside
    needs_inputs = False  # the program is run on data, and not only compiled
    phases: tuple[str, ...] = ()  # the values for `Shortcuts.stop_after` that are worth a try, earliest first
    # Where its bugs are reported, and in what form. By default, that is looked up by the name of its program.
    project: ClassVar["Project | None"] = None
    # The steps of `reducer/diagnose/locate/table.py` that were written for this tool, by their modules.
    locating_steps: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setup: Setup) -> None:
        self.setup, self.env = setup, setup.env

    def run(self, job: Job) -> Attempt:
        raise NotImplementedError

    def replay(self, at: Placement) -> Replay:
        raise NotImplementedError

    def prepare_to_measure(self, job: Job) -> Attempt:
        """Does the work that all samples share, such as compiling, and leaves its result in the job's folder."""
        return Attempt(Run(0))

    def measure(self, job: Job) -> Attempt:
        """One sample for a slowdown, in `Attempt.amounts`. By default, that is of a whole run."""
        return self.measured(self.run(job))

    def measured(self, attempt: Attempt) -> Attempt:
        """The attempt, with the times of its process, or with the metric that this printed."""
        run = attempt.run
        pattern = self.setup.bug.metric
        if not run.ok:
            return attempt
        if pattern is None:
            return replace(attempt, amounts={CPU: run.cpu_seconds, WALL: run.seconds})
        number = timing.metric_in(run.output, pattern)
        if number is None:
            return replace(attempt, reason="--metric finds no number in what the command prints, or a negative one")
        return replace(attempt, amounts={METRIC: number})

    def profile(self, job: Job) -> list[ProfileRow]:
        """For a slowdown: where the time goes that `measure` takes. Empty if the tool can't tell."""
        return []

    @classmethod
    def unoptimised(cls, bug: Bug, tool: Tool) -> Tool | None:
        """The reference of a slowdown, where the user names none."""
        return None

    def run_each(self, job: Job, input_sets: Iterable[Path | None]) -> Iterator[Attempt]:
        """On one set of inputs after another. A compiler need compile only once."""
        return (self.run(replace(job, inputs=inputs)) for inputs in input_sets)

    def failed_phase(self, job: Job) -> str | None:
        """After a run that noted its phases: the first of `phases` that it did not get through, if it can tell."""
        return None

    @classmethod
    def reference_for(cls, format: str) -> str | None:
        """The name of the tool that is trusted in its place."""
        return formats.of(format).reference

    @classmethod
    def reference(cls, bug: Bug, tool: Tool, format: str) -> Tool:
        """What its results are compared with."""
        gives_arrays, line = cls.gives_arrays_as(tool), bug.reference
        if line is not None and gives_arrays != placeholders.holds(placeholders.OUTPUTS, line):
            raise InputError(
                "The tool gives arrays, so --reference has to write {outputs}. --reference-with names a built-in."
                if gives_arrays
                else "--reference writes {outputs}, so the tool has to write {outputs} too."
            )
        if line is None and not gives_arrays:
            raise InputError(
                "--mismatch with your own command needs --reference 'CMD {}' to compare it with. "
                "Or let it read {inputs} and write {outputs}, two .npz files, which a built-in tool can check."
            )
        name = None if line is not None else bug.reference_with or cls.reference_for(format)
        weights = tool.parameters if table.OWNERS["parameters"] == (name or "").partition("-")[0] else ()
        plain = Tool(builtin=name, shell=line, python=tool.python, entry=tool.entry, parameters=weights)
        return replace(plain, backward=tool.backward)

    @classmethod
    def gives_arrays_as(cls, tool: Tool) -> bool:
        return cls.gives_arrays

    def stand_in(self, job: Job) -> str | None:
        """As a reference that lacks the types of this file: the name of a tool to trust in its place."""
        return None

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        return False

    @classmethod
    def needs(cls, tool: Tool, format: str, wants_results: bool) -> tuple[list[str], list[str]]:
        """The programs that it starts, and the packages that must be installed."""
        return [], list(cls.packages[:1])

    @classmethod
    def variants(cls, bug: Bug, tool: Tool) -> list[Tool]:
        """The ways to run it in which the bug is looked for, in turn."""
        # One thread gives the steadiest times, but hides a slowdown that comes from threading.
        if bug.slower and cls.takes_threads and tool.threads is None and machine.cores() > 1:
            return [tool, replace(tool, threads=machine.cores())]
        return [tool]

    @classmethod
    def stages(cls, tool: Tool) -> list[list[str]]:
        """The compilers' commands within it, whose flags can be changed."""
        return []

    @classmethod
    def with_stages(cls, tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
        return tool

    def optimisers(self) -> Optimisers | None:
        return None

    def as_command(self) -> Tool | None:
        """The plain command that compiles MLIR as it does, if it runs MLIR passes."""
        return None

    def import_to_mlir(self, job: Job, mlir: Path) -> Run | None:
        """Its first step, where that turns the file into the MLIR that `as_command` takes."""
        return None

    def template(self) -> list[str]:
        """One argument list, with `{}` for the file. It runs the program on no data."""
        return []

    def programs(self) -> list[list[str]]:
        """The commands that are run, with `{}` for the file."""
        return []

    def own_programs(self) -> list[list[str]]:
        """Those of them that are under test."""
        return self.programs()

    def with_latitude(self, nth: int) -> "Runner | None":
        """The reference in the nth of two other ways that are as right, such as in float64. It is not to be closed."""
        return None

    def as_variant(self, variant: Variant) -> "Runner | None":
        """The reference, set to compute that variant of the file as it is. It is not to be closed."""
        return None

    def keeping_float64(self) -> "Runner":
        """The tool, set not to demote them. It is not to be closed."""
        return self

    def versions(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass
