"""The profile summary, from which compilers take their hot and cold thresholds."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from profgen.model.sample import DUPLICATED_INTO_BASE, MAX_COUNT, FunctionSamples, SampleProfile

CUTOFF_SCALE = 1_000_000
CUTOFFS = (10_000, *range(100_000, 900_001, 100_000))
CUTOFFS += (950_000, 990_000, 999_000, 999_900, 999_990, 999_999)


class CutoffEntry(NamedTuple):
    """The largest counts that together make up `cutoff` millionths of the sum."""

    cutoff: int
    minimum_count: int
    number_of_counts: int


class Summary(NamedTuple):
    total_count: int
    max_count: int
    max_head_count: int
    number_of_counts: int
    number_of_functions: int
    entries: tuple[CutoffEntry, ...]

    def minimum_count(self, cutoff: int) -> int:
        """That of the first entry whose cutoff is at least the given one, or else of the last."""
        reaching = (entry for entry in self.entries if entry.cutoff >= cutoff)
        return next(reaching, self.entries[-1]).minimum_count


def cutoff_entries(counts: Iterable[int]) -> tuple[CutoffEntry, ...]:
    """An entry for each of CUTOFFS. `counts` may also be a Counter of how often each occurs."""
    groups = sorted(Counter(counts).items())
    total = sum(count * frequency for count, frequency in groups)
    entries = []
    count = reached = taken = 0
    for cutoff in CUTOFFS:
        while reached < total * cutoff // CUTOFF_SCALE:
            count, frequency = groups.pop()
            reached += count * frequency
            taken += frequency
        entries.append(CutoffEntry(cutoff, min(count, MAX_COUNT), taken))
    return tuple(entries)


def summarize(profile: SampleProfile) -> Summary:
    """The summary that a file holds: flat contexts are merged by function first."""
    functions = profile.functions.values()
    is_merged = profile.flat_contexts and not profile.summary_by_context
    return summarize_functions(_merged_by_name(functions) if is_merged else functions)


def summarize_functions(functions: Iterable[FunctionSamples]) -> Summary:
    counts: list[int] = []
    pending = list(functions)
    heads = [samples.head for samples in pending]
    while pending:
        samples = pending.pop()
        counts += samples.body.values()
        for inlined in samples.inlinees.values():
            if not inlined.attributes & DUPLICATED_INTO_BASE:
                pending.append(inlined)
    return summarize_counts(counts, heads)


def summarize_counts(counts: Sequence[int], heads: Sequence[int] = ()) -> Summary:
    frequencies = Counter(counts)
    return Summary(
        total_count=min(sum(counts), MAX_COUNT),
        max_count=min(max(frequencies, default=0), MAX_COUNT),
        max_head_count=min(max(heads, default=0), MAX_COUNT),
        number_of_counts=len(counts),
        number_of_functions=len(heads),
        entries=cutoff_entries(frequencies),
    )


def _merged_by_name(functions: Iterable[FunctionSamples]) -> Iterator[FunctionSamples]:
    groups = defaultdict(list)
    for samples in functions:
        groups[samples.name].append(samples)
    for name, group in groups.items():
        merged = FunctionSamples(name)
        for samples in group:
            merged.merge(samples)
        yield merged
