"""The sample profile, as every stage, reader and encoder sees it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from profgen.base.names import guid

Location = tuple[int, int]
"""Line offset (or probe index) and discriminator."""

Frame = tuple[str, Location]
"""A function, and the place in it that calls the next frame. A leaf has NO_LOCATION."""

Context = tuple[Frame, ...]
"""Frames from the outermost to the leaf."""

NO_LOCATION: Location = (0, 0)
MAX_COUNT = 2**64 - 1
MAX_OFFSET = 2**16 - 1
MAX_DISCRIMINATOR = 2**32 - 1

# Bits of FunctionSamples.attributes.
WAS_INLINED = 1
SHOULD_BE_INLINED = 2
DUPLICATED_INTO_BASE = 4


def guid_text(name: str) -> str:
    """What stands for the name in a profile with `md5_names`."""
    return str(guid(name))


def is_guid_text(name: str) -> bool:
    """Whether `name` could be a result of `guid_text`."""
    is_number = name.isascii() and name.isdigit() and len(name) <= 20
    return is_number and str(int(name)) == name and int(name) <= MAX_COUNT


def base_context(name: str) -> Context:
    """The context of a function without callers."""
    return ((name, NO_LOCATION),)


def location_text(location: Location) -> str:
    offset, discriminator = location
    return f"{offset}.{discriminator}" if discriminator else str(offset)


def context_text(context: Context) -> str:
    """For example `main:1 @ work:2.1 @ bump`."""
    callers = [f"{name}:{location_text(location)}" for name, location in context[:-1]]
    return " @ ".join(callers + [name for name, _ in context[-1:]])


@dataclass(slots=True, eq=False, repr=False)
class FunctionSamples:
    """The counts of one function in one context, or of one inlined copy of it.

    Counts are unbounded here; encoders saturate them at MAX_COUNT.
    """

    name: str
    total: int = 0
    head: int = 0
    body: dict[Location, int] = field(default_factory=dict)
    calls: dict[Location, dict[str, int]] = field(default_factory=dict)  # keys are in `body` too
    inlinees: dict[tuple[Location, str], FunctionSamples] = field(default_factory=dict)
    vtables: dict[Location, dict[str, int]] = field(default_factory=dict)
    checksum: int = 0
    attributes: int = 0

    def add_body(self, location: Location, count: int) -> None:
        self.body[location] = self.body.get(location, 0) + count

    def add_call(self, location: Location, callee: str, count: int) -> None:
        self.body.setdefault(location, 0)
        targets = self.calls.setdefault(location, {})
        targets[callee] = targets.get(callee, 0) + count

    def add_vtable(self, location: Location, vtable: str, count: int) -> None:
        types = self.vtables.setdefault(location, {})
        types[vtable] = types.get(vtable, 0) + count

    def inlinee(self, callsite: Location, name: str) -> FunctionSamples:
        """The copy of `name` inlined at `callsite`, created if need be."""
        found = self.inlinees.get((callsite, name))
        if found is None:
            found = self.inlinees[callsite, name] = FunctionSamples(name)
        return found

    def walk(self) -> Iterator[FunctionSamples]:
        """This profile and all that is inlined into it, parents first."""
        pending = [self]
        while pending:
            samples = pending.pop()
            yield samples
            pending.extend(samples.inlinees.values())

    def merge(self, other: FunctionSamples, weight: int = 1) -> bool:
        """Adds `other`'s counts, at every depth. Attributes are not merged.

        A part whose checksum differs describes other code: it is left out, and the result is False.
        """
        complete = True
        pending = [(self, other)]
        while pending:
            target, source = pending.pop()
            target.checksum = target.checksum or source.checksum
            if target.checksum != source.checksum:
                complete = False
                continue
            target.total += source.total * weight
            target.head += source.head * weight
            body = target.body
            for location, count in source.body.items():
                body[location] = body.get(location, 0) + count * weight
            for location, callees in source.calls.items():
                for callee, count in callees.items():
                    target.add_call(location, callee, count * weight)
            for location, types in source.vtables.items():
                for vtable, count in types.items():
                    target.add_vtable(location, vtable, count * weight)
            for (callsite, name), inlined in source.inlinees.items():
                if (callsite, name) not in target.inlinees:
                    target.inlinee(callsite, name).attributes = inlined.attributes
                pending.append((target.inlinees[callsite, name], inlined))
        return complete


@dataclass(eq=False, repr=False)
class SampleProfile:
    """A whole profile file. Unless it is `flat_contexts`, every key is a base context."""

    functions: dict[Context, FunctionSamples] = field(default_factory=dict)
    probe_based: bool = False
    flat_contexts: bool = False
    preinlined: bool = False
    flow_sensitive: bool = False
    partial: bool = False
    summary_by_context: bool = False  # whether the summary counts flat contexts unmerged
    for_gcc: bool = False  # counted by GCC's rules, so of no use in LLVM's formats
    md5_names: bool = False  # the real names are lost: each is its GUID, in decimal
    symbols: list[str] = field(default_factory=list)  # the profile symbol list

    def function(self, name: str) -> FunctionSamples:
        """The top-level profile of `name`, created if need be."""
        key = base_context(name)
        found = self.functions.get(key)
        if found is None:
            found = self.functions[key] = FunctionSamples(name)
        return found

    def walk(self) -> Iterator[FunctionSamples]:
        """Every profile at every depth, parents first."""
        for samples in self.functions.values():
            yield from samples.walk()
