"""The indexed and text encoders of instrumentation profiles."""
