"""The contents of a compressed ELF section."""

import io

from profgen.base.errors import DamagedFile

# Debug sections shrink 3 to 10 times; deflate cannot pass 1032.
MAX_COMPRESSION_RATIO = 1032
ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD = 1, 2


def decompress(stored: memoryview) -> bytes:
    """Bad data raises DamagedFile."""
    if bytes(stored[:4]) == b"ZLIB":
        method, size, packed = ELFCOMPRESS_ZLIB, int.from_bytes(stored[4:12], "big"), stored[12:]
    else:  # Elf64_Chdr
        method, packed = int.from_bytes(stored[:4], "little"), stored[24:]
        size = int.from_bytes(stored[8:16], "little")
    if size > MAX_COMPRESSION_RATIO * (len(packed) + 4096):
        raise DamagedFile(f"{len(packed)} compressed bytes claim to hold {size}")
    if method == ELFCOMPRESS_ZLIB:
        unpacked = _inflate(packed, size)
    elif method == ELFCOMPRESS_ZSTD:
        unpacked = _unpack_zstd(packed, size)
    else:
        raise DamagedFile(f"unknown compression method {method}")
    if len(unpacked) != size:
        raise DamagedFile(f"it does not hold the {size} bytes that its header states")
    return unpacked


def _inflate(packed: memoryview, size: int) -> bytes:
    from isal import igzip_lib  # twice as fast as zlib

    try:
        return igzip_lib.decompress(packed, igzip_lib.DECOMP_ZLIB, bufsize=size + 1)
    except igzip_lib.IsalError as error:  # type: ignore[misc]  # a fault in its stub
        raise DamagedFile(str(error)) from error


def _unpack_zstd(packed: memoryview, size: int) -> bytes:
    from profgen.base import zstd

    try:
        # A file object reads on through several frames, which is how lld writes large sections.
        with zstd.ZstdFile(io.BytesIO(packed)) as file:
            return file.read(size + 1)
    except (zstd.ZstdError, EOFError) as error:
        raise DamagedFile(str(error)) from error
