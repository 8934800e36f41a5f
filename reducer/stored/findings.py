"""The records of a report that say where a bug arises. Each file that they name lies beside OUT."""

from dataclasses import dataclass, field

from oracles.standalone.measurement import Measurement


@dataclass(frozen=True)
class BeforeAndAfter:
    """The program just before and after the guilty pass, rewrite or optimiser."""

    before: str
    after: str | None = None  # missing where the tool fails before it can write it
    diff: str | None = None


@dataclass(frozen=True)
class Workaround:
    """A line of code, a command or a flag under which the repro is free of the bug."""

    line: str
    works_on_original: bool | None = None  # None where that could not be tried


@dataclass(frozen=True)
class FailingRewrite:
    """The one rewrite within the failing pass after which the result is wrong."""

    number: int  # among those that the pass tries, from 1
    pattern: str | None = None
    op: str | None = None
    is_confirmed: bool = False  # the pass is right with only this pattern off


@dataclass(frozen=True)
class Dispatch:
    """An IREE dispatch as a program of its own."""

    name: str
    file: str
    inputs: str
    expected: str
    summary: str  # of the difference
    command: str  # compiles and runs it


@dataclass(frozen=True)
class FailingStage:
    """The command of a pipe or `&&` chain in which the bug shows."""

    number: int  # from 1
    of: int
    command: str
    input: str | None = None  # what it was given, unless that is OUT
    alone: str | None = None  # a shell line, with `{}` for that input, which shows the bug
    reduced_by: str | None = None  # the program that cut that input down further


@dataclass(frozen=True)
class Opinion:
    """What a further runtime makes of the repro."""

    runtime: str
    version: str
    agrees_with: str | None  # "tool", "reference", "both" or "neither"; None if it can't run the repro
    detail: str = ""


@dataclass(frozen=True)
class Opinions:
    """Who agrees with whom."""

    tool: str
    reference: str
    others: list[Opinion] = field(default_factory=list)
    is_of_transform: bool = False  # the two sides are one runtime, after a transform and before it

    def siding_with(self, side: str | None) -> list[Opinion]:
        return [each for each in self.others if each.agrees_with == side]

    @property
    def blames_reference(self) -> bool:
        return bool(self.siding_with("tool")) and not self.siding_with("reference")


@dataclass(frozen=True)
class Precision:
    """What becomes of the difference when the repro is computed in float64."""

    is_rounding: bool | None  # None where both rounding and a fault in the narrow type's code would explain it
    gap: float | None  # the largest difference between the two sides, if it is finite
    moved: float | None  # the most that float64 changes a trusted result


@dataclass(frozen=True)
class Threshold:
    """A size or trip count that was lowered until the bug nearly goes."""

    was: int
    now: int
    passes_at: int | None = None  # the largest value that was seen to be free of the bug


@dataclass(frozen=True)
class RunLine:
    """A shell line to paste, and what it gave in place of the bug when it was tried, if anything."""

    text: str
    problem: str | None = None


@dataclass(frozen=True)
class PythonRepro:
    """The repro as a script."""

    file: str
    sha256: str
    stands_alone: bool = True  # or else it reads OUT
    problem: str | None = None  # what it gave in place of the bug when it was run


@dataclass(frozen=True)
class FailingStep:
    """The step within a tool, such as an exporter, at which the bug arises."""

    name: str
    evidence: str


@dataclass(frozen=True)
class ProfileDifference:
    """The time of a node, dispatch, kernel or pass on both sides."""

    name: str
    seconds: float
    reference_seconds: float


@dataclass(frozen=True)
class Slowdown:
    """How much slower the repro and the original are than under the reference."""

    ratio: float
    original_ratio: float
    # The share of the original's added amount for which ops like the repro's account. None if it was not measured.
    explained: float | None
    repro: Measurement
    original: Measurement
    # What the reference was, in words, and the machine on which all was measured.
    reference: str
    processor: str
    threads: int | None  # None where the tool chose them.
    # The rows in which the two sides' profiles of the original differ the most.
    profile: list[ProfileDifference] = field(default_factory=list)
