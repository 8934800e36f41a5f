"""Writes `repro.sh`. It needs bash, the usual text tools and the compiler, and nothing of ours."""

import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.failure import Failure
from oracles.spec import Bug
from reducer.attach import signs
from reducer.attach.privacy import Privacy
from reducer.attach.recipe import Recipe

VERDICT = "repro: "

_HEAD = """#!/usr/bin/env bash
# Replays the bug, on {file} or on the file that is named as the argument. Tools come from PATH.
# Exits 0 if the same bug shows, 1 if the run is free of it, and 2 if it fails in another way.
[ -n "${{BASH_VERSION-}}" ] || exec bash "$0" "$@"
set -o pipefail
here=$(dirname -- "$0")
work=$(mktemp -d) || exit 2
trap 'rm -rf -- "$work"' EXIT
for file in {needs}; do cp -R -- "$here/$file" "$work/" || exit 2; done
[ $# = 0 ] || cp -- "$1" "$work/{file}" || exit 2
cd -- "$work" && mkdir out || exit 2
"""
_TAIL = """
for ((try = 0; try < {tries}; try++)); do
  check
  verdict=$?
  [ $verdict = 0 ] && break
  [ $verdict = 1 ] && passed=yes
done
[ $verdict != 0 ] && [ -n "${{passed-}}" ] && verdict=1
cat log
verdicts=("the bug shows" "the bug does not show" "the run fails in another way")
echo "{verdict}${{verdicts[verdict]}}" >&2
exit $verdict
"""
_RUN = "run >stdout 2>log </dev/null\nstatus=$?\n"
_FAILED = _RUN + "[ $status = 0 ] && return 1\ncat stdout >>log\n"
_FRAMES = r"""frames=$(grep -aE '^ *#?[0-9]+ +([^ ]+ +)?0x' log | sed 30q)
offsets=$(sed -E 's/^ *#?[0-9]+ +([^ ]+ +)?0x[0-9a-f]*([0-9a-f]{3}).*/\2/' <<<"$frames" | uniq | tr '\n' ' ')
names=$(sed 's/(anonymous namespace):://g' <<<"$frames" | tr '\n' ' ')
"""
_WORDS = r"""words() { sed -E 's/0x[0-9a-f]{8,}//g' "$1" | tr -s ' \t\r,;:=()[]' '\n' | sed '/^$/d'; }
paste <(words stdout) <(words wanted) | awk -F '\t' -v rtol=RTOL -v atol=ATOL '
  function abs(x) { return x < 0 ? -x : x }
  function number(x) { return x ~ /^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$/ }
  $1 $2 ~ /[.eE]/ && number($1) && number($2) { floats = 1 }
  $1 "" == $2 "" || $1 $2 ~ /^-?nan-?nan$/ { next }
  { unequal = 1 }
  !number($1) || !number($2) || abs($1 - $2) > atol + rtol * abs($2) { far = 1 }
  END { exit !(far || (unequal && !floats && EXACT)) }' || return 1
"""


@dataclass(frozen=True)
class Seen:
    """One run that showed the bug."""

    bug: Bug
    failure: Failure
    output: str
    file: Path


def text(recipe: Recipe, seen: Seen, needs: Sequence[str], tries: int, privacy: Privacy) -> str:
    """`needs` are the bundle's files and folders that the recipe reads."""
    parts = [_HEAD.format(file=recipe.file, needs=shlex.join(needs))]
    if "files" in needs:
        parts.append("chmod -R u+x files  # a zip may lose the mode\n")
    if '"$python"' in recipe.run:
        parts.append("python=${PYTHON:-$(command -v python || command -v python3)}\n")
    for name, line in (("run", recipe.run), ("reference", recipe.reference)):
        if line:
            parts.append(f"\n{name}() (\n  {line}\n)\n")
    # Indenting would change a text of several lines.
    check = _check(recipe, seen, privacy) + "return 0"
    parts.append(f"\ncheck() {{\n{check if chr(10) in (seen.bug.emits or '') else textwrap.indent(check, '  ')}\n}}\n")
    return "".join(parts) + _TAIL.format(tries=tries, verdict=VERDICT)


