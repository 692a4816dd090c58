"""Numbers contexts, and the names and locations that they are made of."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

from profgen.arrays import Column, Indices, group, rows
from profgen.context.trie import ROOT
from writers.model import NO_LOCATION, Context, Location

Item = TypeVar("Item", bound=Hashable)

NumberedFrame = tuple[int, int]  # name, location

NO_SITE = 0  # the number of NO_LOCATION


class Numbering(dict[Item, int]):
    """Looking an item up gives it the next number, if it has none. Keys are in that order."""

    def __missing__(self, item: Item) -> int:
        number = self[item] = len(self)
        return number


class ContextPaths:
    """A context is numbered after its parent, starting from ROOT."""

    def __init__(self) -> None:
        self.names = Numbering[str]({"": 0})
        self.locations = Numbering[Location]({NO_LOCATION: NO_SITE})
        self.contexts = Numbering[tuple[int, int, int]](
            {(-1, NO_SITE, 0): ROOT}
        )  # parent, site, name

    def descend(self, context: int, site: int, frames: Iterable[NumberedFrame]) -> tuple[int, int]:
        """Follows calls from `site` in `context`; returns the last caller and its call site."""
        contexts = self.contexts
        for name, location in frames:
            context, site = contexts[context, site, name], location
        return context, site

    def numbered(self, frames: Context) -> tuple[NumberedFrame, ...]:
        return tuple((self.names[name], self.locations[location]) for name, location in frames)

    def insert(self, context: Context) -> int:
        return self.descend(ROOT, NO_SITE, self.numbered(context))[0]

    def sites(self, offsets: Column, discriminators: Column) -> Indices:
        """The numbers of these locations."""
        distinct, choices = group([offsets, discriminators])
        return np.array([self.locations[location] for location in rows(distinct)], np.intp)[choices]

    def children(self, parents: Indices, sites: Indices, names: Iterable[str]) -> Indices:
        numbers = map(self.names.__getitem__, names)
        keys = zip(parents.tolist(), sites.tolist(), numbers, strict=True)
        return np.fromiter(map(self.contexts.__getitem__, keys), np.intp, len(parents))
