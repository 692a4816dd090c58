"""What LLVM packs into a DWARF discriminator.

Flow-sensitive binaries use the raw value as it is. Otherwise it holds fields from bit 0: the base
discriminator, then the duplication factor. A field is 1 bit long if it starts with a 1 (and means
0), else 7 bits, or 14 if bit 6 is set. A value in *probe form* describes a call's pseudo probe.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values: TypeAlias = NDArray[np.uint32]

HAS_PROBE_BASE = 1 << 28


def _first_field(bits: Values) -> Values:
    high = np.where(bits & 0x40, bits >> 2 & 0xFE0, 0)
    return np.where(bits & 1, 0, bits >> 1 & 0x1F | high).astype(np.uint32)


def _after_first_field(bits: Values) -> Values:
    return np.where(bits & 1, bits >> 1, np.where(bits & 0x40, bits >> 14, bits >> 7))


def is_probe_form(bits: Values) -> NDArray[np.bool_]:
    return np.asarray((bits > 7) & (bits & 7 == 7))


def _base(bits: Values) -> Values:
    of_probe = np.where(bits & HAS_PROBE_BASE, bits >> 16 & 7, bits >> 3 & 0xFFFF)
    return np.where(is_probe_form(bits), of_probe, _first_field(bits))


def _factor(bits: Values) -> Values:
    return np.where(is_probe_form(bits), 1, np.maximum(_first_field(_after_first_field(bits)), 1))


def _decoded(bits: Values, decode: Callable[[Values], Values]) -> Values:
    """Millions of instructions mostly share a few small values, which a table decodes at once."""
    size = int(bits.max(initial=0)) + 1
    return decode(np.arange(size, dtype=np.uint32))[bits] if size < bits.size else decode(bits)


def base_discriminator(raw: ArrayLike, flow_sensitive: bool) -> Values:
    """What tells apart the code of one line in a profile."""
    bits = np.asarray(raw, np.uint32)
    return bits if flow_sensitive else _decoded(bits, _base)


def duplication_factor(raw: ArrayLike, flow_sensitive: bool) -> Values:
    """How many runs of the source one run of the instruction stands for, as after unrolling."""
    bits = np.asarray(raw, np.uint32)
    return np.ones_like(bits) if flow_sensitive else _decoded(bits, _factor)


def probe_index(raw: ArrayLike) -> Values:
    """The index of the call's probe, from a value in probe form."""
    bits = np.asarray(raw, np.uint32)
    return np.where(bits & HAS_PROBE_BASE, bits >> 3 & 0x1FFF, bits >> 3 & 0xFFFF)
