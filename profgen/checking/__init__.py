"""Which of a profile's samples still apply to a build, and why the others do not."""
