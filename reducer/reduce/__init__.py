"""`reduce`: from a file with a bug to a small repro of it."""
