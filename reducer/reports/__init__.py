"""Turns a report into words: the summary on the screen, and the parts that the page and the issue share."""
