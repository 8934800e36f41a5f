#!/usr/bin/env bash
# Replays the bug, on repro.mlir or on the file that is named as the argument. Tools come from PATH.
# Exits 0 if the same bug shows, 1 if the run is free of it, and 2 if it fails in another way.
[ -n "${BASH_VERSION-}" ] || exec bash "$0" "$@"
set -o pipefail
here=$(dirname -- "$0")
work=$(mktemp -d) || exit 2
trap 'rm -rf -- "$work"' EXIT
for file in repro.mlir files; do cp -R -- "$here/$file" "$work/" || exit 2; done
[ $# = 0 ] || cp -- "$1" "$work/repro.mlir" || exit 2
cd -- "$work" && mkdir out || exit 2
chmod -R u+x files  # a zip may lose the mode

run() (
  files/tool.sh repro.mlir
)

check() {
  run >stdout 2>log </dev/null
  status=$?
  [ $status = 0 ] && return 1
  cat stdout >>log
  grep -aq 'Stack dump' log && return 2
  grep -aqE -- 'error:.*cannot lower '"'"'math\.erf'"'"' op with [0-9]+ bits(: .*)?[   ]*$' log || return 2
  return 0
}

for ((try = 0; try < 1; try++)); do
  check
  verdict=$?
  [ $verdict = 0 ] && break
  [ $verdict = 1 ] && passed=yes
done
[ $verdict != 0 ] && [ -n "${passed-}" ] && verdict=1
cat log
verdicts=("the bug shows" "the bug does not show" "the run fails in another way")
echo "repro: ${verdicts[verdict]}" >&2
exit $verdict
