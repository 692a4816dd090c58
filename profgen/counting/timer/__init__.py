"""Estimates ranges and calls from samples that have no branches, or only one."""
