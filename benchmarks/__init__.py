"""Speed and memory. `docs/benchmarks.md` has the commands, the method and the figures."""
