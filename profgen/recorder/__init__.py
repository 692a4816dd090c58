"""Records the branch stacks of a running program: with perf, or by looking ahead."""
