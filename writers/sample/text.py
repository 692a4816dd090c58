"""LLVM's text format."""

from __future__ import annotations

import re
from itertools import groupby

from profgen.base.errors import ProfgenError
from profgen.base.names import name_bytes
from profgen.model.sample import Frame, FunctionSamples, Location, SampleProfile, location_text
from writers.sample.memo import Memo
from writers.sample.order import Order, check_location, saturated

MAX_DEPTH = 10_000  # indentation makes the size grow with the square of the depth

# Names that would be read back as something else: as a comment, a context, a count or two names.
_AMBIGUOUS = re.compile(r"^[ \t#\[\ufeff]|[\r\n]|:[0-9]+ |^vtables | $")
_AMBIGUOUS_IN_CONTEXT = re.compile(r"(^| )@( |$)|:[0-9.]+$")


def encode_text(profile: SampleProfile) -> bytes:
    order = Order(profile, vtables=True)
    _check_names(profile, order)
    writer = _TextWriter(order, profile.probe_based)
    callers = Memo(_caller_text).__getitem__
    for _, context, samples in order.functions:
        title = context[-1][0]
        if profile.flat_contexts:
            title = f"[{''.join(map(callers, context[:-1]))}{title}]"
        writer.function(title, samples)
    return name_bytes("".join(writer.lines))


def _check_names(profile: SampleProfile, order: Order) -> None:
    for name in order.names:
        if (
            _AMBIGUOUS.search(name)
            or (name[0] in "0123456789" and not profile.md5_names)
            or (profile.flat_contexts and _AMBIGUOUS_IN_CONTEXT.search(name))
        ):
            raise ProfgenError(f"the text format cannot hold the name {name!r}; use extbinary")


def _caller_text(frame: Frame) -> str:
    return f"{frame[0]}:{location_text(frame[1])} @ "


def _label(location: Location) -> str:
    check_location(location)
    return f"{location_text(location)}: "


class _TextWriter:
    def __init__(self, order: Order, checksums: bool) -> None:
        self.lines: list[str] = []
        self._order, self._checksums = order, checksums
        self._labels = Memo(_label)
        self._numbers: Memo[int, str] = Memo(lambda count: str(saturated(count)))

    def function(self, title: str, top: FunctionSamples) -> None:
        numbers = self._numbers
        self.lines.append(f"{title}:{numbers[top.total]}:{numbers[top.head]}\n")
        pending: list[str | tuple[FunctionSamples, int]] = [(top, 1)]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                self.lines.append(item)
                continue
            samples, depth = item
            if depth > MAX_DEPTH:
                raise ProfgenError(
                    f"the text format holds at most {MAX_DEPTH} levels of inlining; use extbinary"
                )
            indent = " " * depth
            self._body(samples, indent)
            if self._checksums or samples.attributes:
                pending.append(self._closing(samples, indent))
            if samples.inlinees:
                pending += reversed(self._instances(samples, indent))

    def _body(self, samples: FunctionSamples, indent: str) -> None:
        lines, labels, numbers = self.lines, self._labels, self._numbers
        body, calls, vtables = samples.body, samples.calls, samples.vtables
        for location in sorted(body):
            line = f"{indent}{labels[location]}{numbers[body[location]]}"
            if calls and location in calls:
                for callee, count in self._order.targets(calls[location]):
                    line += f" {callee}:{numbers[count]}"
            lines.append(line + "\n")
            if vtables:
                lines.append(self._vtables(samples, location, indent))

    def _instances(
        self, samples: FunctionSamples, indent: str
    ) -> list[str | tuple[FunctionSamples, int]]:
        items: list[str | tuple[FunctionSamples, int]] = []
        for callsite, group in groupby(self._order.inlinees(samples), lambda item: item[0][0]):
            for (_, name), inlined in group:
                header = f"{indent}{self._labels[callsite]}{name}:{self._numbers[inlined.total]}\n"
                items += (header, (inlined, len(indent) + 1))
            # As in LLVM, a call site that has a body record too repeats its vtables here.
            if samples.vtables:
                items.append(self._vtables(samples, callsite, indent))
        return items

    def _vtables(self, samples: FunctionSamples, location: Location, indent: str) -> str:
        types = self._order.vtables(samples.vtables.get(location, {}))
        pairs = "".join(f"{name}:{self._numbers[count]} " for name, count in types)
        return pairs and f"{indent}{self._labels[location]}vtables {pairs}\n"

    def _closing(self, samples: FunctionSamples, indent: str) -> str:
        text = f"{indent}!CFGChecksum: {samples.checksum}\n" if self._checksums else ""
        return f"{text}{indent}!Attributes: {samples.attributes}\n" if samples.attributes else text
