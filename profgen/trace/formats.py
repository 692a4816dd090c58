"""Sends a recording's samples to a sink, whichever format it has."""

from __future__ import annotations

import io
import shutil
import tempfile
from collections.abc import Callable
from typing import BinaryIO, cast

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import PERF_DATA_KINDS, FileKind, file_kind
from profgen.trace.mappings.events import Event
from profgen.trace.perf_script.reader import ScriptReader
from profgen.trace.sinks.sink import Sink
from profgen.trace.tally import Tally


def deliver_samples(
    name: str,
    head: bytes,
    stream: BinaryIO,
    sink: Sink,
    on_event: Callable[[Event], None],
    advance: Callable[[int], None] = lambda _: None,
) -> Tally:
    """`head` has been read from `stream` already. The result says what was odd about the file."""
    kind = file_kind(head)
    if kind not in PERF_DATA_KINDS:
        return ScriptReader(name, sink, on_event).read(
            head, cast(io.BufferedIOBase, stream), advance
        )
    if kind is FileKind.FOREIGN_PERF_DATA:
        raise ProfgenError(
            f"{name}: big-endian or very old perf.data; "
            "convert it with `perf script --show-mmap-events -F pid,ip,brstack`"
        )
    from profgen.trace.perf_data.reader import DataReader

    reader = DataReader(name, sink, on_event)
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        return reader.read(stream, advance)
    with tempfile.TemporaryFile() as copy:  # it is read twice
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        return reader.read(copy, advance)
