"""One file for each tool: how it runs, stops early, names its version and is replayed."""
