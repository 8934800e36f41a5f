"""One file for each kind of bug: how it is seen, pinned, compared, worded and replayed."""
