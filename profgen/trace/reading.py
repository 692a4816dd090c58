"""Reduces one input, of any kind, to counters."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from profgen.base.arrays import among
from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import HEAD_SIZE, PERF_DATA_KINDS, FileKind, file_kind
from profgen.base.files import is_url, open_input, print_aside
from profgen.options import Options
from profgen.trace.chunks import Pace
from profgen.trace.counters import EXTERNAL, Counters, check_total
from profgen.trace.events import UNNAMED, CountersByEvent
from profgen.trace.formats import deliver_samples
from profgen.trace.instruction_index import decoding_lock
from profgen.trace.mismatch import Findings, check_fit, check_recording, recorded_files, renamed_to
from profgen.trace.saved_counters import CountersParser, address_base
from profgen.trace.scan import Scan
from profgen.trace.tally import WarningKind
from profgen.trace.target import Target
from symbolizer.code.kinds import Kind


class Input(NamedTuple):
    """A recording or saved counters, as the user has named it."""

    path: str
    weight: int = 1
    is_saved_counters: bool = False  # if False, the content tells


def read_counters(source: Input, target: Target, options: Options, pace: Pace) -> CountersByEvent:
    """Either all of the input counts, or a ProfgenError says why none of it does."""
    name = source.path
    with open_input(name) as stream:
        head = stream.read(HEAD_SIZE)
        kind = file_kind(head)
        is_saved = source.is_saved_counters and kind not in PERF_DATA_KINDS
        if is_saved or kind is FileKind.SAVED_COUNTERS:
            by_event = {UNNAMED: _read_saved(name, head + stream.read(), target, options)}
        else:
            by_event = _read_recording(name, head, stream, target, options, pace)
    check_total(sum(counters.total for counters in by_event.values()) * source.weight, name)
    return {event: counters.weighted(source.weight) for event, counters in by_event.items()}


def scan_recording(
    name: str, head: bytes, stream: BinaryIO, target: Target, options: Options, pace: Pace
) -> tuple[CountersByEvent, Findings]:
    """One pass, which does not judge whether the recording is of this binary."""
    scan = Scan(target, options)
    return scan.results(deliver_samples(name, head, stream, scan, pace))


def _read_recording(
    name: str, head: bytes, stream: BinaryIO, target: Target, options: Options, pace: Pace
) -> CountersByEvent:
    by_event, findings = scan_recording(name, head, stream, target, options, pace)
    if options.show_mmap_events:
        for _, region in findings.binary_map.processes.everyone.regions:
            print_aside(f"Mmap: Binary {region.path} loaded at {region.start:#x}: ")
    # Scripts rely on llvm-profgen accepting a renamed fixed-address binary.
    if (path := renamed_to(findings.binary_map)) and (os.path.isfile(name) or is_url(name)):
        with open_input(name) as again:
            options, head = replace(options, mapping_name=path), again.read(HEAD_SIZE)
            by_event, findings = scan_recording(name, head, again, target, options, pace)
        choice = f"{name} has {recorded_files(findings.binary_map)}; took {path}"
        by_event[UNNAMED].tally.warn(WarningKind.RENAMED, choice)
    by_event[UNNAMED].tally += check_recording(name, by_event, findings, options)
    return by_event


def _read_saved(name: str, data: bytes, target: Target, options: Options) -> Counters:
    base = address_base(target.layout, options)
    counters = CountersParser(name, data, base, target.uses_probes).parse()
    if not counters.ranges.size and not counters.branches.size:
        counters.tally.warn(WarningKind.NO_SAMPLES, name)
    ranges = counters.ranges
    branches = counters.branches.where(counters.branches.firsts != EXTERNAL)
    with decoding_lock:
        sources = target.code.instructions(branches.firsts, branches.firsts + 1)
        covered = target.code.instructions(ranges.firsts, ranges.seconds + 1).addresses
    fits = among(branches.firsts, sources.addresses[sources.kinds != Kind.OTHER])
    misfits, checked = int(branches.where(~fits).total), int(branches.total)
    try:
        counters.tally += check_fit(name, target.layout.path, misfits, checked, options)
    except ProfgenError as error:
        raise ProfgenError(f"{error}; or give the --use-offset it was saved with") from None
    stops = np.searchsorted(covered, ranges.seconds, "right")
    counters.ranges = ranges.where(np.searchsorted(covered, ranges.firsts) < stops)
    if ranges.size and not counters.ranges.size and not options.allow_mismatch:
        raise ProfgenError(
            f"{name}: every range ends before it starts, or lies outside {target.layout.path}; "
            "give the binary and the --use-offset that it was saved with"
        )
    counters.tally.warn(WarningKind.BAD_SAVED_RANGES, name, ranges.size - counters.ranges.size)
    return counters
