"""The profile model, and one encoder for each file format. Private."""
