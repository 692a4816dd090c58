# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""The loops in which a callee changes its caller's counts, so that callees must come first."""

from libc.stdint cimport uint8_t, uint64_t

from profgen.model.counts cimport saturating_sum


def lift_entry_counts(
    const Py_ssize_t[:] parents,
    const uint64_t[:] sites,
    uint64_t[:] locations,
    uint64_t[:] counts,
    const uint8_t[:] ran,
):
    cdef Py_ssize_t node, caller
    for node in reversed(range(parents.shape[0])):
        counts[node] = counts[node] or ran[node]
        caller = parents[node]
        if caller >= 0 and sites[node] < locations[caller]:
            locations[caller], counts[caller] = sites[node], counts[node]
        elif caller >= 0 and sites[node] == locations[caller]:
            counts[caller] = saturating_sum(counts[caller], counts[node])


def exchange_totals(
    const Py_ssize_t[:] callers,
    const uint64_t[:] removed,
    const uint64_t[:] added,
    uint64_t[:] totals,
):
    cdef Py_ssize_t row
    cdef uint64_t total
    for row in range(callers.shape[0]):
        total = totals[callers[row]]
        totals[callers[row]] = saturating_sum(total - min(total, removed[row]), added[row])


def absorb_calls(
    const Py_ssize_t[:] callees,
    const Py_ssize_t[:] callers,
    const Py_ssize_t[:] body_rows,
    const uint64_t[:] calls,
    uint64_t[:] counts,
    uint64_t[:] totals,
):
    cdef Py_ssize_t row
    cdef uint64_t total, taken
    for row in range(callees.shape[0]):
        total, taken = saturating_sum(totals[callers[row]], totals[callees[row]]), 0
        if body_rows[row] >= 0:
            taken = min(calls[row], counts[body_rows[row]])
            counts[body_rows[row]] -= taken
        totals[callers[row]] = total - min(total, taken)
