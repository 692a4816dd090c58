"""`--convert-sample-profile-layout=flat`: one profile for each function, without inlined copies."""

from __future__ import annotations

from dataclasses import replace

from profgen.model.sample import FunctionSamples, SampleProfile


def flatten(profile: SampleProfile) -> SampleProfile:
    """Contexts merge by function. An inlined copy moves to its function and leaves a call."""
    flat = replace(profile, functions={}, flat_contexts=False)
    for samples in profile.functions.values():
        if profile.flat_contexts:
            flat.function(samples.name).merge(samples)
        else:
            _add_outlined(flat, samples)
    if not profile.flat_contexts:
        for samples in flat.functions.values():
            samples.head = _entry_count(samples, {})
    return flat


def _add_outlined(flat: SampleProfile, function: FunctionSamples) -> None:
    copies = list(function.walk())
    entries: dict[FunctionSamples, int] = {}
    for samples in reversed(copies):
        entries[samples] = _entry_count(samples, entries)
    for samples in copies:
        target = flat.function(samples.name)
        if not target.total:
            target.attributes = samples.attributes
        target.checksum = target.checksum or samples.checksum
        target.merge(replace(samples, inlinees={}, total=0, checksum=target.checksum))
        total = samples.total
        for (callsite, name), inlined in sorted(samples.inlinees.items()):
            target.add_body(callsite, entries[inlined])
            target.add_call(callsite, name, entries[inlined])
            total = max(total - inlined.total, 0) + entries[inlined]
        target.total += total


def _entry_count(samples: FunctionSamples, entries: dict[FunctionSamples, int]) -> int:
    """LLVM's estimate: the count at the first location. `entries` has those of inlined copies."""
    first_line = min(samples.body, default=None)
    first_call = min((callsite for callsite, _ in samples.inlinees), default=None)
    if first_line is not None and (first_call is None or first_line < first_call):
        count = samples.body[first_line]
    else:
        inlinees = samples.inlinees.items()
        count = sum(entries[inlined] for (site, _), inlined in inlinees if site == first_call)
    return count or min(samples.total, 1)
