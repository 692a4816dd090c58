"""The two kinds of profile, sample and instrumentation, and what their file formats fix."""
