"""Versions that are releases: listed and installed, with nothing built."""
