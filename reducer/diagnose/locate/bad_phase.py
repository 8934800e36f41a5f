"""The phase of IREE after which the program is wrong, where that is before any backend's own work."""

from oracles.tools import iree_switches
from reducer.diagnose.locate.finished import CannotLocate
from reducer.diagnose.locate.iree_program import IreeProgram
from strategies import halving

PHASES = ("input", "preprocessing", "global-optimization", "dispatch-creation", "flow", "stream")
_PLAIN = (iree_switches.VMVX,)
_ONE_DISPATCH = "--iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-make-single-dispatch))"


def find(program: IreeProgram) -> str | None:
    """None where the vmvx backend gives the right result, or none, so that the tested backend is the suspect."""
    bug, given = program.reduction.oracle.bug, program.reduction.oracle.tool.compile_flags
    is_reference = not program.is_imported and bug.reference is None and bug.reference_with is None
    plain = None if is_reference else program.run(program.file, _PLAIN)
    if plain and program.is_wrong(plain):
        if not program.is_as_tested(plain):
            raise CannotLocate("the vmvx backend agrees with neither side, so dispatches can't be checked against it")
        return _by_skipping(program)
    flags = iree_switches.on_vmvx(given)
    flagged = None if flags == _PLAIN else program.run(program.file, flags)
    return (
        _by_flags(program, flags) if flagged and program.is_wrong(flagged) and program.is_as_tested(flagged) else None
    )


def _by_flags(program: IreeProgram, flags: tuple[str, ...]) -> str | None:
    """The user's flags bring it on. They hold up to a phase, and the rest is compiled without them."""

    def is_wrong_after(n: int) -> bool | None:
        made = program.up_to(PHASES[n], flags)
        return program.is_wrong(program.run(made, (*_PLAIN, f"--compile-from={PHASES[n]}"))) if made else None

    right, wrong = halving.boundary(-1, len(PHASES), is_wrong_after)
    return PHASES[wrong] if wrong == right + 1 < len(PHASES) else None


def _by_skipping(program: IreeProgram) -> str:
    """No flag brings it on. Optimisation is skipped, and the forming of dispatches too, by making a single one."""
    rest = (*_PLAIN, "--compile-from=global-optimization")
    early = program.up_to("preprocessing", _PLAIN)
    if early and program.is_wrong(program.run(early, rest)) is False:
        return "global-optimization"
    whole = program.up_to("preprocessing", (*_PLAIN, _ONE_DISPATCH))
    is_wrong = program.is_wrong(program.run(whole, rest)) if whole and b"flow.dispatch" in whole.read_bytes() else None
    if is_wrong is None:
        raise CannotLocate("vmvx differs from the reference too, so the cause is in a phase that all backends share")
    if not is_wrong:
        raise CannotLocate("it is right as a single dispatch, so the fault lies in how they are formed or scheduled")
    return "input"
