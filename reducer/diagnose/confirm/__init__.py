"""Answers "does this file show the bug?" for every verb.

The answer is built in three steps, a file each:

1. `input_sets` runs the file on one set of inputs after another, also on inputs that take its other branches.
2. `controls` checks that the failure comes from the file, and is not something the tool does for any input.
   It calls on `unrelated`, which tells the reason in a message from the lines that frame every failure.
3. `repeats` runs the file again, since the bug may be flaky.

`confirmation` takes all three steps, and gives one of the answers in `verdicts`. `known_bug` looks for a failure that a
report has recorded. `prepared` keeps a file's inputs for many versions of a tool, and `explaining` words a miss.
"""
