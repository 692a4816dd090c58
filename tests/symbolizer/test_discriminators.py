import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from symbolizer.dwarf.discriminators import base_discriminator, duplication_factor, probe_index


def field(value):
    """Bits and width, as the compiler writes them."""
    if value == 0:
        return 1, 1
    return (value << 1, 7) if value < 32 else (value >> 5 << 7 | 0x40 | (value & 31) << 1, 14)


def test_known_values():
    raw = np.array([0, 1, 2, 3, 4, 7, 9, 15, 17, 208, 1026])
    assert base_discriminator(raw, False).tolist() == [0, 0, 1, 0, 2, 0, 0, 1, 0, 40, 1]
    assert duplication_factor(raw, False).tolist() == [1, 1, 1, 1, 1, 1, 2, 1, 4, 1, 4]
    assert base_discriminator(raw, True).tolist() == raw.tolist()
    assert duplication_factor(raw, True).tolist() == [1] * len(raw)


@given(st.integers(0, 0xFFF), st.integers(0, 0xFFF), st.integers(0, 7))
def test_fields_are_recovered(base, factor, copy):
    (low, low_width), (middle, middle_width) = field(base), field(factor)
    raw = [low | (middle | copy << 1 << middle_width) << low_width]
    assert base_discriminator(raw, False).tolist() == [base]
    assert duplication_factor(raw, False).tolist() == [factor or 1]


def test_probe_form():
    raw = [0x9234 << 3 | 7 | 100 << 19, 1 << 28 | 5 << 16 | 0x1234 << 3 | 7]
    assert probe_index(raw).tolist() == [0x9234, 0x1234]
    assert base_discriminator(raw, False).tolist() == [0x9234, 5]
    assert duplication_factor(raw, False).tolist() == [1, 1]
