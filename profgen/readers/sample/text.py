"""LLVM's text format."""

from __future__ import annotations

import re
from collections.abc import Iterator

from profgen.model.sample import (
    MAX_COUNT,
    MAX_DISCRIMINATOR,
    MAX_OFFSET,
    SHOULD_BE_INLINED,
    Context,
    Frame,
    FunctionSamples,
    Location,
    SampleProfile,
    base_context,
    is_guid_text,
)
from profgen.readers.sample.blocks import DamagedProfile
from writers.sample.memo import Memo

HEADER = re.compile(r"([^ \t].*|):([0-9]+):([0-9]+)")
_LOCATION = re.compile(r"([0-9]{1,20})(?:\.([0-9]{1,20}))?")
_NAMED_COUNT = re.compile(r"(.*?):([0-9]++)(?: ++|$)")


def read_text(data: bytes) -> SampleProfile:
    reader = _TextReader()
    for number, line in enumerate(text_lines(data), 1):
        try:
            reader.read_line(line)
        except ValueError as error:
            raise DamagedProfile(f"line {number}: {error}") from None
    return reader.finish()


def text_lines(data: bytes) -> list[str]:
    """Without the byte order mark and the trailing blanks that editors add."""
    return [
        line.rstrip(b" \t").decode("utf-8", "surrogateescape").removeprefix("\ufeff")
        for line in data.splitlines()
    ]


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"expected a count, not {_quoted(text)}")
    if len(text) > 20 or int(text) > MAX_COUNT:
        raise ValueError(f"the count {_quoted(text)} does not fit 64 bits")
    return int(text)


def _location(text: str) -> Location:
    match = _LOCATION.fullmatch(text)
    if not match:
        raise ValueError(f"expected OFFSET or OFFSET.DISCRIMINATOR, not {_quoted(text)}")
    offset, discriminator = int(match[1]), int(match[2] or 0)
    if offset > MAX_OFFSET or discriminator > MAX_DISCRIMINATOR:
        raise ValueError(f"the location {text} is out of range")
    return offset, discriminator


class _TextReader:
    """Its methods raise ValueError for a bad line."""

    def __init__(self) -> None:
        self._profile = SampleProfile()
        self._open: list[FunctionSamples] = []  # the function, and the inline instances in it
        self._closed_depth = 0  # of the profile that a `!` line has just closed
        self._names: Memo[str, str] = Memo(str)  # one copy of each
        self._numbers, self._locations = Memo(_number), Memo(_location)
        self._frames = Memo(self._caller)

    def finish(self) -> SampleProfile:
        self._profile.md5_names = bool(self._names) and all(map(is_guid_text, self._names))
        return self._profile

    def read_line(self, line: str) -> None:
        content = line.lstrip(" ")
        if not content or content[0] == "#":
            return
        if content[0] == "\t":
            raise ValueError("the line is indented with a tab, where the format has one space")
        if "\0" in content:
            raise ValueError("the line has a NUL byte in it")
        depth = len(line) - len(content)
        if not depth:
            self._header(content)
            return
        if not self._open:
            raise ValueError("an indented line comes before any NAME:TOTAL:HEAD line")
        del self._open[depth:]
        if content[0] == "!":
            self._metadata(content, self._open[-1])
            self._closed_depth = depth
        elif depth == self._closed_depth:
            raise ValueError("counts follow the `!` lines that end their function")
        else:
            self._record(content, self._open[-1])

    def _header(self, line: str) -> None:
        match = HEADER.fullmatch(line)
        if not match:
            raise ValueError(f"expected NAME:TOTAL:HEAD, not {_quoted(line)}")
        context = self._context(match[1])
        top = self._profile.functions.get(context)
        if top is None:
            top = self._profile.functions[context] = FunctionSamples(context[-1][0])
        top.total += self._numbers[match[2]]
        top.head += self._numbers[match[3]]
        self._open, self._closed_depth = [top], 0

    def _context(self, title: str) -> Context:
        if not title.startswith("["):
            return base_context(self._names[title])
        if not title.endswith("]"):
            raise ValueError(f"the context {_quoted(title)} lacks its closing bracket")
        self._profile.flat_contexts = True
        *callers, leaf = title[1:-1].split(" @ ")
        name, colon, place = leaf.rpartition(":")
        if not (colon and _LOCATION.fullmatch(place)):  # old tools gave the leaf a location too
            name = leaf
        return (*map(self._frames.__getitem__, callers), *base_context(self._names[name]))

    def _caller(self, text: str) -> Frame:
        name, _, place = text.rpartition(":")
        return self._names[name], self._locations[place]

    def _record(self, content: str, samples: FunctionSamples) -> None:
        place, separator, rest = content.partition(": ")
        if not separator:
            raise ValueError(f"expected `OFFSET: COUNT`, not {_quoted(content)}")
        location = self._locations[place]
        rest = rest.lstrip(" ")
        first, _, pairs = rest.partition(" ")
        if first.isdigit():
            samples.add_body(location, self._numbers[first])
            if pairs:
                for callee, count in self._named_counts(pairs):
                    samples.add_call(location, callee, count)
        elif first == "vtables":
            for vtable, count in self._named_counts(pairs):
                samples.add_vtable(location, vtable, count)
        else:
            name, colon, total = rest.rpartition(":")
            if not colon:
                raise ValueError(f"expected a count or NAME:TOTAL, not {_quoted(rest)}")
            inlined = samples.inlinee(location, self._names[name])
            inlined.total += self._numbers[total]
            self._open.append(inlined)
            self._closed_depth = 0

    def _named_counts(self, text: str) -> Iterator[tuple[str, int]]:
        text, position = text.lstrip(" "), 0
        while position < len(text):
            match = _NAMED_COUNT.match(text, position)
            if not match:
                raise ValueError(f"expected NAME:COUNT, not {_quoted(text[position:])}")
            yield self._names[match[1]], self._numbers[match[2]]
            position = match.end()

    def _metadata(self, content: str, samples: FunctionSamples) -> None:
        key, _, value = content.partition(":")
        if key == "!CFGChecksum":
            samples.checksum = self._numbers[value.strip()]
            self._profile.probe_based = True
        elif key == "!Attributes":
            samples.attributes = self._numbers[value.strip()]
            self._profile.preinlined |= bool(samples.attributes & SHOULD_BE_INLINED)
        elif content != "!Flat":
            raise ValueError(f"expected !CFGChecksum or !Attributes, not {_quoted(content)}")
