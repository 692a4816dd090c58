"""Reduces one input, of any kind, to counters."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from profgen.base.arrays import among
from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import HEAD_SIZE, PERF_DATA_KINDS, FileKind, file_kind
from profgen.base.files import is_url, open_input, print_aside
from profgen.options import Options
from profgen.trace.belonging import check_belonging, check_fit, recorded_files, renamed_to
from profgen.trace.counters import EXTERNAL, Counters
from profgen.trace.saved_counters import CountersParser, address_base
from profgen.trace.scan import Scan
from profgen.trace.tally import Oddity
from profgen.trace.target import Target
from symbolizer.code.kinds import Kind


class Source(NamedTuple):
    path: str
    weight: int = 1
    is_saved_counters: bool = False  # if False, the content tells


def read_source(
    source: Source,
    target: Target,
    options: Options,
    advance: Callable[[int], None] = lambda _: None,
) -> Counters:
    """Either all of the input counts, or a ProfgenError says why none of it does."""
    name = source.path
    with open_input(name) as stream:
        head = stream.read(HEAD_SIZE)
        kind = file_kind(head)
        is_saved = source.is_saved_counters and kind not in PERF_DATA_KINDS
        if is_saved or kind is FileKind.SAVED_COUNTERS:
            counters = _read_saved(name, head + stream.read(), target, options)
        else:
            counters = _read_recording(name, head, stream, target, options, advance)
    return counters.weighted(source.weight, name)


def _read_recording(
    name: str,
    head: bytes,
    stream: BinaryIO,
    target: Target,
    options: Options,
    advance: Callable[[int], None],
) -> Counters:
    scan = Scan(name, head, stream, target, options, advance)
    for region in scan.space.mappings:
        print_aside(f"Mmap: Binary {region.path} loaded at {region.start:#x}: ")
    # Scripts rely on llvm-profgen accepting a renamed fixed-address binary.
    if (path := renamed_to(scan)) and (os.path.isfile(name) or is_url(name)):
        with open_input(name) as again:
            options = replace(options, mapping_name=path)
            scan = Scan(name, again.read(HEAD_SIZE), again, target, options, advance)
        scan.counters.tally.note(Oddity.RENAMED, f"{name} has {recorded_files(scan)}; took {path}")
    scan.counters.tally += check_belonging(name, scan, options)
    return scan.counters


def _read_saved(name: str, data: bytes, target: Target, options: Options) -> Counters:
    base = address_base(target.layout, options)
    counters = CountersParser(name, data, base, target.uses_probes).parse()
    if not counters.ranges.size and not counters.branches.size:
        counters.tally.note(Oddity.NO_SAMPLES, name)
    branches = counters.branches.where(counters.branches.firsts != EXTERNAL)
    found = target.code.instructions(branches.firsts, branches.firsts + 1)
    fits = among(branches.firsts, found.addresses[found.kinds != Kind.OTHER])
    misfits, checked = int(branches.where(~fits).total), int(branches.total)
    try:
        counters.tally += check_fit(name, target.layout.path, misfits, checked, options)
    except ProfgenError as error:
        raise ProfgenError(f"{error}; or give the --use-offset it was saved with") from None
    counters.ranges = counters.ranges.where(counters.ranges.firsts <= counters.ranges.seconds)
    return counters
