"""Passes that turn one sample profile into another: pre-inlining, trimming, nesting, flattening."""
