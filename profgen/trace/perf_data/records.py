"""Streams the records of a perf.data file through its parser, compressed ones included."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import BinaryIO, cast

from profgen.base import zstd
from profgen.trace.perf_data.header import DataHeader
from profgen.trace.perf_data.parser import DataParser

CHUNK = 1 << 18
MAX_RECORD = 1 << 16

TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2 = 66, 71, 81, 83
CONTAINERS = (TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2)

# These are followed by bytes that their size does not count.
_PAYLOAD_SIZES = {TRACING_DATA: "<8xI", AUXTRACE: "<8xQ"}

Record = tuple[int, bytes]


class _Splitter:
    """Holds the part of a record that one piece of data ends in until the next piece comes."""

    def __init__(self, parser: DataParser) -> None:
        self._parser = parser
        self._buffer = memoryview(bytearray(MAX_RECORD + CHUNK))
        self._held = self._to_skip = 0

    @property
    def pending(self) -> int:
        return self._held + self._to_skip

    def room(self, size: int) -> memoryview:
        """Where the next piece goes."""
        return self._buffer[self._held : self._held + size]

    def split(self, size: int) -> Iterator[Record]:
        data, position = self._buffer[: self._held + size], self._to_skip
        while position < len(data):
            position = self._parser.walk(data, position)
            if len(data) - position < 8:
                break
            kind, length = struct.unpack_from("<I2xH", data, position)
            if length < 8:
                raise ValueError(f"a record claims a size of {length} bytes")
            if position + length > len(data):
                break
            record = bytes(data[position : position + length])
            position += length
            if kind in _PAYLOAD_SIZES:
                position += struct.unpack_from(_PAYLOAD_SIZES[kind], record)[0]
            yield kind, record
        self._held, self._to_skip = max(len(data) - position, 0), max(position - len(data), 0)
        self._buffer[: self._held] = data[len(data) - self._held :]


class RecordStream:
    """Iterates over the records that the parser wants to leave to its caller."""

    def __init__(
        self, file: BinaryIO, header: DataHeader, parser: DataParser, advance: Callable[[int], None]
    ) -> None:
        self.position = header.data_start  # of the piece being read, for messages
        self._file, self._end, self._advance = cast(BufferedIOBase, file), header.data_end, advance
        self._outer, self._inner = _Splitter(parser), _Splitter(parser)
        self._decompressor = zstd.ZstdDecompressor()

    @property
    def ends_inside_record(self) -> bool:
        return bool(self._outer.pending or self._inner.pending)

    def __iter__(self) -> Iterator[Record]:
        self._file.seek(self.position)
        while count := self._file.readinto(self._outer.room(min(CHUNK, self._end - self.position))):
            for kind, record in self._outer.split(count):
                if kind == COMPRESSED:
                    yield from self._inflate(record[8:])
                elif kind == COMPRESSED2:
                    (size,) = struct.unpack_from("<8xQ", record)
                    yield from self._inflate(record[16 : 16 + size])
                else:
                    yield kind, record
            self.position += count
            self._advance(count)

    def _inflate(self, data: bytes) -> Iterator[Record]:
        """All compressed records together are one zstd stream, which is cut anywhere."""
        while True:
            try:
                piece = self._decompressor.decompress(data, CHUNK)
            except zstd.ZstdError as error:
                raise ValueError(f"a compressed record is damaged ({error})") from error
            self._inner.room(len(piece))[:] = piece
            yield from self._inner.split(len(piece))
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data
                self._decompressor = zstd.ZstdDecompressor()
            if self._decompressor.needs_input and not data:
                return
