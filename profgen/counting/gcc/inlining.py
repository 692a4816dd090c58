"""Keeps counts within GCC's reach where it has not yet repeated the profiled build's inlining.

GCC reads the profile after its early inliner, which repeats the first level of calls that it can
find by their linkage name. Up to GCC 15, the counts of all other inlined calls are lost, and the
code is then compiled as if it were cold.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from math import ceil

from profgen.model.sample import FunctionSamples, SampleProfile

ABOVE_DECLARATION = 0x8000  # offsets from here on are negative
COPIED_LEVELS = 16  # keeps the profile's size linear in the depth of inlining


def count_inlined_calls(function: FunctionSamples) -> None:
    """Gives the line of each inlined call a count, and each inlined instance that as its head."""
    for samples in reversed(list(function.walk())):
        for (callsite, _), inlined in samples.inlinees.items():
            inlined.head = _entries(inlined)
            samples.body[callsite] = max(samples.body.get(callsite, 0), inlined.head)


def _entries(samples: FunctionSamples) -> int:
    """The count of the first line, or the lowest above zero if that line was not seen to run."""
    offsets = (offset for offset, _ in samples.body if 0 < offset < ABOVE_DECLARATION)
    first = min(offsets, default=ABOVE_DECLARATION * 2)
    counts = (count for (offset, _), count in samples.body.items() if offset <= first)
    return max(counts, default=0) or min(filter(None, samples.body.values()), default=0)


def add_spare_copies(
    profile: SampleProfile, functions: Iterable[FunctionSamples]
) -> set[FunctionSamples]:
    """Counts the instances that may be lost for their own function too, and returns them."""
    copied = set()
    for function in functions:
        for outer in function.inlinees.values():
            lacks_linkage_name = function.name.startswith("_Z") and not outer.name.startswith("_Z")
            for inlined in outer.walk():
                if inlined.head and (inlined is not outer or lacks_linkage_name):
                    own = profile.function(inlined.name)
                    own.head += inlined.head
                    add_share(own, inlined, Fraction(1))
                    copied.add(inlined)
    return copied


def add_share(target: FunctionSamples, source: FunctionSamples, share: Fraction) -> None:
    """Rounds up, so that what ran stays above zero. `target` may lie within `source`."""
    scaled = int if share == 1 else lambda count: ceil(count * share)
    copy = FunctionSamples(target.name)
    pending = [(copy, source, 0)]
    while pending:
        new, old, level = pending.pop()
        new.body = {location: scaled(count) for location, count in old.body.items()}
        for location, targets in old.calls.items():
            new.calls[location] = {name: scaled(count) for name, count in targets.items()}
        if level < COPIED_LEVELS:
            pending += [(new.inlinee(*key), each, level + 1) for key, each in old.inlinees.items()]
    target.merge(copy)
