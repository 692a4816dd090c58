"""The order of names, contexts and records, which all of LLVM's formats share."""

from __future__ import annotations

from writers.errors import EncodingError
from writers.model import (
    MAX_COUNT,
    MAX_DISCRIMINATOR,
    MAX_OFFSET,
    Context,
    FunctionSamples,
    Location,
    SampleProfile,
    is_guid_text,
    name_bytes,
)

Inlined = tuple[tuple[Location, str], FunctionSamples]


class Order:
    """Every name of a profile in sorted order, and the orders that follow from that.

    Nothing that is empty gets through to become a key of a file's tables.
    """

    def __init__(self, profile: SampleProfile, *, vtables: bool) -> None:
        names = _all_names(profile, vtables)
        for name in names:
            check_name(name)
            if profile.md5_names and not is_guid_text(name):
                raise EncodingError(f"the name {name!r} stands among MD5 names; hash it as well")
        # LLVM compares names that it knows only as hashes by their value.
        self.names = sorted(names, key=int) if profile.md5_names else sorted(names, key=name_bytes)
        self.rank = rank = {name: index for index, name in enumerate(self.names)}
        self.contexts: list[Context] = sorted(
            profile.functions, key=lambda context: [(rank[name], at) for name, at in context]
        )
        self.functions = sorted(
            ((context, profile.functions[context]) for context in self.contexts),
            key=lambda function: -min(function[1].total, MAX_COUNT),
        )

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
        raise EncodingError(
            "an empty function name cannot be a key of the name table; name or drop the function"
        )
    if "\0" in name:
        raise EncodingError(f"the name {name!r} has a NUL in it; rename or drop the function")


def check_location(location: Location) -> None:
    offset, discriminator = location
    if not (0 <= offset <= MAX_OFFSET and 0 <= discriminator <= MAX_DISCRIMINATOR):
        raise EncodingError(
            f"LLVM cannot read the location {offset}.{discriminator}; "
            f"keep offsets within {MAX_OFFSET} and discriminators within 32 bits"
        )


def saturated(count: int) -> int:
    if count < 0:
        raise EncodingError(f"a profile cannot hold the negative count {count}")
    return min(count, MAX_COUNT)


def _all_names(profile: SampleProfile, vtables: bool) -> set[str]:
    names: set[str] = set()
    for context in profile.functions:
        frames = [name for name, _ in context]
        if not (frames and all(frames)):
            raise EncodingError(
                "an empty function name or context cannot be a key of the function offset table "
                "or the name table; name or drop the function"
            )
        if len(frames) > 1 and not profile.flat_contexts:
            raise EncodingError(f"{frames[-1]!r} has callers in a profile without flat contexts")
        names.update(frames)
    for samples in profile.walk():
        for _, name in samples.inlinees:
            names.add(name)
        for targets in samples.calls.values():
            names.update(targets)
        if vtables:
            for types in samples.vtables.values():
                names.update(types)
    return names
