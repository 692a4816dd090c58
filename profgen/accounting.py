"""Tells the user what became of the samples: warnings, a few closing lines, and the run summary."""

from __future__ import annotations

import logging
from collections import Counter
from typing import Any

from profgen.base.errors import ProfgenError
from profgen.counting.finishing import density
from profgen.counting.hints import missing_build_flags
from profgen.counting.selection import Selection
from profgen.model.sample import SampleProfile
from profgen.options import Options
from profgen.trace.tally import Outcome, WarningKind
from symbolizer.binary import Binary

log = logging.getLogger("profgen")

WARNINGS = {
    WarningKind.CUT: "{example}: the trace is cut short, so its end is left out ({count} file(s))",
    WarningKind.UNREADABLE_LINES: (
        "{example}: skipped {count} line(s) that are not samples or events"
    ),
    WarningKind.NO_SAMPLES: "{example}: no samples ({count} file(s))",
    WarningKind.NO_MAPPING: (
        "{example}: no mmap event for the binary, so its link address is assumed ({count} "
        "file(s)); print with `perf script --show-mmap-events`"
    ),
    WarningKind.NOT_MAPPED: "{example} ({count} file(s))",
    WarningKind.LOST_RECORDS: (
        "{example}: perf lost {count} record(s), perhaps mappings too; record with a longer "
        "period, or a larger buffer (-m)"
    ),
    WarningKind.RENAMED: (
        "no mapping has the binary's name: {example}, which lies where the binary would ({count} "
        "file(s)); say so with --mapping-name"
    ),
    WarningKind.MOVED_CODE: (
        "{example}: the binary is not mapped, but {count} sample(s) in anonymous memory fit it, "
        "so its code is taken to have been moved there"
    ),
    WarningKind.OTHER_BUILD: "{example}: left out {count} other build(s) with the binary's name",
    WarningKind.CONTESTED: (
        "{example}: several processes use the binary's addresses, so {count} sample(s) were told "
        "apart by their branches; add `pid` to `perf script -F`, or use --perfdata"
    ),
    WarningKind.GUESSED_FRAMES: (
        "{example}: call stacks are file offsets, and {count} frame(s) taken for the binary's "
        "could be another library's; add `dso` to `perf script -F`, or use --perfdata"
    ),
    WarningKind.UNUSABLE_STACKS: (
        "{example}: the call stacks are not from frame pointers and are left out ({count} "
        "file(s)); record with `--call-graph fp`"
    ),
    WarningKind.MISFIT_BRANCHES: (
        "{example}: {count} branch(es) do not start at a branch instruction; check that this is "
        "the build that was recorded (--show-detailed-warning lists them)"
    ),
    WarningKind.STRAY_BRANCHES: (
        "{example}: {count} branch(es) land between instructions, so the code that ran is not all"
        " the binary's, and lines after them may count too little (--show-detailed-warning lists "
        "them)"
    ),
    WarningKind.BAD_SAVED_RANGES: (
        "{example}: left out {count} saved range(s) that end before they start, or hold no "
        "instruction; write the counters again with --skip-symbolization"
    ),
    WarningKind.SEVERAL_EVENTS: (
        "different events have branches, and do not add up: {example}; choose with --event, which"
        " also takes a list"
    ),
    WarningKind.BROKEN_RANGES: (
        "{example}: left out {count} range(s) that cannot have run, as if branches were missing; "
        "record all with `perf record -b` (--show-detailed-warning lists them)"
    ),
}


