"""Address counters and a binary to samples."""
