#!/bin/sh
if [ -n "$RUN_LOG" ]; then
  echo >> "$RUN_LOG"
  [ "$(wc -l < "$RUN_LOG")" -le 6 ] || sleep 20
fi
for op in math.erf math.tanh HardSwish; do
  if grep -q $op "$1"; then
    echo "error: cannot lower '$op' op with 32 bits" >&2
    exit 1
  fi
done
