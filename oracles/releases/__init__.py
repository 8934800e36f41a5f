"""Lists the releases of a tool, and installs each in an environment of its own. `bisect` and `--against` use it."""
