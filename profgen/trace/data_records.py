"""Streams the records of a perf.data file through its parser, compressed ones included."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

from profgen.trace.data_header import DataHeader
from profgen.trace.data_parser import DataParser

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 18

TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2 = 66, 71, 81, 83
CONTAINERS = (TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2)

# These are followed by bytes that their size does not count.
_PAYLOAD_SIZES = {TRACING_DATA: "<8xI", AUXTRACE: "<8xQ"}

Record = tuple[int, bytes]


class _Splitter:
    """Holds the part of a record that one piece of data ends in until the next piece comes."""

    def __init__(self, parser: DataParser) -> None:
        self._parser = parser
        self._rest = b""
        self._to_skip = 0

    @property
    def pending(self) -> int:
        return len(self._rest) + self._to_skip

    def split(self, piece: bytes) -> Iterator[Record]:
        data, position = self._rest + piece, self._to_skip
        while position < len(data):
            position = self._parser.walk(data, position)
            if len(data) - position < 8:
                break
            kind, size = struct.unpack_from("<I2xH", data, position)
            if size < 8:
                raise ValueError(f"a record claims a size of {size} bytes")
            if position + size > len(data):
                break
            record = data[position : position + size]
            position += size
            if kind in _PAYLOAD_SIZES:
                position += struct.unpack_from(_PAYLOAD_SIZES[kind], record)[0]
            yield kind, record
        self._rest, self._to_skip = data[position:], max(position - len(data), 0)


class RecordStream:
    """Iterates over the records that the parser wants to leave to its caller."""

    def __init__(
        self, file: BinaryIO, header: DataHeader, parser: DataParser, advance: Callable[[int], None]
    ) -> None:
        self.position = header.data_start  # of the piece being read, for messages
        self._file, self._end, self._advance = file, header.data_end, advance
        self._outer, self._inner = _Splitter(parser), _Splitter(parser)
        self._decompressor = zstd.ZstdDecompressor()

    @property
    def ends_inside_record(self) -> bool:
        return bool(self._outer.pending or self._inner.pending)

    def __iter__(self) -> Iterator[Record]:
        self._file.seek(self.position)
        while piece := self._file.read(min(CHUNK, self._end - self.position)):
            for kind, record in self._outer.split(piece):
                if kind == COMPRESSED:
                    yield from self._inflate(record[8:])
                elif kind == COMPRESSED2:
                    (size,) = struct.unpack_from("<8xQ", record)
                    yield from self._inflate(record[16 : 16 + size])
                else:
                    yield kind, record
            self.position += len(piece)
            self._advance(len(piece))

    def _inflate(self, data: bytes) -> Iterator[Record]:
        """All compressed records together are one zstd stream, which is cut anywhere."""
        while True:
            try:
                piece = self._decompressor.decompress(data, CHUNK)
            except zstd.ZstdError as error:
                raise ValueError(f"a compressed record is damaged ({error})") from error
            yield from self._inner.split(piece)
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data
                self._decompressor = zstd.ZstdDecompressor()
            if self._decompressor.needs_input and not data:
                return
