"""Estimates ranges and calls from samples without branches."""
