"""A zlib stream whose unpacked size is stated: in profiles, and in compressed ELF sections."""

from profgen.base.arrays import Bytes
from profgen.base.errors import DamagedFile

MAX_RATIO = 1032  # the best that deflate can reach


def inflate(packed: Bytes, size: int) -> bytes:
    """Bad data raises DamagedFile. It never unpacks more than is stated, and releases the GIL."""
    from isal import igzip_lib  # twice as fast as zlib

    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    try:
        plain = inflater.decompress(packed, min(size, MAX_RATIO * len(packed)) + 1)
    except igzip_lib.IsalError as error:  # type: ignore[misc]  # a fault in its stub
        raise DamagedFile(str(error)) from error
    if len(plain) != size or not inflater.eof:
        raise DamagedFile(f"the data does not unpack to the {size} bytes stated")
    return plain
