"""Which counts are hot and which are cold."""

from __future__ import annotations

from typing import NamedTuple

from profgen.model.summary import Summary
from profgen.options import Options

HOTTEST_CUTOFF = 100_000


class Thresholds(NamedTuple):
    hottest: int  # the least of the counts that make up the top tenth
    hot: int
    cold: int

    @classmethod
    def of(cls, summary: Summary, options: Options) -> Thresholds:
        hot, cold = options.profile_summary_hot_count, options.profile_summary_cold_count
        return cls(
            summary.minimum_count(HOTTEST_CUTOFF),
            summary.minimum_count(options.profile_summary_cutoff_hot) if hot is None else hot,
            summary.minimum_count(options.profile_summary_cutoff_cold) if cold is None else cold,
        )
