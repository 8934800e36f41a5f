"""Bisects a slowdown, where a version is not good or bad but has a time."""
