"""Tells the user what became of the samples: warnings, a few closing lines, and the run summary."""
