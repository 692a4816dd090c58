"""LLVM's plain binary format, and the records that it shares with the extensible one."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import BINARY_MAGIC
from profgen.base.names import name_bytes
from profgen.model.sample import FunctionSamples, Location, SampleProfile
from profgen.model.sample_format import VERSION
from profgen.model.summary import summarize
from writers.sample.memo import Memo
from writers.sample.order import Order, check_location, saturated


def encode_binary(profile: SampleProfile) -> bytes:
    for lost, what in (
        (profile.probe_based, "pseudo probes"),
        (profile.flat_contexts, "flat contexts"),
        (profile.md5_names, "MD5 names"),
    ):
        if lost:
            raise ProfgenError(f"the binary format cannot hold {what}; use extbinary")
    order = Order(profile, vtables=False)
    records = Records(order, vtables=False)
    return b"".join(
        [
            BINARY_MAGIC,
            uleb(VERSION),
            encode_summary(profile),
            uleb(len(order.names)),
            terminated(order.names),
            *(records.function(key, top) for key, _, top in order.functions),
        ]
    )


def uleb(number: int) -> bytes:
    """Unsigned LEB128, saturated at 64 bits."""
    rest = saturated(number)
    encoded = bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    encoded.append(rest)
    return bytes(encoded)


def terminated(names: Iterable[str]) -> bytes:
    return name_bytes("".join(f"{name}\0" for name in names))


def encode_summary(profile: SampleProfile) -> bytes:
    summary = summarize(profile)
    numbers = chain(summary[:-1], [len(summary.entries)], *summary.entries)
    return b"".join(map(uleb, numbers))


def _encode_location(location: Location) -> bytes:
    check_location(location)
    return uleb(location[0]) + uleb(location[1])


class Records:
    """Encodes function records, whose names are indices into the sorted name table."""

    def __init__(self, order: Order, *, vtables: bool) -> None:
        self._order, self._with_vtables = order, vtables
        self.numbers = Memo(uleb)
        self.locations = Memo(_encode_location)
        self.names = {name: uleb(index) for name, index in order.rank.items()}

    def function(self, key: int, top: FunctionSamples) -> bytes:
        """A top-level record. `key` is the index of its name or context."""
        numbers, locations = self.numbers, self.locations
        parts = [numbers[top.head], numbers[key]]
        pending: list[bytes | FunctionSamples] = [top]
        while pending:
            samples = pending.pop()
            if isinstance(samples, bytes):
                parts.append(samples)
                continue
            body, calls = samples.body, samples.calls
            parts += (numbers[samples.total], numbers[len(body)])
            for location in sorted(body):
                targets = self._targets(calls[location]) if calls and location in calls else b"\0"
                parts += (locations[location], numbers[body[location]], targets)
            parts.append(numbers[len(samples.inlinees)])
            if self._with_vtables:
                pending.append(self._vtables(samples))
            if samples.inlinees:
                for (callsite, name), inlined in reversed(self._order.inlinees(samples)):
                    pending += (inlined, locations[callsite] + self.names[name])
        return b"".join(parts)

    def _targets(self, counts: dict[str, int]) -> bytes:
        return self._named_counts(self._order.targets(counts))

    def _vtables(self, samples: FunctionSamples) -> bytes:
        return self.numbers[len(samples.vtables)] + b"".join(
            self.locations[location] + self._named_counts(self._order.vtables(types))
            for location, types in sorted(samples.vtables.items())
        )

    def _named_counts(self, pairs: list[tuple[str, int]]) -> bytes:
        encoded = [self.names[name] + self.numbers[count] for name, count in pairs]
        return self.numbers[len(pairs)] + b"".join(encoded)
