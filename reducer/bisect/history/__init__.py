"""Reads a repository's history: ranges, patches, reverts and suspects. It builds nothing."""