def _check(recipe: Recipe, seen: Seen, privacy: Privacy) -> str:
    bug, failure = seen.bug, seen.failure
    if failure.kind == "hang":
        return (
            "export -f run\nexport python\n"
            f"timeout -k 2 {bug.hang} bash -o pipefail -c 'run || exit 2' >log 2>&1 </dev/null\n"
            "case $? in 0) return 1 ;; 124 | 137) ;; *) return 2 ;; esac\n"
            f"echo {shlex.quote(failure.message)} >>log\n"
        )
    if failure.kind == "test":
        wanted = "!=" if bug.test_must_fail else "="
        return (
            f"{_RUN}cat stdout >>log\ncase $status in 125 | 126 | 127 | 137) return 2 ;; esac\n"
            f"[ $status {wanted} 0 ] || return 1\n"
        )
    if failure.kind == "emits":
        return (
            f"{_RUN}[ $status = 0 ] || return 2\n"
            "{ cat stdout; find out -type f -exec cat {} +; } | tr -d '\\000' >>log\n"
            f"[[ $(<log) == *{shlex.quote(bug.emits or '')}* ]] || return 1\n"
        )
    if failure.kind == "mismatch":
        return _mismatch(recipe, bug)
    if failure.kind == "crash":
        return _crash(seen, privacy)
    lines = _greps(signs.of_error(failure, bug, seen.output, seen.file, privacy), 2 if failure.status else 1)
    if not failure.status:
        return f"{_RUN}[ $status = 0 ] || return 2\n{lines}"
    is_silent = failure.message == f"exit status {failure.status}"
    return (
        f"{_FAILED}grep -aq 'Stack dump' log && return 2\n{lines}"
        + f"[ $status = {failure.status % 256} ] && [ ! -s log ] || return 2\n" * (is_silent or not lines)
    )


def _crash(seen: Seen, privacy: Privacy) -> str:
    failure, check = seen.failure, _FAILED
    if number := failure.signal:
        check += f"# Signal {number}, directly or through a wrapper.\n"
        check += f"[ $status = {128 + number} ] || [ $status = {256 - number} ] || return 2\n"
    else:
        check += "grep -aqE 'Stack dump|SUMMARY: AddressSanitizer' log || return 2\n"
    check += _greps(signs.of_crash(failure, seen.bug, seen.output, seen.file, privacy), 2)
    offsets, names = signs.places(failure)
    if offsets:
        check += f"# The same place: by address in the same build, and by name in any other.\n{_FRAMES}"
        check += f'grep -qE {shlex.quote("|".join(offsets))} <<<"$offsets" ||\n'
        check += "".join(f'  grep -qE -- {shlex.quote(name)} <<<"$names" ||\n' for name in names) + "  return 2\n"
    return check


def _mismatch(recipe: Recipe, bug: Bug) -> str:
    check = "reference >wanted 2>log </dev/null || return 2\nrun >stdout 2>log </dev/null || return 2\n"
    if recipe.differ:
        return f"{check}{recipe.differ} >>log 2>&1\ncase $? in 0) ;; 3) return 1 ;; *) return 2 ;; esac\n"
    check += "{ echo expected:; cat wanted; echo got:; cat stdout; } >>log\n"
    rtol, atol = (str(1e-3 if given is None else given) for given in (bug.rtol, bug.atol))
    is_exact = bug.rtol is None and bug.atol is None  # for output that is all integers
    return check + _WORDS.replace("RTOL", rtol).replace("ATOL", atol).replace("EXACT", str(int(is_exact)))


def _greps(patterns: list[str], otherwise: int) -> str:
    return "".join(f"grep -aqE -- {shlex.quote(pattern)} log || return {otherwise}\n" for pattern in patterns)
