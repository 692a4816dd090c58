"""The zlib streams of sample and instrumentation profiles, which state their unpacked size."""

import zlib

MAX_RATIO = 1032  # the best that deflate can reach


def inflate(packed: bytes, size: int) -> bytes:
    """Damage raises ValueError."""
    inflater = zlib.decompressobj()
    try:
        plain = inflater.decompress(packed, min(size, MAX_RATIO * len(packed)) + 1)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    if len(plain) != size or not inflater.eof:
        raise ValueError(f"the data does not unpack to the {size} bytes stated")
    return plain
