"""Writes perf.data files from the objects of tests.samples, in many layouts."""

import struct
import sys
from dataclasses import dataclass

from tests.samples import Exec, Fork, Map, Sample

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (
    1 << bit for bit in range(12)
)
WEIGHT, IDENTIFIER = 1 << 14, 1 << 16
USUAL = IP | TID | TIME | PERIOD | BRANCH_STACK
ANY_BRANCH, HW_INDEX = 1 << 3, 1 << 17
USER_CONTEXT = 2**64 - 512
PREDICTED = 2  # the flags of a branch, unless it has its own as a third number


@dataclass(frozen=True)
class Event:
    name: str = "branches:u"
    fields: int = USUAL
    read_format: int = 0
    branch_filter: int = ANY_BRANCH
    flags: int = 1 << 18  # sample_id_all
    size: int = 128

    def attribute(self):
        values = (0, self.size, 4, 1000, self.fields, self.read_format, self.flags)
        return struct.pack("<IIQQQQQ24xQ", *values, self.branch_filter).ljust(self.size, b"\0")


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def present(fields, parts):
    return b"".join(part for bit, part in parts if fields & bit)


def counter_values(read_format):
    times, each = (read_format & 3).bit_count(), 1 + (read_format & 20).bit_count()
    return words(2, *[7] * (times + 2 * each)) if read_format & 8 else words(*[7] * (times + each))


def sample_record(sample, event, time):
    identifier = words(100 + sample.event)
    index = words(5) if event.branch_filter & HW_INDEX else b""
    entries = b"".join(words(*(*branch, PREDICTED)[:3]) for branch in sample.branches)
    parts = [
        (IDENTIFIER, identifier),
        (IP, words(sample.ip)),
        (TID, struct.pack("<II", sample.pid, sample.tid or sample.pid)),
        (TIME, words(time)),
        (ADDR, words(0xDEAD)),
        (ID, identifier),
        (STREAM_ID, words(9)),
        (CPU, words(1)),
        (PERIOD, words(1000)),
        (READ, counter_values(event.read_format)),
        (CALLCHAIN, words(len(sample.frames) + 1, USER_CONTEXT, *sample.frames)),
        (RAW, struct.pack("<I", 12) + b"twelve bytes"),
        (BRANCH_STACK, words(len(sample.branches)) + index + entries),
        (WEIGHT, words(3)),
    ]
    return record(9, present(event.fields, parts), misc=2)


def change_record(change, event, time, old_mmap):
    task = struct.pack("<ii", change.pid, change.pid)
    parts = [(TID, task), (TIME, words(time))]
    parts += [(bit, words(100)) for bit in (ID, STREAM_ID, CPU, IDENTIFIER)]
    trailer = present(event.fields, parts) if event.flags >> 18 & 1 else b""
    if isinstance(change, Exec):
        return record(3, task + padded("app") + trailer, misc=1 << 13)
    if isinstance(change, Fork):
        tasks = (change.pid, change.parent, change.tid or change.pid, change.parent)
        return record(7, struct.pack("<4iQ", *tasks, time) + trailer)
    place = task + words(change.start, change.size, change.offset)
    data = 0 if "x" in change.protection else 1 << 13
    if old_mmap:
        return record(1, place + padded(change.path) + trailer, misc=data)
    build_id = bytes.fromhex(change.build_id)
    protection = sum(1 << bit for bit, letter in enumerate("rwx") if letter in change.protection)
    file = struct.pack("<B3x20sII", len(build_id), build_id, protection, 2)
    return record(10, place + file + padded(change.path) + trailer, data | bool(build_id) << 14)


def encode_records(records, events, old_mmap=False):
    """Each record is stamped with its position. Bytes are passed on as they are."""
    return [
        sample_record(each, events[each.event], time)
        if isinstance(each, Sample)
        else change_record(each, events[0], time, old_mmap)
        if isinstance(each, Map | Fork | Exec)
        else each
        for time, each in enumerate(records, 1)
    ]


def compressed(data, kind):
    """One stream, cut without regard for the records in it."""
    stream = zstd.compress(data)
    pieces = [stream[start : start + 5001] for start in range(0, len(stream), 5001)]
    if kind == 81:
        return b"".join(record(kind, piece) for piece in pieces)
    return b"".join(record(kind, words(len(p)) + p + bytes(-len(p) % 8)) for p in pieces)


def build_id_records(build_ids, mode=2):
    """The mode is the processor's: 1 for the kernel, and 2 for programs."""
    return b"".join(
        record(67, struct.pack("<i20sB3x", -1, raw, len(raw)) + padded(path), 1 << 15 | mode)
        for path, raw in ((path, bytes.fromhex(text)) for path, text in build_ids.items())
    )


def descriptions(events):
    described = struct.pack("<II", len(events), events[0].size)
    for number, event in enumerate(events):
        name = padded(event.name)
        described += event.attribute()[: event.size] + struct.pack("<II", 1, len(name))
        described += name + words(100 + number)
    return described


def perf_data(records, events=None, *, pipe=False, compress=0, build_ids=None, old_mmap=False):
    events = events or [Event()]
    data = b"".join(encode_records(records, events, old_mmap))
    data = compressed(data, compress) if compress else data
    attributes = [event.attribute()[: event.size] for event in events]
    features = {2: build_id_records(build_ids or {}), 12: descriptions(events)}
    if pipe:
        head = b"".join(record(64, a + words(100 + n)) for n, a in enumerate(attributes))
        head += record(80, words(12) + features[12]) + features[2]
        return b"PERFILE2" + words(16) + head + data

    identifiers = words(*range(100, 100 + len(events)))
    table = b"".join(a + words(104 + 8 * n, 8) for n, a in enumerate(attributes))
    start = 104 + len(identifiers) + len(table)
    offset, places = start + len(data) + 16 * len(features), b""
    for feature in features.values():
        places += words(offset, len(feature))
        offset += len(feature)
    sizes = (104, events[0].size + 16, 104 + len(identifiers), len(table), start, len(data), 0, 0)
    header = b"PERFILE2" + words(*sizes, sum(1 << bit for bit in features), 0, 0, 0)
    return header + identifiers + table + data + places + b"".join(features.values())
