"""Numbers contexts, and the frames, names and locations that they are made of."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

from profgen.base.arrays import Column, Indices, group, rows
from profgen.counting.contexts.path_numbers import PathNumbers
from profgen.counting.contexts.recursion import UNLIMITED
from profgen.model.sample import NO_LOCATION, Context, Location
from profgen.passes.trie import ROOT

Item = TypeVar("Item", bound=Hashable)

Frames = tuple[int, ...]  # outermost first, each its name's number << 32 | its location's

NO_SITE = 0  # the number of NO_LOCATION


class Numbering(dict[Item, int]):
    """Looking an item up gives it the next number, if it has none. Keys are in that order."""

    def __missing__(self, item: Item) -> int:
        number = self[item] = len(self)
        return number


InlinePath = tuple[Frames, int, bool]
"""The callers from a real function to one inlined into it, that one's frame, and whether the path
is whole. If it is not, its outer end is unknown, and so are the real callers."""


class ContextPaths(PathNumbers):
    """A context is numbered after its parent, starting from ROOT."""

    def __init__(self, max_period: int = 0, max_depth: int = UNLIMITED) -> None:
        super().__init__(max_period, max_depth)
        self.names = Numbering[str]({"": 0})
        self.locations = Numbering[Location]({NO_LOCATION: NO_SITE})

    def numbered(self, context: Context) -> Frames:
        return tuple(self.names[name] << 32 | self.locations[place] for name, place in context)

    def inline_path(self, callers: Context, name: str) -> InlinePath:
        return self.numbered(callers), self.names[name] << 32, True

    def sites(self, offsets: Column, discriminators: Column) -> Indices:
        """The numbers of these locations."""
        distinct, choices = group([offsets, discriminators])
        return np.array([self.locations[location] for location in rows(distinct)], np.intp)[choices]

    def children(self, parents: Indices, sites: Indices, names: Iterable[str]) -> Indices:
        numbers = map(self.names.__getitem__, names)
        return np.fromiter(map(self.child, parents.tolist(), sites.tolist(), numbers), np.intp)

    def spelled_out(self, contexts: Iterable[int]) -> dict[int, Context]:
        keys, names, locations = self.columns().T.tolist(), list(self.names), list(self.locations)
        result = {}
        for context in contexts:
            frames, site, outer = [], NO_SITE, context
            while outer != ROOT:
                outer, outer_site, name = keys[outer]
                frames.append((names[name], locations[site]))
                site = outer_site
            result[context] = tuple(reversed(frames))
        return result
