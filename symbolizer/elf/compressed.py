"""The contents of a compressed ELF section."""

import io

from profgen.base.errors import DamagedFile
from profgen.base.inflate import MAX_RATIO, inflate

ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD = 1, 2


def decompress(stored: memoryview) -> bytes:
    """Bad data raises DamagedFile."""
    if bytes(stored[:4]) == b"ZLIB":
        method, size, packed = ELFCOMPRESS_ZLIB, int.from_bytes(stored[4:12], "big"), stored[12:]
    else:  # Elf64_Chdr
        method, packed = int.from_bytes(stored[:4], "little"), stored[24:]
        size = int.from_bytes(stored[8:16], "little")
    # Debug sections shrink 3 to 10 times, so deflate's limit serves for zstd too.
    if size > MAX_RATIO * (len(packed) + 4096):
        raise DamagedFile(f"{len(packed)} compressed bytes claim to hold {size}")
    if method == ELFCOMPRESS_ZLIB:
        return inflate(packed, size)
    if method == ELFCOMPRESS_ZSTD:
        return _unpack_zstd(packed, size)
    raise DamagedFile(f"unknown compression method {method}")


def _unpack_zstd(packed: memoryview, size: int) -> bytes:
    from profgen.base import zstd

    try:
        # A file object reads on through several frames, which is how lld writes large sections.
        with zstd.ZstdFile(io.BytesIO(packed)) as file:
            plain = file.read(size + 1)
    except (zstd.ZstdError, EOFError) as error:
        raise DamagedFile(str(error)) from error
    if len(plain) != size:
        raise DamagedFile(f"the data does not unpack to the {size} bytes stated")
    return plain
