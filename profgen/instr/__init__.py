"""Reading, adding up and showing instrumentation profiles: raw, indexed and text."""
