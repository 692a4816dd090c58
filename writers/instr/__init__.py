"""The model of an instrumentation profile, and its indexed and text encoders."""
