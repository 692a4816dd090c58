"""Runs a program and records its branch stacks, with perf or by single-stepping."""