class Account:
    """`summary` is what --run-summary writes. Its `samples` is `used` plus all of `dropped`."""

    def __init__(
        self, selection: Selection, files: list[dict[str, Any]], binary: Binary, options: Options
    ) -> None:
        self._selection, self._binary, self._options = selection, binary, options
        self._tally = selection.counters.tally
        events: Counter[str] = Counter()
        dropped: Counter[str] = Counter()
        for (event, outcome), count in self._tally.outcomes.items():
            if outcome in selection.used:
                events[event] += count
            else:
                dropped[outcome.value] += count
        self.summary: dict[str, Any] = {
            "samples": self._tally.samples,
            "used": events.total(),
            "dropped": dict(sorted((+dropped).items(), key=lambda item: (-item[1], item[0]))),
            "events": {event: count for event, count in sorted(events.items()) if event},
            "files": files,
        }

    def report_samples(self, *, is_empty: bool) -> None:
        """Refuses an empty result with its cause, or else logs the warnings and the counts."""
        if is_empty and not self._options.allow_empty:
            if (listing := self._tally.examples.get(WarningKind.NOT_MAPPED)) and not self.summary[
                "used"
            ]:
                raise ProfgenError(f"{listing}; choose one with --mapping-name (vmlinux: --kernel)")
            first, *others = (file["path"] for file in self.summary["files"])
            inputs = f"{first} and {len(others)} more" if others else first
            raise ProfgenError(f"{inputs}: {self._why_empty()}")
        tally = self._tally
        warnings = [
            WARNINGS[kind].format(example=tally.examples[kind], count=tally.warnings[kind])
            for kind in WarningKind
            if tally.warnings[kind]
        ]
        for warning in (*warnings, *sorted(tally.details), *self._binary.warnings()):
            log.warning("%s", warning)
        if tally.samples:
            log.info("%s", self._describe_samples())

    def report_quality(self, profile: SampleProfile) -> None:
        """Logs whether there are enough samples, and which build flags seem to be missing."""
        found = density(profile, self._options.profile_density_cutoff_hot)
        wanted = self._options.profile_density_threshold
        hints = missing_build_flags(self._selection, profile, self._binary)
        if self._selection.is_timer:
            hints.append("these samples have no branches: `profgen record` gives a better profile")
        self.summary.update(density=found, enough_samples=found >= wanted, hints=hints)
        verdict = "enough" if found >= wanted else "too few"
        more = f"; record about {wanted / found:.1f} times as many" if 0 < found < wanted else ""
        log.info("%s samples: density %.1f, at least %g wanted%s", verdict, found, wanted, more)
        for hint in hints:
            log.info("%s", hint)

    def _describe_samples(self) -> str:
        summary = self.summary
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
        events = f" (event {', '.join(summary['events'])})" if summary["events"] else ""
        read = f"{summary['samples']:,} samples read, {summary['used']:,} used{events}"
        return f"{read}; dropped: {dropped}" if dropped else read

    def _why_empty(self) -> str:
        tally, counters, binary = self._tally, self._selection.counters, self._binary
        if not counters.total and not self.summary["used"]:
            if all("error" in file for file in self.summary["files"]):
                return "no input could be used; see the warnings"
            if tally.count(Outcome.DAMAGED) == tally.samples:
                return "no samples; record the program while it is busy, and for longer"
            if self._options.event and tally.count(Outcome.OTHER_EVENT) == tally.samples:
                present = ", ".join(sorted({event for event, _ in tally.outcomes if event}))
                remedy = f"it has {present}" if present else "add `event` to `perf script -F`"
                return f"no samples of the event {self._options.event}; {remedy}"
            is_filtered = self._options.pid is not None
            remedy = "check --pid" if is_filtered else "see what `profgen show` finds in it"
            return f"no usable samples in {binary.path}: {self._describe_samples()}; {remedy}"
        if missing := binary.missing_dwos:
            return f"the debug info is in {missing[0]}, which is missing; restore it, or use --dwp"
        if not counters.ranges.total and not self._selection.is_timer:
            return "no sample has two branches in a row in the binary; use `perf record -b`"
        if self._options.trim_cold_profile:
            return "--trim-cold-profile left no samples; lower the thresholds, or leave it out"
        needed = (
            "probes"
            if binary.uses_probes
            else "debug info; build it with -g -fdebug-info-for-profiling"
        )
        return f"the sampled code of {binary.path} has no {needed}"
