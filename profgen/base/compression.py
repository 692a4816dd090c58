"""gzip, bzip2, xz and zstd: an input is told by its content, and an output by its name.

Each library is imported only when a file needs it.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import BinaryIO, NamedTuple, cast

Errors = tuple[type[Exception], ...]


class Codec(NamedTuple):
    suffix: str
    magics: tuple[bytes, ...]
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


# "BZh" could start a name, so the mark of the first block, or of the end, must follow.
_BZIP2 = [b"BZh%d%b" % (n, mark) for n in range(1, 10) for mark in (b"1AY&SY", b"\x17rE8P\x90")]
_SKIPPABLE_FRAMES = [b"%c*M\x18" % first for first in range(0x50, 0x60)]  # pzstd starts with one

CODECS = (
    Codec(".gz", (b"\x1f\x8b",), _gzip),
    Codec(".bz2", tuple(_BZIP2), _bzip2),
    Codec(".xz", (b"\xfd7zXZ\0",), _xz),
    Codec(".zst", (b"(\xb5/\xfd", *_SKIPPABLE_FRAMES), _zstd),
)
SUFFIXES = tuple(codec.suffix for codec in CODECS)
MAGIC_SIZE = 10


def codec_by_content(stream: io.BufferedReader) -> Codec | None:
    head = stream.peek(MAGIC_SIZE)
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)


def codec_by_name(name: str) -> Codec | None:
    return next((codec for codec in CODECS if name.endswith(codec.suffix)), None)
