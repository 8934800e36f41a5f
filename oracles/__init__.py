"""Does this file still show the bug? Runs tools, reads their output and compares numbers."""
