"""The zlib streams of sample and instrumentation profiles, which state their unpacked size."""

import zlib

from profgen.base.errors import DamagedFile

MAX_RATIO = 1032  # the best that deflate can reach


def inflate(packed: bytes, size: int) -> bytes:
    """Bad data raises DamagedFile."""
    inflater = zlib.decompressobj()
    try:
        plain = inflater.decompress(packed, min(size, MAX_RATIO * len(packed)) + 1)
    except zlib.error as error:
        raise DamagedFile(str(error)) from error
    if len(plain) != size or not inflater.eof:
        raise DamagedFile(f"the data does not unpack to the {size} bytes stated")
    return plain
