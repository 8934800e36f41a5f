"""The HTML page of a triage or of one reduction: one file, which needs no network."""
