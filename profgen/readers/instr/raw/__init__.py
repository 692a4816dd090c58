"""The decoder of raw profiles (`.profraw`)."""
