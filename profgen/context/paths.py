"""Numbers contexts, and the frames, names and locations that they are made of."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from profgen.arrays import Column, Indices, group, rows
from profgen.context.folding import UNLIMITED, shorten
from profgen.context.trie import ROOT
from writers.model import NO_LOCATION, Context, Location

Item = TypeVar("Item", bound=Hashable)

Frames = tuple[int, ...]  # numbered, outermost first

NO_SITE = 0  # the number of NO_LOCATION


class Numbering(dict[Item, int]):
    """Looking an item up gives it the next number, if it has none. Keys are in that order."""

    def __missing__(self, item: Item) -> int:
        number = self[item] = len(self)
        return number


class InlinePath(NamedTuple):
    """The way from a real function to one that is inlined into it, or to itself."""

    callers: Frames
    name: int
    is_whole: bool  # if not, its outer end is unknown, and so are the real callers
    is_plain: bool  # whole, and no frame repeats


class ContextPaths:
    """A context is numbered after its parent, starting from ROOT."""

    def __init__(self, max_period: int = 0, max_depth: int = UNLIMITED) -> None:
        self.names = Numbering[str]({"": 0})
        self.locations = Numbering[Location]({NO_LOCATION: NO_SITE})
        # By parent, call site and name.
        self.contexts = Numbering[tuple[int, int, int]]({(-1, NO_SITE, 0): ROOT})
        self._frame_numbers = Numbering[tuple[int, int]]()
        self._frames: list[tuple[int, int]] = []  # name, location
        self._limits = (max_period, max_depth)

    def numbered(self, context: Context) -> Frames:
        frames = [(self.names[name], self.locations[location]) for name, location in context]
        self._frames += [f for f in dict.fromkeys(frames) if f not in self._frame_numbers]
        return tuple(map(self._frame_numbers.__getitem__, frames))

    def inline_path(self, callers: Context, name: str, *, is_whole: bool = True) -> InlinePath:
        frames = self.numbered(callers)
        is_plain = is_whole and len(set(frames)) == len(frames)
        return InlinePath(frames, self.names[name], is_whole, is_plain)

    def insert(self, context: Context) -> int:
        """The context just as it is."""
        return self._descend(ROOT, NO_SITE, self.numbered(context))[0]

    def under(self, callers: Frames, paths: Iterable[InlinePath]) -> Iterator[int]:
        """The context at the end of each path, with recursion folded and depth limited."""
        # A frame that occurs once cannot be folded, so most paths go on from the same context.
        shared, is_unlimited = None, self._limits[1] == UNLIMITED
        is_fresh = set(callers).isdisjoint
        for frames, name, is_whole, is_plain in paths:
            if is_plain and is_unlimited and is_fresh(frames):
                shared = shared or self._descend(ROOT, NO_SITE, shorten(callers, *self._limits))
                caller, site = self._descend(*shared, frames)
            else:
                frames = shorten(callers + frames if is_whole else frames, *self._limits)
                caller, site = self._descend(ROOT, NO_SITE, frames)
            yield self.contexts[caller, site, name]

    def _descend(self, context: int, site: int, frames: Frames) -> tuple[int, int]:
        """Follows calls from `site` in `context`; returns the last caller and its call site."""
        contexts, parts = self.contexts, self._frames
        for frame in frames:
            name, location = parts[frame]
            context, site = contexts[context, site, name], location
        return context, site

    def sites(self, offsets: Column, discriminators: Column) -> Indices:
        """The numbers of these locations."""
        distinct, choices = group([offsets, discriminators])
        return np.array([self.locations[location] for location in rows(distinct)], np.intp)[choices]

    def children(self, parents: Indices, sites: Indices, names: Iterable[str]) -> Indices:
        numbers = map(self.names.__getitem__, names)
        keys = zip(parents.tolist(), sites.tolist(), numbers, strict=True)
        return np.fromiter(map(self.contexts.__getitem__, keys), np.intp, len(parents))

    def spelled_out(self, contexts: Iterable[int]) -> dict[int, Context]:
        keys, names, locations = list(self.contexts), list(self.names), list(self.locations)
        result = {}
        for context in contexts:
            frames, site, outer = [], NO_SITE, context
            while outer != ROOT:
                outer, outer_site, name = keys[outer]
                frames.append((names[name], locations[site]))
                site = outer_site
            result[context] = tuple(reversed(frames))
        return result
