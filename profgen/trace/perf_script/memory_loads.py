"""Reads which instructions loaded which addresses, from `perf report -D` text."""

from __future__ import annotations

import os
import re
from collections import Counter
from contextlib import suppress

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike, open_input
from profgen.options import Options
from profgen.trace.mappings.events import Mapping, Region, parse_event
from profgen.trace.mappings.matching import BinaryMatcher
from profgen.trace.perf_script.reader import MAX_LINE
from profgen.trace.target import Target
from symbolizer.elf.layout import page_of

_SAMPLE = re.compile(
    rb"PERF_RECORD_SAMPLE\(IP, 0x\w+\): (\d{1,10})/\d+: 0x([0-9a-f]{1,16}) "
    rb"period: \d+ addr: 0x([0-9a-f]{1,16})"
)


def read_data_accesses(
    path: PathLike, target: Target, options: Options
) -> Counter[tuple[int, int]]:
    """Samples by instruction and data address, both the binary's own."""
    matcher = BinaryMatcher(target.layout, target.real_path, options)
    samples: Counter[tuple[int, int, int]] = Counter()
    biases: dict[int, dict[int, None]] = {}
    with open_input(path) as stream:
        while line := stream.readline(MAX_LINE):
            if found := _SAMPLE.search(line):
                samples[int(found[1]), int(found[2], 16), int(found[3], 16)] += 1
            elif (start := line.find(b"PERF_RECORD_MMAP")) >= 0:
                with suppress(ValueError):  # the dump also names record types in its statistics
                    if isinstance(event := parse_event(line[start:]), Mapping):
                        _add_biases(biases, event, matcher)
    if not samples:
        raise ProfgenError(
            f"{os.fspath(path)}: no samples with a data address; "
            "record with `perf record -d`, and print with `perf report -D`"
        )
    starts, ends = target.code.bounds
    code = range(int(starts[0]), int(ends[-1]))
    anyones = [bias for own in biases.values() for bias in own] or [0]
    accesses: Counter[tuple[int, int]] = Counter()
    for (process, instruction, data), count in samples.items():
        fitting = (b for b in biases.get(process) or anyones if (instruction - b) % 2**64 in code)
        if options.pid in (None, process) and (bias := next(fitting, None)) is not None:
            accesses[(instruction - bias) % 2**64, (data - bias) % 2**64] += count
    return accesses


def _add_biases(
    biases: dict[int, dict[int, None]], mapping: Mapping, matcher: BinaryMatcher
) -> None:
    """A mapping of code gives the bias for certain, so it goes before those of data."""
    region, known = mapping.region, biases.get(mapping.process, {})
    if "x" in region.protection:
        if (bias := matcher.bias(region)) is not None:
            biases[mapping.process] = {bias: None, **known}
    elif matcher.is_binary(region.path, region.build_id):
        biases[mapping.process] = {**known, **dict.fromkeys(_data_biases(region, matcher))}


def _data_biases(region: Region, matcher: BinaryMatcher) -> list[int]:
    return [
        (region.start - page_of(segment.address)) % 2**64
        for segment in matcher.layout.segments
        if not segment.executable and page_of(segment.offset) == region.offset
    ]
