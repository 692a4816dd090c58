"""Inline stacks as a profile spells them, from DWARF scopes or from probe records."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profgen.model.sample import Frame, FunctionSamples, Location, SampleProfile
from symbolizer.binary import Binary
from symbolizer.dwarf.discriminators import base_discriminator
from symbolizer.probes.sections import Probes


class InlineForest(NamedTuple):
    """Columns over inline instances, parents first."""

    parents: list[int]  # -1 for a function that is not inlined
    names: list[str]
    callsites: list[Location]  # in the parent

    @classmethod
    def of_scopes(cls, binary: Binary, *, raw: bool = False) -> InlineForest:
        """The scopes that the binary has located so far."""
        scopes = binary.scopes
        discriminators = scopes.call_discriminators
        if not raw:
            column = np.array(discriminators, np.uint32)
            discriminators = base_discriminator(column, binary.flow_sensitive).tolist()
        callsites = list(zip(scopes.call_offsets, discriminators, strict=True))
        return cls(scopes.parents[:], scopes.names[:], callsites)

    @classmethod
    def of_probes(cls, probes: Probes) -> InlineForest:
        """Call site 0 means unknown: llvm-profgen forgets everything outside such an inlinee."""
        parents = [
            p if site else -1 for p, site in zip(probes.parents, probes.callsites, strict=True)
        ]
        return cls(parents, probes.names, [(site, 0) for site in probes.callsites])

    def callers(self, instance: int) -> tuple[tuple[Frame, ...], int]:
        """The frames outside an instance, outermost first, and the outermost instance."""
        frames = []
        while (parent := self.parents[instance]) >= 0:
            frames.append((self.names[parent], self.callsites[instance]))
            instance = parent
        return tuple(reversed(frames)), instance


class NestedSamples:
    """Finds, or creates, the nested profile of each inline instance."""

    def __init__(self, profile: SampleProfile, forest: InlineForest) -> None:
        self._profile, self._forest = profile, forest
        self.samples: dict[int, FunctionSamples] = {}

    def __getitem__(self, instance: int) -> FunctionSamples:
        parents, names, callsites = self._forest
        missing, outer = [], instance
        while outer >= 0 and outer not in self.samples:
            missing.append(outer)
            outer = parents[outer]
        for inner in reversed(missing):
            if parents[inner] < 0:
                self.samples[inner] = self._profile.function(names[inner])
            else:
                parent = self.samples[parents[inner]]
                self.samples[inner] = parent.inlinee(callsites[inner], names[inner])
        return self.samples[instance]

    def add_totals(self, own_totals: dict[int, int]) -> None:
        """Each total also goes to all instances around its own. All must exist."""
        totals = dict.fromkeys(self.samples, 0) | own_totals
        for instance in sorted(totals, reverse=True):
            self.samples[instance].total += totals[instance]
            if (parent := self._forest.parents[instance]) >= 0:
                totals[parent] += totals[instance]
