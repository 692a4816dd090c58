"""Inline stacks, as chains of interned scopes."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

NO_SCOPE = -1
# A profile keeps a line's distance from its function's declaration in 16 bits.
OFFSET_MASK = 0xFFFF

Key: TypeAlias = tuple[int, str, int, int]  # parent, name, call offset, raw call discriminator


class Places(NamedTuple):
    """The innermost frame of each address. With NO_SCOPE, its other columns hold 0."""

    scopes: NDArray[np.int32]
    offsets: NDArray[np.uint32]
    discriminators: NDArray[np.uint32]  # raw
    lines: NDArray[np.uint32]


class Scopes:
    """Functions and their inlined instances, as columns that only grow; parents come first.

    A scope is identified by its parent, its name, and the offset and raw discriminator of its call
    site, as in a profile. Same-named static functions therefore share one.
    """

    def __init__(self) -> None:
        self.parents: list[int] = []
        self.names: list[str] = []
        self.call_offsets: list[int] = []
        self.call_discriminators: list[int] = []
        self._numbers: dict[Key, int] = {}

    def intern(self, key: Key) -> int:
        fresh = len(self.parents)
        scope = self._numbers.setdefault(key, fresh)
        if scope == fresh:
            parent, name, call_offset, call_discriminator = key
            self.parents.append(parent)
            self.names.append(name)
            self.call_offsets.append(call_offset)
            self.call_discriminators.append(call_discriminator)
        return scope

    def stack(self, scope: int, offset: int, discriminator: int) -> list[tuple[str, int, int]]:
        """Name, offset and raw discriminator of each frame of a place, innermost first."""
        frames = []
        while scope != NO_SCOPE:
            frames.append((self.names[scope], offset, discriminator))
            offset, discriminator = self.call_offsets[scope], self.call_discriminators[scope]
            scope = self.parents[scope]
        return frames
