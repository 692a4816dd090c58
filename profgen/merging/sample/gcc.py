"""What is special about adding up GCC's profiles: their versions, and their scaled counts."""

from __future__ import annotations

import logging
from dataclasses import replace

from profgen.counting.gcc.sparse import as_recorded, is_warmed, warm_missed_lines
from profgen.model.sample import MAX_COUNT, SampleProfile
from profgen.passes.totals import with_summed_totals

log = logging.getLogger("profgen")


class GccInputs:
    """The counts of a short recording are scaled up in its file, and would outweigh a long one's.

    So they are added as they were recorded, and the sum is scaled if it is still sparse.
    """

    def __init__(self) -> None:
        self._by_version: dict[int, str] = {}  # a file of each
        self._warmed_weights: set[int] = set()

    def prepared(self, profile: SampleProfile, name: str, weight: int) -> SampleProfile:
        self._by_version.setdefault(profile.gcov_version, name)
        if not is_warmed(profile):
            return profile
        self._warmed_weights.add(min(weight, MAX_COUNT))
        return with_summed_totals(as_recorded(profile))

    def finished(self, total: SampleProfile) -> SampleProfile:
        if not self._by_version:
            return total
        (oldest, old_file), *newer = sorted(self._by_version.items())
        if newer:
            log.warning(
                "%s has gcov version %d and %s has %d, for other releases of GCC; "
                "the sum has the later one, unless --gcov-version chooses",
                *(old_file, oldest, newer[-1][1], newer[-1][0]),
            )
        total = with_summed_totals(warm_missed_lines(total, self._warmed_weights))
        return replace(total, for_gcc=True, gcov_version=max(self._by_version))
