"""Runs a program and records its branch stacks, with perf or with ptrace."""
