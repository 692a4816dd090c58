"""The pieces that raw and indexed files have in common."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterator

from profgen.instr.part import Damage
from writers.instr.model import Flag

# Real names shrink to between a third and a fiftieth; deflate can be made to reach a thousandth.
MAX_NAME_EXPANSION = 200
NAME_BYTES_ALWAYS_ALLOWED = 16 << 20

KNOWN_FLAGS = sum(Flag)
NAME = re.compile(rb"[^\x01]+")
NONZERO = re.compile(rb"[^\0]")
ULEB = re.compile(rb"[\x80-\xff]{0,9}[\0-\x7f]")


def up8(size: int) -> int:
    return size + -size % 8


def skip_zeros(data: bytes, position: int, end: int) -> int:
    found = NONZERO.search(data, position, end)
    return found.start() if found else end


def truncated(data: bytes, section: str, expected: int) -> Damage:
    sizes = f"at least {expected} bytes expected, {len(data)} found"
    return Damage(len(data), f"truncated in the {section}: {sizes}")


def read_words(
    data: bytes, position: int, count: int, section: str, order: str = "<"
) -> tuple[int, ...]:
    if position + 8 * count > len(data):
        raise truncated(data, section, position + 8 * count)
    return struct.unpack_from(f"{order}{count}Q", data, position)


def split_version_word(word: int, position: int, form: str, known: range) -> tuple[int, Flag]:
    version, flags = word & 0xFFFFFFFF, word >> 32 << 32
    remedy = "use the llvm-profdata of the compiler that made it"
    if version not in known:
        supported = f"profgen reads {known[0]} to {known[-1]}"
        raise Damage(position, f"{form} version {version} is not supported ({supported})", remedy)
    if flags & ~KNOWN_FLAGS:
        raise Damage(position, f"unknown flags {flags & ~KNOWN_FLAGS:#x} in the version word")
    if flags & Flag.MEMORY_PROFILE.value:
        raise Damage(position, "memory profiles are not supported", remedy)
    return version, Flag(flags)


def read_binary_ids(
    data: bytes, position: int, end: int, order: str = "<", padded: bool = True
) -> list[bytes]:
    ids = []
    while end - position >= 8:
        (size,) = struct.unpack_from(f"{order}Q", data, position)
        if not 0 < size <= end - position - 8:
            raise Damage(position, f"a binary ID has the impossible size {size}")
        ids.append(data[position + 8 : position + 8 + size])
        position += 8 + (up8(size) if padded else size)
    return ids


def read_names(data: bytes, position: int, end: int) -> Iterator[str]:
    """The names in a run of plain or compressed chunks."""
    allowance = NAME_BYTES_ALWAYS_ALLOWED + MAX_NAME_EXPANSION * (end - position)
    while (chunk := skip_zeros(data, position, end)) < end:
        plain_size, position = _read_uleb(data, chunk, end)
        packed_size, start = _read_uleb(data, position, end)
        position = start + (packed_size or plain_size)
        if position > end:
            raise Damage(chunk, f"a chunk of names ends {position - end} bytes past its section")
        allowance -= plain_size
        if allowance < 0:
            raise Damage(chunk, f"{position - start} bytes of names claim to hold {plain_size}")
        stored = data[start:position]
        for name in NAME.finditer(_inflate(stored, plain_size, chunk) if packed_size else stored):
            yield name[0].decode("utf-8", "surrogateescape")


def _read_uleb(data: bytes, position: int, end: int) -> tuple[int, int]:
    found = ULEB.match(data, position, end)
    if not found:
        raise Damage(position, "a chunk of names has no valid size")
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(found[0])), found.end()


def _inflate(packed: bytes, size: int, position: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        plain = inflater.decompress(packed, size + 1)
    except zlib.error as error:
        raise Damage(position, f"the compressed names are damaged ({error})") from error
    if len(plain) != size or not inflater.eof:
        raise Damage(position, f"the compressed names do not unpack to the {size} bytes stated")
    return plain
