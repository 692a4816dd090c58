"""Recordings to address counters."""
