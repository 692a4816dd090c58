"""Decoders of sample profiles: text, binary and extbinary."""
