"""Merges instrumentation profiles."""

from __future__ import annotations

from profgen.merging.instr.total import Total
from profgen.merging.options import MergeOptions, warn_of_unused
from profgen.model.instr import InstrProfile
from profgen.readers.instr.decoded import Decoded
from profgen.readers.instr.reader import read_parts


class InstrMerger:
    def __init__(self, options: MergeOptions) -> None:
        self._options = options
        self._decoded = Decoded()
        self._total = Total()
        self.profiles_added = 0
        _keep_freed_memory()

    def add(self, data: bytes, name: str, weight: int) -> None:
        """If this raises DamagedFile, the whole profiles before the fault have been added."""
        for part in read_parts(data, name, self._decoded):
            self._total.add(part, name, weight)
            self.profiles_added += 1

    def finish(self) -> tuple[InstrProfile, int, int]:
        """The result, and its number of functions before and after filtering by name."""
        options, profile = self._options, self._total.finish()
        warn_of_unused(
            "instrumentation profiles", {"--convert-sample-profile-layout": options.layout}
        )
        if options.sparse:
            _drop_unreached(profile)
        if not options.keep_vtable_symbols:
            profile.vtable_names.clear()
        before = len(profile.records)
        if options.names:
            records = profile.records.items()
            profile.records = {
                key: record for key, record in records if options.names.keeps(key[0])
            }
        return profile, before, len(profile.records)


def _keep_freed_memory() -> None:
    """glibc returns free memory to the system beyond twice the largest block freed so far.

    Faulting it back in for every file would take a third of the time. This block is never touched.
    """
    bytes(24 << 20)


def _drop_unreached(profile: InstrProfile) -> None:
    """A name stays or goes with all its records."""
    records = profile.records.items()
    reached = {name for (name, _), record in records if any(record.counters) or any(record.bitmap)}
    profile.records = {key: record for key, record in records if key[0] in reached}


def read_instr_profile(data: bytes, name: str) -> InstrProfile:
    """The sum of the profiles in one file, which must be free of damage."""
    total = Total()
    for part in read_parts(data, name, Decoded()):
        total.add(part, name)
    return total.finish()
