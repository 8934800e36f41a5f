"""Finds the commit or release that brought a bug, or took it away. `docs/bisect.md` is the manual."""
