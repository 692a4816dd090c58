"""Addresses of an ELF file to instructions, functions, inline stacks and probes. Private."""
