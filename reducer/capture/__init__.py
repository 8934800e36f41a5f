"""Takes programs out of a script, a build or a test suite, as that hands them to compilers.

1. `recording` runs the user's command once. `hooks/` records in each of its Python processes, and `tracer` records
   each compiler that it starts as a program. Both write to one private folder.
2. `record` reads that folder, and `suspects` picks the programs that may have the bug.
3. `saving` turns each into a file, its inputs and a tool, as if the user had brought them.
"""
