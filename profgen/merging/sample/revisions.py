"""Notices inputs of a merge that plainly come from different revisions of a program."""

from __future__ import annotations

import logging
from itertools import groupby

import numpy as np

from profgen.model.location import OFFSET_LIMIT, offsets_of
from profgen.model.sample import ROOT, SampleProfile

log = logging.getLogger("profgen")

WATCHED = 12  # of the first input's hottest functions
COMPARED = 64  # inputs; later ones are compared ever more rarely, to keep a large merge fast
FEWEST_LINES = 4  # that a shift must explain
REACH = 40  # the longest shift that is looked for


class RevisionWatch:
    """Optimisation takes lines away here and there. An edit shifts all that follow it."""

    def __init__(self) -> None:
        self._first = ""
        self._lines: dict[str, set[int]] = {}
        self._seen, self._has_warned = 0, False

    def add(self, profile: SampleProfile, name: str) -> None:
        """With probes, checksums tell."""
        self._seen += 1
        if profile.probe_based or self._has_warned or self._seen % (1 + self._seen // COMPARED):
            return
        tops = np.flatnonzero((profile.nodes.parents == ROOT) & profile.nodes.has_record)
        hottest = tops[np.argsort(profile.nodes.totals[tops])[-WATCHED:]].tolist()[::-1]
        for node in hottest:
            function, lines = profile.names[profile.nodes.names[node]], _lines(profile, node)
            if self._first in ("", name):
                self._lines[function] = lines
            elif _are_revisions(self._lines.get(function, lines), lines):
                log.warning(
                    "%s and %s seem to be from different revisions: lines have moved in %s; "
                    "give each with --carried-input, and the new build with --to",
                    *(self._first, name, function),
                )
                self._has_warned = True
                break
        self._first = self._first or name


def _lines(profile: SampleProfile, node: int) -> set[int]:
    start, stop = np.searchsorted(profile.bodies.nodes, (node, node + 1))
    return set(offsets_of(profile.bodies.locations[start:stop]).tolist())


def _are_revisions(old: set[int], new: set[int]) -> bool:
    """Line 0 has another offset once the function has moved within its file."""
    old_zero, new_zero = ({line for line in side if line >= OFFSET_LIMIT} for side in (old, new))
    old, new = old - old_zero, new - new_zero
    has_moved = old_zero and new_zero and old_zero.isdisjoint(new_zero)
    return bool(has_moved and old - new and new - old) or _are_shifted(old, new)


def _are_shifted(old: set[int], new: set[int]) -> bool:
    """Whether the lines that only one has are explained by a shift, over a run of them."""
    lost, gained = sorted(old - new), new - old
    if min(len(lost), len(gained)) < FEWEST_LINES:
        return False
    if len(old) == len(new):  # the same lines, if they keep their distances but at a few edits
        shifts = [b - a for a, b in zip(sorted(old), sorted(new), strict=True)]
        if len(list(groupby(shifts))) <= 1 + len(old) // FEWEST_LINES:
            return True
    for start in range(0, len(lost) - FEWEST_LINES + 1, FEWEST_LINES):
        first, last = lost[start], lost[start + FEWEST_LINES - 1]
        before = {line for line in old if first <= line <= last}
        for shift in range(-REACH, REACH + 1):
            after = {line - shift for line in range(first + shift, last + shift + 1) if line in new}
            if len(before) >= 2 * FEWEST_LINES and before == after:
                return True
    return False
