"""Gathers what became of the samples, binary by binary, and reports it when the run ends."""

from __future__ import annotations

import logging
import math
from collections import Counter
from typing import Any

from profgen.accounting.hints import lost_counts_warning, missing_build_flags
from profgen.accounting.noise import (
    WANTED_SIMILARITY,
    Spans,
    Verdict,
    density,
    spans_of,
    verdict,
)
from profgen.accounting.shares import Share, list_shares, log_shares
from profgen.base.errors import ProfgenError
from profgen.base.printable import some_of
from profgen.model.counters import CounterKind, Counters
from profgen.model.sample import SampleProfile
from profgen.model.tally import Outcome, Tally, WarningKind
from profgen.options import Options
from profgen.trace.reading import Recorded
from symbolizer.binary import Binary

log = logging.getLogger("profgen")


class Account:
    """`summary` is what --run-summary writes. Its `samples` is `used` plus all of `dropped`."""

    def __init__(self, recorded: Recorded, options: Options) -> None:
        self._options, self._catalog = options, recorded.catalog
        self._tally = sum((each.tally for each in recorded.by_binary.values()), Tally())
        self._is_timer = any(each.kind is CounterKind.TIMER for each in recorded.by_binary.values())
        self._warnings: list[str] = []
        self._hints: dict[str, list[str]] = {}  # with the binaries that each is for
        self._lack = ""  # why a binary's counts would give no profile
        self._contributors: set[str] = set()
        self._spans: list[Spans] = []
        events, dropped = Counter[str](), Counter[str]()
        for counters in recorded.by_binary.values():
            for (event, outcome), count in counters.tally.outcomes.items():
                if outcome in counters.kind.value:
                    events[event] += count
                else:
                    dropped[outcome.value] += count
        self.summary: dict[str, Any] = {
            "samples": self._tally.samples,
            "used": events.total(),
            "dropped": dict(sorted((+dropped).items(), key=lambda row: (-row[1], row[0]))),
            "events": {event: count for event, count in sorted((+events).items()) if event},
            "files": recorded.files,
            **recorded.summary,
        }

    def add(self, counters: Counters, binary: Binary, profile: SampleProfile | None = None) -> None:
        """Takes all that the report needs of one binary, once its profile has been counted."""
        self._warnings += binary.warnings()
        if counters.total or counters.tally.count(*counters.kind.value):
            self._lack = self._lack or _lack(counters, binary, self._options)
        if profile is None or not is_empty(profile):
            self._contributors.add(binary.path)
            self._spans += [spans_of(counters)] if profile else []
        if profile and (warning := lost_counts_warning(counters, binary)):
            self._warnings.append(warning)
        for hint in missing_build_flags(counters, profile, binary) if profile else ():
            self._hints.setdefault(hint, []).append(binary.path)

    def report_samples(self, *, is_empty: bool) -> None:
        """Refuses an empty result with its cause, or else logs the warnings and the counts."""
        tally, shares = self._tally, []
        if self._catalog.has_several:
            shares = list_shares(self._catalog, tally, self._contributors)
            self.summary["binaries"] = [share.as_json() for share in shares]
        if is_empty and not self._options.allow_empty:
            if (listing := tally.examples.get(WarningKind.NOT_MAPPED)) and not self._lack:
                raise ProfgenError(f"{listing}; choose one with --mapping-name (vmlinux: --kernel)")
            first, *others = (file["path"] for file in self.summary["files"])
            inputs = f"{first} and {len(others)} more" if others else first
            raise ProfgenError(f"{inputs}: {self._lack or self._why_unused(shares)}")
        warnings = [
            kind.value.format(example=tally.examples[kind], count=tally.warnings[kind])
            for kind in WarningKind
            if tally.warnings[kind]
        ]
        for warning in (*warnings, *sorted(tally.details), *self._warnings):
            log.warning("%s", warning)
        if tally.samples:
            log.info("%s", self._describe_samples())
        log_shares(shares)

    def report_quality(self, profile: SampleProfile) -> None:
        """Logs whether there are enough samples, and which build flags seem to be missing."""
        found = density(profile, self._options.profile_density_cutoff_hot)
        wanted = self._options.profile_density_threshold
        hints = [
            f"{some_of(paths)}: {hint}" if self._catalog.has_several else hint
            for hint, paths in self._hints.items()
        ]
        if self._is_timer and not self._options.leading_ip_only:
            hints.append("these samples have no branches: `profgen record` gives a better profile")
        noise = verdict(self._spans)
        if noise is None or wanted != Options.profile_density_threshold:
            is_enough, words = _by_density(found, wanted)
        else:
            is_enough, words = _by_noise(noise)
        self.summary.update(
            density=found,
            similarity=noise and round(noise.similarity, 3),
            record_longer=noise and round(noise.longer, 1),
            enough_samples=is_enough,
            hints=hints,
        )
        log.info("%s samples: %s", "enough" if is_enough else "too few", words)
        for hint in hints:
            log.info("%s", hint)

    def _describe_samples(self) -> str:
        summary = self.summary
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
        events = f" (event {', '.join(summary['events'])})" if summary["events"] else ""
        read = f"{summary['samples']:,} samples read, {summary['used']:,} used{events}"
        return f"{read}; dropped: {dropped}" if dropped else read

    def _why_unused(self, shares: list[Share]) -> str:
        tally = self._tally
        if all("error" in file for file in self.summary["files"]):
            return "no input could be used; see the warnings"
        if tally.count(Outcome.DAMAGED) == tally.samples and not tally.by_file.total():
            return "no samples; record the program while it is busy, and for longer"
        if self._options.event and 0 < tally.count(Outcome.OTHER_EVENT) == tally.samples:
            present = ", ".join(sorted({event for event, _ in tally.outcomes if event}))
            remedy = f"it has {present}" if present else "add `event` to `perf script -F`"
            return f"no samples of the event {self._options.event}; {remedy}"
        subject = "any of the binaries" if shares else self._catalog.entries[0].path
        if hot := [f"{each.path} ({each.reason})" for each in shares if each.share]:
            return f"no usable samples in {subject}: they are in {some_of(hot)}"
        is_filtered = self._options.pid is not None
        remedy = "check --pid" if is_filtered else "see what `profgen show` finds in it"
        return f"no usable samples in {subject}: {self._describe_samples()}; {remedy}"


