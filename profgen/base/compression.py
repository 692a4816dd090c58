"""gzip, bzip2, xz and zstd: an input is told by its content, and an output by its name.

Each library is imported only when a file needs it.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple, cast

Errors = tuple[type[Exception], ...]


class Codec(NamedTuple):
    suffix: str
    magic: bytes  # a regular expression
    wrap: Callable[[BinaryIO, str], tuple[object, Errors]]

    def open(self, stream: BinaryIO, mode: str) -> tuple[BinaryIO, Errors]:
        """The plain side of `stream`, and what damaged data raises besides OSError and EOFError."""
        plain, errors = self.wrap(stream, mode)
        return cast(BinaryIO, plain), errors


def _gzip(stream: BinaryIO, mode: str) -> tuple[object, Errors]:
    from isal import igzip, isal_zlib

    # Without a name and a time, the same content gives the same bytes.
    plain = igzip.IGzipFile("", mode, fileobj=stream, mtime=0)
    return plain, (cast(type[Exception], isal_zlib.error),)


def _bzip2(stream: BinaryIO, mode: str) -> tuple[object, Errors]:
    import bz2

    return bz2.BZ2File(stream, "wb") if mode == "wb" else bz2.BZ2File(stream), ()


def _xz(stream: BinaryIO, mode: str) -> tuple[object, Errors]:
    import lzma

    return lzma.LZMAFile(stream, mode), (lzma.LZMAError,)


def _zstd(stream: BinaryIO, mode: str) -> tuple[object, Errors]:
    from profgen.base.zstd import ZstdError, ZstdFile

    return ZstdFile(stream, "wb") if mode == "wb" else ZstdFile(stream), (ZstdError,)


CODECS = (
    Codec(".gz", rb"\x1f\x8b", _gzip),
    Codec(".bz2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", _bzip2),  # "BZh" could start a name
    Codec(".xz", rb"\xfd7zXZ\0", _xz),
    Codec(".zst", rb"\(\xb5/\xfd|[P-_]\*M\x18", _zstd),  # pzstd starts with a skippable frame
)
SUFFIXES = tuple(codec.suffix for codec in CODECS)
MAGIC_SIZE = 10


def codec_by_content(stream: io.BufferedReader) -> Codec | None:
    head = stream.peek(MAGIC_SIZE)
    return next((codec for codec in CODECS if re.match(codec.magic, head)), None)


def codec_by_name(name: str) -> Codec | None:
    return next((codec for codec in CODECS if name.endswith(codec.suffix)), None)
