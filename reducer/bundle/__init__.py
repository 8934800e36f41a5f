"""Builds a bundle: a folder with a repro, a script that replays its bug anywhere, and the text of an issue.

`attach` hands bundles to the user, and `reduce --html` shows their issue text. `build.py` is the way in.
"""
