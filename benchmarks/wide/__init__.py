"""Reductions over many dialects and domains, each of a planted trigger whose small form is known."""
