"""Which indexed version to write.

A compiler reads no version newer than its own. The version also tells clang how to hash a
function for front-end instrumentation: from 13 on, it clears the top four bits.
"""

from __future__ import annotations

from collections.abc import Collection

from profgen.model.instr import Flag, InstrProfile
from writers.instr.indexed import oldest_version

LAST_WITH_FULL_HASHES = 12
VERSIONS_FOR_TEXT = range(7, 14)


def exactly(version: int) -> range:
    return range(version, version + 1)


def versions_for_raw(raw_version: int) -> range:
    """Raw version 10 comes from LLVM 19 to 22, on both sides of the change of hashes."""
    return {9: exactly(11), 10: range(12, 14), 11: exactly(13)}.get(raw_version, exactly(7))


def choose_version(profile: InstrProfile, suitable: Collection[range]) -> int:
    """`suitable` holds, for each input, the versions that may suit its compiler."""
    front_end = Flag.IR not in profile.flags
    full_hashes = front_end and (profile.records.hashes >> 60).any()
    least = max((versions[0] for versions in suitable), default=0)
    if exactly(least) in suitable:
        version = least
    else:
        version = LAST_WITH_FULL_HASHES + 1 if front_end else LAST_WITH_FULL_HASHES
    if full_hashes:
        version = min(version, LAST_WITH_FULL_HASHES)
    return max(version, oldest_version(profile)[0])
