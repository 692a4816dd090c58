"""Merging and comparing profiles of either kind."""
