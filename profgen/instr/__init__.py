"""Reading and adding up instrumentation profiles: raw, indexed and text."""
