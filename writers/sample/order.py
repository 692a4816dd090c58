"""The order of names, contexts and records, which all of LLVM's formats share."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from profgen.base.errors import ProfgenError
from profgen.base.names import name_bytes
from profgen.model.sample import (
    MAX_COUNT,
    MAX_DISCRIMINATOR,
    MAX_OFFSET,
    Context,
    Frame,
    FunctionSamples,
    Location,
    SampleProfile,
    is_guid_text,
)

Inlined = tuple[tuple[Location, str], FunctionSamples]


class TopLevel(NamedTuple):
    key: int  # the index of its name or, with flat contexts, of its context
    context: Context
    samples: FunctionSamples


class Order:
    """Every name of a profile in sorted order, and the orders that follow from that.

    Nothing that is empty gets through to become a key of a file's tables.
    """

    def __init__(self, profile: SampleProfile, *, vtables: bool) -> None:
        frames = _all_frames(profile)
        names = {name for name, _ in frames} | _inner_names(profile, vtables)
        for name in names:
            check_name(name)
            if profile.md5_names and not is_guid_text(name):
                raise ProfgenError(f"the name {name!r} stands among MD5 names; hash it as well")
        # LLVM compares names that it knows only as hashes by their value.
        self.names = sorted(names, key=int) if profile.md5_names else sorted(names, key=name_bytes)
        self.rank = rank = {name: index for index, name in enumerate(self.names)}
        sorted_frames = sorted(frames, key=lambda frame: (rank[frame[0]], frame[1]))
        frame_rank = {frame: index for index, frame in enumerate(sorted_frames)}.__getitem__
        by_context = sorted(
            profile.functions.items(), key=lambda item: tuple(map(frame_rank, item[0]))
        )
        self.contexts = [context for context, _ in by_context]
        functions = [
            TopLevel(index if profile.flat_contexts else rank[context[0][0]], context, samples)
            for index, (context, samples) in enumerate(by_context)
        ]
        self.functions = sorted(functions, key=lambda top: -min(top.samples.total, MAX_COUNT))

    def targets(self, counts: dict[str, int]) -> list[tuple[str, int]]:
        targets = list(counts.items())
        if len(targets) > 1:
            targets.sort(key=lambda target: (-min(target[1], MAX_COUNT), self.rank[target[0]]))
        return targets

    def vtables(self, counts: dict[str, int]) -> list[tuple[str, int]]:
        return sorted(counts.items(), key=lambda vtable: self.rank[vtable[0]])

    def inlinees(self, samples: FunctionSamples) -> list[Inlined]:
        inlinees = list(samples.inlinees.items())
        if len(inlinees) > 1:
            inlinees.sort(key=lambda item: (item[0][0], self.rank[item[0][1]]))
        return inlinees


def check_name(name: str) -> None:
    if not name:
        raise ProfgenError(
            "an empty function name cannot be a key of the name table; name or drop the function"
        )
    if "\0" in name:
        raise ProfgenError(f"the name {name!r} has a NUL in it; rename or drop the function")


def check_location(location: Location) -> None:
    offset, discriminator = location
    if not (0 <= offset <= MAX_OFFSET and 0 <= discriminator <= MAX_DISCRIMINATOR):
        raise ProfgenError(
            f"LLVM cannot read the location {offset}.{discriminator}; "
            f"keep offsets within {MAX_OFFSET} and discriminators within 32 bits"
        )


def saturated(count: int) -> int:
    if count < 0:
        raise ProfgenError(f"a profile cannot hold the negative count {count}")
    return min(count, MAX_COUNT)


def _all_frames(profile: SampleProfile) -> set[Frame]:
    frames = set(chain.from_iterable(profile.functions))
    if () in profile.functions or not all(name for name, _ in frames):
        raise ProfgenError(
            "an empty function name or context cannot be a key of the function offset table "
            "or the name table; name or drop the function"
        )
    if not profile.flat_contexts and any(len(context) > 1 for context in profile.functions):
        raise ProfgenError("a profile without flat contexts cannot have callers in its keys")
    for _, location in frames:
        check_location(location)
    return frames


def _inner_names(profile: SampleProfile, vtables: bool) -> set[str]:
    names: set[str] = set()
    for samples in profile.walk():
        for _, name in samples.inlinees:
            names.add(name)
        for targets in samples.calls.values():
            names.update(targets)
        if vtables:
            for types in samples.vtables.values():
                names.update(types)
    return names
