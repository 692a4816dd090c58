"""Decoders of instrumentation profiles: raw, indexed and text."""
