# cython: language_level=3
"""Compares the shares that pairs of counts have of their profiles' totals, without rounding.

A share is scaled by both totals, so it is one profile's count times the other's total.
The benchmark `overlap-indexed` needs this kernel: the same in numpy takes over twice as long.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"

cdef struct Share:  # high * 2^64 + low
    uint128 high
    uint64_t low


def compare_shares(const uint64_t[::1] base, const uint64_t[::1] test, const int64_t[::1] functions,
                   base_total, test_total, double[::1] distances, uint8_t[::1] sides):
    """The sum of the smaller share of each pair.

    The distance between the two is added to that of their function. Only this is rounded, and
    never to 0. The function's `sides` get bit 0 for a count in the base, and bit 1 in the test.
    """
    cdef uint128 base_sum = to_wide(base_total), test_sum = to_wide(test_total)
    cdef uint128 smaller_in_base = 0, smaller_in_test = 0
    cdef Share excess
    cdef uint64_t is_smaller
    cdef Py_ssize_t pair
    for pair in range(base.shape[0]):  # without jumps, which could not be predicted
        excess = minus(share(base[pair], test_sum), share(test[pair], base_sum))
        is_smaller = excess.high >> 127
        smaller_in_base += base[pair] * is_smaller
        smaller_in_test += test[pair] * (1 - is_smaller)
        distances[functions[pair]] += magnitude(excess)
        sides[functions[pair]] |= (base[pair] > 0) | (test[pair] > 0) << 1
    return from_wide(smaller_in_base) * test_total + from_wide(smaller_in_test) * base_total


cdef inline Share share(uint64_t count, uint128 total) noexcept:
    cdef uint128 low = <uint128>count * <uint64_t>total
    return Share(count * (total >> 64) + (low >> 64), <uint64_t>low)


cdef inline Share minus(Share one, Share other) noexcept:
    """In two's complement. No share is large enough to reach the sign bit."""
    return Share(one.high - other.high - (one.low < other.low), one.low - other.low)


cdef inline double magnitude(Share signed_share) noexcept:
    cdef uint64_t sign = signed_share.high >> 127
    cdef uint64_t top = <uint64_t>(signed_share.high >> 64) ^ -sign
    cdef uint64_t middle = <uint64_t>signed_share.high ^ -sign, low = signed_share.low ^ -sign
    return top * 2.0**128 + middle * 2.0**64 + low + sign


cdef uint128 to_wide(number) except? 0:
    cdef uint64_t high = number >> 64, low = number & 0xFFFFFFFFFFFFFFFF
    return <uint128>high << 64 | low


cdef object from_wide(uint128 number):
    return <object><uint64_t>(number >> 64) << 64 | <object><uint64_t>number
