#!/bin/sh
grep -q math.erf "$1" || exit 0
echo "error: cannot lower 'math.erf' op" >&2
exit 1
