"""Several binaries in one run: which file is which, and which samples touch each."""
