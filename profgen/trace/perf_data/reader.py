"""Reads perf.data in two passes: first what changes address spaces, then the samples.

Each processor's records are in order only among themselves. Knowing all changes beforehand lets a
sample find its place among them, so samples need no sorting and no memory.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from profgen.base.errors import DamagedFile, ProfgenError
from profgen.trace.mappings.events import Event, Fork, Mapping, Region, Rename
from profgen.trace.mappings.matching import plain_path
from profgen.trace.perf_data import header as data_header
from profgen.trace.perf_data.header import DataHeader, PerfEvent, c_string
from profgen.trace.perf_data.parser import DataParser
from profgen.trace.perf_data.records import CONTAINERS, RecordStream
from profgen.trace.sinks.sink import Sink
from profgen.trace.tally import Oddity, Outcome, Tally

MMAP, LOST, COMM, FORK, MMAP2 = 1, 2, 3, 7, 10
ATTRIBUTE, BUILD_ID, AUXTRACE_INFO, EVENT_UPDATE, FEATURE = 64, 67, 70, 78, 80
_CHANGES = (MMAP, MMAP2, COMM, FORK)
_DESCRIPTIVE = (LOST, ATTRIBUTE, BUILD_ID, AUXTRACE_INFO, EVENT_UPDATE, FEATURE)

_MISC_VARIANT = 1 << 13  # a data mapping, a rename by exec, a fork that perf made up
_MISC_BUILD_ID = 1 << 14
_UPDATE_NAME = 2

_HARDWARE_TRACES = {1: "Intel PT", 2: "Intel BTS", 3: "Arm ETM", 4: "Arm SPE"}


class DataReader:
    def __init__(self, name: str, sink: Sink, on_event: Callable[[Event], None]) -> None:
        self._name, self._sink, self._on_event = name, sink, on_event
        self._header = DataHeader(0, 0)
        self._changes: list[tuple[int, int, Event]] = []  # time, samples before it, event
        self._event_of_id: dict[int, PerfEvent] = {}
        self._hardware_trace = 0
        self._tally = Tally()
        self._stream: RecordStream | None = None

    def read(self, file: BinaryIO, advance: Callable[[int], None]) -> Tally:
        try:
            self._header = DataHeader.read(file)
            self._collect_changes(file)
            self._check_usable()
            return self._deliver(file, advance)
        except (ValueError, DamagedFile, struct.error) as error:
            place = f" after byte {self._stream.position}" if self._stream else ""
            cause = error if not isinstance(error, struct.error) else "a record is too short"
            raise ProfgenError(
                f"{self._name}: damaged perf.data{place}: {cause}; copy or record it again"
            ) from error

    def _collect_changes(self, file: BinaryIO) -> None:
        header = self._header
        for event in header.events:
            self._event_of_id.update(dict.fromkeys(event.identifiers, event))
        parser = DataParser(_CHANGES + _DESCRIPTIVE + CONTAINERS)
        self._stream = RecordStream(file, header, parser, lambda _: None)
        for kind, record in self._stream:
            if kind in _CHANGES:
                self._changes.append((self._time(record), parser.samples, _change(kind, record)))
            else:
                self._describe(kind, record)
        if self._stream.ends_inside_record and not (header.is_piped or header.is_unfinished):
            raise ValueError("the last record runs past the end of the data")

    def _describe(self, kind: int, record: bytes) -> None:
        """In a pipe, what a file has in its header comes as records."""
        if kind == ATTRIBUTE:
            (size,) = struct.unpack_from("<12xI", record)
            event = PerfEvent.parse(record[8 : 8 + (size or 64)], record[8 + (size or 64) :])
            self._header.events.append(event)
            self._event_of_id.update(dict.fromkeys(event.identifiers, event))
        elif kind == LOST:
            self._tally.note(Oddity.LOST_RECORDS, self._name, *struct.unpack_from("<16xQ", record))
        elif kind == BUILD_ID:
            self._header.add_build_id(record)
        elif kind == FEATURE:
            self._header.add_feature(struct.unpack_from("<8xQ", record)[0], record[16:])
        elif kind == AUXTRACE_INFO:
            (self._hardware_trace,) = struct.unpack_from("<8xI", record)
        elif kind == EVENT_UPDATE:
            what, identifier = struct.unpack_from("<8xQQ", record)
            if what == _UPDATE_NAME and identifier in self._event_of_id:
                self._event_of_id[identifier].name = c_string(record[24:])

    def _time(self, record: bytes) -> int:
        if not self._header.events:
            return 0
        event = self._header.events[0]
        if event.fields & data_header.SAMPLE_IDENTIFIER:
            event = self._event_of_id.get(int.from_bytes(record[-8:], "little"), event)
        back = event.time_from_end
        time: int = struct.unpack_from("<Q", record, len(record) - back)[0] if back else 0
        return 0 if time == 2**64 - 1 else time  # some made-up records are stamped -1

    def _check_usable(self) -> None:
        events = self._header.events
        has_branches = any(event.has_branches for event in events)
        if self._header.is_one_of_many:
            problem = "is one file of a --threads folder; join it: `perf inject -i DIR -o - >FILE`"
        elif self._hardware_trace in _HARDWARE_TRACES and not has_branches:
            problem = (
                f"holds undecoded {_HARDWARE_TRACES[self._hardware_trace]} data; decode it with "
                "`perf inject --itrace=i100000il64 --strip -i perf.data -o decoded.data`"
            )
        elif any(event.has_filtered_branches for event in events) and not has_branches:
            problem = "holds only some kinds of branch; record all with `perf record -b`"
        else:
            return
        raise ProfgenError(f"{self._name}: {problem}")

    def _deliver(self, file: BinaryIO, advance: Callable[[int], None]) -> Tally:
        header = self._header
        timed = all(event.time_from_end for event in header.events)
        changes = [(time if timed else 0, rank, event) for time, rank, event in self._changes]
        changes.sort(key=lambda change: change[:2])
        for _, _, event in changes:
            if isinstance(event, Mapping) and not event.region.build_id:
                build_id = header.build_ids.get(plain_path(event.region.path), "")
                event = event._replace(region=event.region._replace(build_id=build_id))
            self._on_event(event)
        times, ranks = (np.array([change[i] for change in changes], np.uint64) for i in (0, 1))
        parser = DataParser(CONTAINERS)
        parser.deliver_to(self._sink, header.events, times, ranks, timed)
        self._stream = RecordStream(file, header, parser, advance)
        for _ in self._stream:
            pass  # the samples go straight to the sink
        tally = self._tally
        tally.outcomes["", Outcome.DAMAGED] += parser.orphans
        tally.note(Oddity.CUT, self._name, header.is_unfinished or self._stream.ends_inside_record)
        if any(
            e.fields & data_header.SAMPLE_CALLCHAIN and not e.has_user_stack for e in header.events
        ):
            tally.note(Oddity.UNUSABLE_STACKS, self._name)
        return tally


def _change(kind: int, record: bytes) -> Event:
    misc, process, thread = struct.unpack_from("<4xH2xii", record)
    is_variant = bool(misc & _MISC_VARIANT)
    if kind == COMM:
        return Rename(process, thread, is_variant)
    if kind == FORK:
        process, parent, thread = struct.unpack_from("<8xiii", record)
        return Fork(process, thread, None if is_variant else parent)
    start, size, offset = struct.unpack_from("<16xQQQ", record)
    if kind == MMAP:
        path, protection = c_string(record[40:]), "r" if is_variant else "x"
        return Mapping(process, thread, Region(start, size, offset, path, protection))
    length, identifier, bits = struct.unpack_from("<40xB3x20sI", record)
    build_id = identifier[:length].hex() if misc & _MISC_BUILD_ID else ""
    protection = "".join(letter for bit, letter in enumerate("rwx") if bits >> bit & 1)
    if not bits and not is_variant:  # before Linux 3.16 the field was not filled in
        protection = "x"
    region = Region(start, size, offset, c_string(record[72:]), protection, build_id)
    return Mapping(process, thread, region)
