"""Machine code: where instructions start, and which of them branch."""
