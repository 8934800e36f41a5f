#!/usr/bin/env bash
# Replays the bug, on repro.mlir or on the file that is named as the argument. Tools come from PATH.
# Exits 0 if the same bug shows, 1 if the run is free of it, and 2 if it fails in another way.
[ -n "${BASH_VERSION-}" ] || exec bash "$0" "$@"
set -o pipefail
here=$(dirname -- "$0") file=repro.mlir pin=check/repro.json
python=${PYTHON:-$(command -v python || command -v python3)}
work=$(mktemp -d) || exit 2
trap 'rm -rf -- "$work"' EXIT
for name in repro.mlir check files; do cp -R -- "$here/$name" "$work/" || exit 2; done
[ $# = 0 ] || cp -- "$1" "$work/$file" || exit 2
cd -- "$work" && mkdir out || exit 2
[ ! -d files ] || chmod -R u+x files  # a zip may lose the mode

check() { "$python" -m check "$@"; }

run() (
  files/tool.sh repro.mlir
)

judge() {
  run >stdout 2>log </dev/null
  status=$?
  check same_failure "$pin" "$file" $status stdout log
  status=$?
  cat stdout >>log
  return $status
}

for ((try = 0; try < 1; try++)); do
  judge
  verdict=$?
  [ $verdict -gt 2 ] && verdict=2
  [ $verdict = 0 ] && break
  [ $verdict = 1 ] && passed=yes
done
[ $verdict != 0 ] && [ -n "${passed-}" ] && verdict=1
cat log
verdicts=("the bug shows" "the bug does not show" "the run fails in another way")
echo "repro: ${verdicts[verdict]}" >&2
exit $verdict
