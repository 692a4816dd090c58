"""Adding up sample profiles."""
