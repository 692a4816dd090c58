"""Pseudo probes: marks that the compiler ties to blocks and calls."""
