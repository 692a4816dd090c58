"""Reads the text form of an instrumentation profile (`.proftext`)."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator

import numpy as np

from profgen.base.errors import DamagedFile
from profgen.base.names import guid
from profgen.model.instr import (
    NO_FLAGS,
    UNKNOWN_TARGET,
    UNKNOWN_TARGET_NAME,
    Flag,
    Identity,
    Trace,
    ValueKind,
)
from profgen.model.sample import MAX_COUNT
from profgen.readers.instr.part import COLUMNS, Layout, Part
from profgen.readers.instr.versions import VERSIONS_FOR_TEXT

HEADERS = {
    ":fe": NO_FLAGS,
    ":ir": Flag.IR,
    ":csir": Flag.IR | Flag.CONTEXT_SENSITIVE,
    ":entry_first": Flag.ENTRY_FIRST,
    ":not_entry_first": NO_FLAGS,
    ":instrument_loop_entries": Flag.LOOP_ENTRIES,
    ":single_byte_coverage": Flag.SINGLE_BYTE,
    ":temporal_prof_traces": Flag.TEMPORAL,
}
ENCODING = "utf-8-sig", "surrogateescape"
NUMBER = re.compile(r"[0-9]{1,20}|(0[xX][0-9a-fA-F]{1,16})")
BITMAP_SIZE = re.compile(r"\$\s*[0-9]+")  # Swift's names start with a dollar sign too


def significant_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, without blank ones and comments."""
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), *ENCODING), 1):
        text = line.strip(" \t\n")
        if text and text[0] != "#":
            yield number, text


def read_text(data: bytes) -> Part:
    return _Parser(data).parse()


class _Lines:
    def __init__(self, data: bytes) -> None:
        self._lines = significant_lines(data)
        self._taken = 0
        self._number, self.next = next(self._lines, (0, ""))  # empty at the end

    def fault(self, fault: str) -> DamagedFile:
        """About the line taken last."""
        return DamagedFile(fault, f"line {self._taken}", "correct it, or write the file again")

    def take(self, what: str) -> str:
        if not self.next:
            raise self.fault(f"truncated: {what} should follow")
        line, self._taken = self.next, self._number
        self._number, self.next = next(self._lines, (0, ""))
        return line

    def take_number(self, what: str, limit: int = MAX_COUNT) -> int:
        return self.number(self.take(what), what, limit)

    def number(self, text: str, what: str, limit: int = MAX_COUNT) -> int:
        found = NUMBER.fullmatch(text)
        if not found or (number := int(text, 16 if found[1] else 10)) > limit:
            raise self.fault(f"expected {what} (0 to {limit}), found {text[:40]!r}")
        return number


class _Parser:
    def __init__(self, data: bytes) -> None:
        self._lines = _Lines(data)
        self._identities: list[Identity] = []
        self._sizes: list[int] = []
        self._counters: list[int] = []
        self._bitmap: list[int] = []
        self._values: list[list[tuple[int, int, int]]] = [[] for _ in ValueKind]
        self._sites_before = dict.fromkeys(ValueKind, 0)
        self._vtable_names: list[str] = []
        self._traces: list[Trace] = []
        self._traces_seen = 0

    def parse(self) -> Part:
        flags = self._read_headers()
        while self._lines.next:
            self._read_record()
        return Part(
            flags=flags,
            layout=Layout(self._identities, np.array(self._sizes, np.int64).reshape(-1, COLUMNS)),
            counters=np.array(self._counters, np.uint64),
            bitmap=np.array(self._bitmap, np.uint8),
            values=[np.array(each, np.uint64).reshape(-1, 3).T for each in self._values],
            versions=VERSIONS_FOR_TEXT,
            vtable_names=self._vtable_names,
            traces=self._traces,
            traces_seen=self._traces_seen,
        )

    def _read_headers(self) -> Flag:
        lines, flags, front_end = self._lines, NO_FLAGS, False
        while lines.next.startswith(":"):
            header = lines.take("a header").lower()
            if header not in HEADERS:
                raise lines.fault(f"unknown header {header[:40]!r}")
            flags |= HEADERS[header]
            front_end |= header == ":fe"
            if front_end and Flag.IR in flags:
                raise lines.fault("the profile is marked both front-end and IR-level")
            if HEADERS[header] is Flag.TEMPORAL:
                self._read_traces()
        return flags

    def _read_traces(self) -> None:
        lines = self._lines
        kept = lines.take_number("the number of traces")
        self._traces_seen = lines.take_number("the number of traces seen")
        for _ in range(kept):
            weight = lines.take_number("a trace's weight")
            names = filter(None, map(str.strip, lines.take("a trace").split(",")))
            self._traces.append(Trace(weight, tuple(map(guid, names))))

    def _read_record(self) -> None:
        lines = self._lines
        name = lines.take("a name")
        if name.startswith(":"):
            raise lines.fault("a header stands after a record, as in files that were concatenated")
        self._identities.append((name, lines.take_number("a function's hash")))
        counters = lines.take_number("the number of counters")
        if not counters:
            raise lines.fault(f"{name} has no counters")
        self._counters += (lines.take_number("a counter") for _ in range(counters))
        bitmap = 0
        if BITMAP_SIZE.fullmatch(lines.next):
            bitmap = lines.number(lines.take("a size")[1:].strip(), "the size of a bitmap")
            self._bitmap += (lines.take_number("a bitmap byte", 255) for _ in range(bitmap))
        self._sizes += counters, bitmap, *self._read_values()

    def _read_values(self) -> list[int]:
        """Returns the number of sites of each kind."""
        lines, site_counts = self._lines, [0] * len(ValueKind)
        if NUMBER.fullmatch(lines.next):
            for _ in range(lines.take_number("the number of value kinds", len(ValueKind))):
                kind = ValueKind(lines.take_number("a value kind", len(ValueKind) - 1))
                if site_counts[kind]:
                    raise lines.fault(f"the value kind {kind.value} is repeated")
                site_counts[kind] = lines.take_number("the number of sites")
                for _ in range(site_counts[kind]):
                    self._read_site(kind)
        return site_counts

    def _read_site(self, kind: ValueKind) -> None:
        lines = self._lines
        for _ in range(lines.take_number("the number of values")):
            label, _, count = (text.strip() for text in lines.take("VALUE:COUNT").rpartition(":"))
            if not label:
                raise lines.fault(f"expected VALUE:COUNT, found {count[:40]!r}")
            value = self._value(kind, label)
            site = self._sites_before[kind]
            self._values[kind].append((site, value, lines.number(count, "a value's count")))
        self._sites_before[kind] += 1

    def _value(self, kind: ValueKind, label: str) -> int:
        if kind is ValueKind.MEMORY_SIZE:
            return self._lines.number(label, "a size")
        if label == UNKNOWN_TARGET_NAME:
            return UNKNOWN_TARGET
        if kind is ValueKind.VTABLE:
            self._vtable_names.append(label)
        return guid(label)
