"""The figures and names that all views show."""
