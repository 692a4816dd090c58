"""Adding up instrumentation profiles."""
