"""Finds the phase of IREE that makes a program wrong, if that comes before the work of any one backend.

Such a fault also shows on vmvx, IREE's reference backend. So the program is compiled up to a phase in one way, and
from there on for vmvx in another.
"""

from oracles.tools import iree_switches
from reducer.diagnose.locate.finished import CannotLocate
from reducer.diagnose.locate.iree.program import IreeProgram
from strategies import halving

PHASES = ("input", "preprocessing", "global-optimization", "dispatch-creation", "flow", "stream")
_PLAIN_VMVX = (iree_switches.VMVX,)
_ONE_DISPATCH = "--iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-make-single-dispatch))"


def find(program: IreeProgram) -> str | None:
    """None if vmvx gives the right result, or no result. The backend under test is then the suspect."""
    oracle = program.reduction.oracle
    has_default_reference = not oracle.bug.names_reference
    vmvx_is_the_reference = has_default_reference and not program.is_imported
    plain = None if vmvx_is_the_reference else program.run(program.file, _PLAIN_VMVX)
    if plain and program.is_wrong(plain):
        if not program.is_as_tested(plain):
            raise CannotLocate("the vmvx backend agrees with neither side, so dispatches can't be checked against it")
        return _by_skipping_phases(program)

    flags = iree_switches.on_vmvx(oracle.tool.compile_flags)
    if flags == _PLAIN_VMVX:
        return None
    with_flags = program.run(program.file, flags)
    if with_flags is None:
        return None
    flags_cause_it = program.is_wrong(with_flags) and program.is_as_tested(with_flags)
    return _by_dropping_flags(program, flags) if flags_cause_it else None


def _by_dropping_flags(program: IreeProgram, flags: tuple[str, ...]) -> str | None:
    """For a bug that the user's flags cause. They are applied up to a phase, and the rest is compiled without them."""

    def is_wrong_after(position: int) -> bool | None:
        phase = PHASES[position]
        partly_compiled = program.up_to(phase, flags)
        if partly_compiled is None:
            return None
        return program.is_wrong(program.run(partly_compiled, (*_PLAIN_VMVX, f"--compile-from={phase}")))

    last_right, first_wrong = halving.boundary(-1, len(PHASES), is_wrong_after)
    is_one_phase = first_wrong == last_right + 1 and first_wrong < len(PHASES)
    return PHASES[first_wrong] if is_one_phase else None


def _by_skipping_phases(program: IreeProgram) -> str:
    """For a bug that needs no flag. We skip global optimisation, and then also the forming of dispatches."""
    after_optimisation = (*_PLAIN_VMVX, "--compile-from=global-optimization")
    unoptimised = program.up_to("preprocessing", _PLAIN_VMVX)
    if unoptimised and program.is_wrong(program.run(unoptimised, after_optimisation)) is False:
        return "global-optimization"

    one_dispatch = program.up_to("preprocessing", (*_PLAIN_VMVX, _ONE_DISPATCH))
    is_wrong = None
    if one_dispatch and b"flow.dispatch" in one_dispatch.read_bytes():
        is_wrong = program.is_wrong(program.run(one_dispatch, after_optimisation))
    if is_wrong is None:
        raise CannotLocate("vmvx differs from the reference too, so the cause is in a phase that all backends share")
    if not is_wrong:
        raise CannotLocate(
            "the program is right as a single dispatch, so the fault lies in how dispatches are formed or scheduled"
        )
    return "input"
