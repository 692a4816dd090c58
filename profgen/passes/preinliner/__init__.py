"""Decides from whole-program contexts what the compiler should inline."""
