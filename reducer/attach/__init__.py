"""`reducer attach`: a bundle that a maintainer can replay, and the text of an issue."""
