"""Tells the user what became of the samples: warnings, a few closing lines, and the run summary."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from profgen.counting.coverage import owners_at
from profgen.counting.selection import Selection
from profgen.options import Options
from profgen.trace.tally import Oddity, Outcome, Tally
from symbolizer.binary import Binary
from writers.model import SampleProfile

log = logging.getLogger("profgen")

WARNINGS = {
    Oddity.CUT: "{example}: the trace is cut short, so its end is left out ({count} file(s))",
    Oddity.UNREADABLE_LINES: "{example}: skipped {count} line(s) that are not samples or events",
    Oddity.NO_SAMPLES: "{example}: no samples ({count} file(s))",
    Oddity.NO_MAPPING: "{example}: no mmap event for the binary, so its link address is assumed "
    "({count} file(s)); print with `perf script --show-mmap-events`",
    Oddity.RENAMED: "no mapping has the binary's name: {example}, which lies where the binary "
    "would ({count} file(s)); say so with --mapping-name",
    Oddity.OTHER_BUILD: "{example}: left out {count} other build(s) with the binary's name",
    Oddity.CONTESTED: "{example}: several processes use the binary's addresses, so {count} "
    "sample(s) were told apart by their branches; add `pid` to `perf script -F`, or use --perfdata",
    Oddity.GUESSED_FRAMES: "{example}: call stacks are file offsets, and {count} frame(s) taken "
    "for the binary's could be another library's; add `dso` to `perf script -F`, or use --perfdata",
    Oddity.UNUSABLE_STACKS: "{example}: the call stacks are not from frame pointers and are left "
    "out ({count} file(s)); record with `--call-graph fp`",
    Oddity.MISFIT_BRANCHES: "{example}: {count} branch(es) do not start at a branch instruction; "
    "check that this is the build that was recorded (--show-detailed-warning lists them)",
    Oddity.BROKEN_RANGES: "{example}: left out {count} range(s) that cannot have run, as if "
    "branches were missing; record all with `perf record -b` (--show-detailed-warning lists them)",
}


def warn_about(tally: Tally) -> None:
    for oddity in Oddity:
        if count := tally.oddities[oddity]:
            log.warning("%s", WARNINGS[oddity].format(example=tally.examples[oddity], count=count))
    for detail in sorted(tally.details):
        log.warning("%s", detail)


def summarize_run(selection: Selection, files: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What --run-summary writes. `samples` is `used` plus all of `dropped`."""
    tally = selection.counters.tally
    events: Counter[str] = Counter()
    dropped: Counter[str] = Counter()
    for (event, outcome), count in tally.outcomes.items():
        if outcome in selection.used:
            events[event] += count
        else:
            dropped[outcome.value] += count
    return {
        "samples": tally.samples,
        "used": events.total(),
        "dropped": dict(sorted((+dropped).items(), key=lambda item: (-item[1], item[0]))),
        "events": {event: count for event, count in sorted(events.items()) if event},
        "files": list(files),
    }


def describe_samples(summary: dict[str, Any]) -> str:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
    events = f" (event {', '.join(summary['events'])})" if summary["events"] else ""
    read = f"{summary['samples']:,} samples read, {summary['used']:,} used{events}"
    return f"{read}; dropped: {dropped}" if dropped else read


def why_empty(selection: Selection, summary: dict[str, Any], binary: Binary) -> str:
    tally = selection.counters.tally
    if not selection.is_timer and not any(table.size for table in selection.counters.tables):
        if not tally.samples or tally.count(Outcome.DAMAGED) == tally.samples:
            return "no samples; record the program while it is busy, and for longer"
        remedy = "check --pid" if tally.count(Outcome.OTHER_PROCESS) else "see `profgen show` on it"
        return f"no usable samples in {binary.path}: {describe_samples(summary)}; {remedy}"
    if missing := binary.missing_dwos:
        return f"the debug info is in {missing[0]}, which is missing; restore it, or use --dwp"
    if not selection.is_timer and not selection.counters.ranges.total:
        return "no sample has two consecutive branches in the binary; record with `perf record -b`"
    needed = "probes" if binary.uses_probes else "debug info; build it with -g"
    return f"the sampled code of {binary.path} has no {needed}"


def describe_density(density: float, options: Options) -> str:
    wanted = options.profile_density_threshold
    if density >= wanted:
        return f"enough samples: density {density:.1f}, at least {wanted:g} wanted"
    more = f"; record about {wanted / density:.1f} times as many" if density else ""
    return f"too few samples: density {density:.1f}, at least {wanted:g} wanted{more}"


def missing_build_flags(selection: Selection, profile: SampleProfile, binary: Binary) -> list[str]:
    """Flags that would have given a better profile, each with the sign of its absence."""
    ranges, functions = selection.counters.ranges, binary.functions
    hints = []
    if selection.is_timer:
        hints.append("these samples have no branches: `profgen record` gives a better profile")
    if profile.for_gcc:
        return hints
    if not binary.uses_probes and not binary.locate(ranges.firsts).discriminators.any():
        locations = (location for samples in profile.walk() for location in samples.body)
        if not any(discriminator for _, discriminator in locations):
            hints.append("no discriminators: build with clang's -fdebug-info-for-profiling")
    entries = np.bincount(functions.owners[functions.is_entry], minlength=len(functions.names))
    if shared := int((entries[owners_at(ranges.firsts, binary)] > 1).sum()):
        hints.append(
            f"{shared} name(s) stand for several functions: "
            "build with clang's -funique-internal-linkage-names"
        )
    stacked = selection.counters.tally.count(Outcome.STACKED)
    if selection.has_contexts and selection.counters.tally.callerless > 0.9 * stacked > 100:
        hints.append("call stacks have no callers: build with -fno-omit-frame-pointer")
    return hints
