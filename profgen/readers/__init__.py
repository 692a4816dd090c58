"""Reads existing sample profiles into the model."""
