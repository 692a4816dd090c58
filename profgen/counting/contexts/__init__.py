"""Counting by calling context, from samples with call stacks."""
