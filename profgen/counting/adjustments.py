"""Corrections that llvm-profgen makes to counts once everything is counted."""

from __future__ import annotations

from profgen.model.sample import FunctionSamples


def raise_to_call_counts(samples: FunctionSamples) -> None:
    """A line ran at least as often as it called. Totals and inlined copies do not follow."""
    for location, targets in samples.calls.items():
        samples.body[location] = max(samples.body[location], sum(targets.values()))


def recompute_totals(samples: FunctionSamples) -> None:
    for each in reversed(list(samples.walk())):
        each.total = sum(each.body.values()) + sum(i.total for i in each.inlinees.values())