def _by_noise(noise: Verdict) -> tuple[bool, str]:
    found = f"noise is about {100 - math.floor(100 * noise.similarity)}% of the profile"
    if noise.longer == 1:
        return True, f"{found} (bias is not measured)"
    times = f"{math.ceil(10 * noise.longer) / 10}" if noise.longer < 10 else f"{noise.longer:.0f}"
    if noise.similarity >= WANTED_SIMILARITY:
        return False, f"they agree, but perhaps by chance; record {times} times as long"
    return False, f"{found}; for {1 - WANTED_SIMILARITY:.0%}, record about {times} times as long"


def _by_density(found: float, wanted: float) -> tuple[bool, str]:
    """llvm-profgen's standard, which needs only the profile."""
    more = f"; record about {wanted / found:.1f} times as many" if 0 < found < wanted else ""
    return found >= wanted, f"density {found:.1f}, at least {wanted:g} wanted{more}"


def is_empty(profile: SampleProfile) -> bool:
    return not profile.nodes.totals[profile.nodes.is_top].any()


def _lack(counters: Counters, binary: Binary, options: Options) -> str:
    """The likeliest cause if a binary that has samples gives an empty profile."""
    if missing := binary.missing_dwos:
        return f"the debug info is in {missing[0]}, which is missing; restore it, or use --dwp"
    if not counters.ranges.total and counters.kind not in (CounterKind.TIMER, CounterKind.SINGLES):
        return "no sample has two branches in a row in the binary; use `perf record -b`"
    if options.trim_cold_profile:
        return "--trim-cold-profile left no samples; lower the thresholds, or leave it out"
    lines = f"debug info; build it with {binary.debug_flags}"
    return f"the sampled code of {binary.path} has no {'probes' if binary.uses_probes else lines}"
