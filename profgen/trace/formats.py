"""Sends a recording's samples to a sink, whichever format it has."""

from __future__ import annotations

import io
import shutil
import tempfile
from collections.abc import Callable
from typing import BinaryIO, cast

from profgen.errors import ProfgenError
from profgen.trace.data_header import DATA_MAGIC
from profgen.trace.events import Event
from profgen.trace.perf_script import ScriptReader
from profgen.trace.sink import Sink
from profgen.trace.tally import Tally

HEAD_SIZE = 4096  # enough to tell what a file is

FOREIGN_DATA_MAGICS = (b"2ELIFREP", b"PERFFILE")  # big-endian; from before Linux 3.3


def is_perf_data(head: bytes) -> bool:
    return head.startswith((DATA_MAGIC, *FOREIGN_DATA_MAGICS))


def deliver_samples(
    name: str,
    head: bytes,
    stream: BinaryIO,
    sink: Sink,
    on_event: Callable[[Event], None],
    advance: Callable[[int], None] = lambda _: None,
) -> Tally:
    """`head` has been read from `stream` already. The result says what was odd about the file."""
    if not is_perf_data(head):
        return ScriptReader(name, sink, on_event).read(
            head, cast(io.BufferedIOBase, stream), advance
        )
    if not head.startswith(DATA_MAGIC):
        raise ProfgenError(
            f"{name}: big-endian or very old perf.data; "
            "convert it with `perf script --show-mmap-events -F pid,ip,brstack`"
        )
    from profgen.trace.perf_data import DataReader

    reader = DataReader(name, sink, on_event)
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        return reader.read(stream, advance)
    with tempfile.TemporaryFile() as copy:  # it is read twice
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        return reader.read(copy, advance)
