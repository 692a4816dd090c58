"""The entries of the basic-block address map."""

from contextlib import suppress

import numpy as np

from profgen.base.errors import DamagedFile
from symbolizer.blocks.entries import read_blocks

ADDRESS = (0x1140).to_bytes(8, "little")


def seeds():
    """Clang 19's form, and clang 22's with two ranges, calls, hashes and all estimates."""
    plain = b"\x02\x00" + ADDRESS + bytes([2, 0, 0, 4, 8, 1, 0, 14, 1])
    one_range = ADDRESS + bytes([1, 0, 0, 1, 5, 3, 8]) + bytes(8)
    estimates = bytes([9] + [7, 7, 1, 0, 100, 7] * 2)
    found = [plain * 3, b"\x05\xef\x00\x02" + one_range * 2 + estimates]
    assert [len(read_blocks(seed)[0]) for seed in found] == [6, 2]
    return found


def run(data):
    # A buffer of exactly this size lets the sanitizer see a read past its end.
    with suppress(DamagedFile):
        starts, *_ = read_blocks(np.frombuffer(data, np.uint8).copy())
        assert 4 * len(starts) <= len(data)
