"""Reads a memory profile in the YAML that `llvm-profdata show --memory` prints."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import yaml

from profgen.base.arrays import U64, Indices
from profgen.base.errors import DamagedFile
from profgen.base.names import name_bytes
from profgen.base.suffixes import unique_stem
from profgen.model.memory import (
    BLOCK,
    FRAME,
    FULL_SCHEMA,
    Accesses,
    Allocations,
    Calls,
    Datum,
    MemoryProfile,
    Runs,
    StaticData,
    function_guids,
)

MAX_DEPTH = 8  # a frame is the seventh of the lists and mappings around a number
NUMBER = re.compile(r"0x[0-9a-f]{1,16}|0b[01]{1,64}|0o?[0-7]{1,22}|0|[1-9][0-9]{0,19}", re.I)
TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "y"), True),
    **dict.fromkeys(("false", "no", "off", "n"), False),
}
REMEDY = "write it as `llvm-profdata show --memory` does"


class _Node(NamedTuple):
    """A scalar, a list, or a mapping, whose keys and values take turns in `content`."""

    line: int
    content: str | list[_Node]
    is_mapping: bool = False

    def fault(self, text: str) -> DamagedFile:
        return DamagedFile(text, f"line {self.line}", REMEDY)

    def text(self) -> str:
        if not (isinstance(self.content, str) and re.fullmatch(r"[^\0\1]+", self.content)):
            raise self.fault("a name or number is expected")
        return self.content

    def number(self, bits: int = 64) -> int:
        """As in C, a leading 0 makes it octal."""
        if not NUMBER.fullmatch(text := self.text()):
            raise self.fault(f"{text[:40]!r} is not a whole number")
        value = int(text, 8 if text.isdigit() and text[0] == "0" else 0)
        if value >> bits:
            raise self.fault(f"{text} does not fit {bits} bits")
        return value

    def truth(self) -> bool:
        if (text := self.text().lower()) not in TRUTH:
            raise self.fault(f"{text[:40]!r} is neither true nor false")
        return TRUTH[text]

    def guid(self) -> int:
        if (text := self.text()).isdigit():
            raise self.fault("a GUID must be hexadecimal, or a function's name")
        return self.number() if text[:2].lower() == "0x" else int(function_guids([text])[0])

    def children(self, of_mapping: bool = False) -> list[_Node]:
        if self.content in ("", "~", "null"):
            return []
        if isinstance(self.content, str) or self.is_mapping != of_mapping:
            raise self.fault(f"a {'mapping' if of_mapping else 'list'} is expected")
        return self.content

    def fields(self, *required: str, optional: Iterable[str] = ()) -> dict[str, _Node]:
        children, found = self.children(of_mapping=True), {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            name = key.text()
            if name in found or not (name in required or name in optional):
                raise key.fault(f"the key {name[:40]!r} is unknown here, or repeated")
            found[name] = value
        for name in required:
            if name not in found:
                raise self.fault(f"the key {name!r} is missing")
        return found


def _listed(fields: dict[str, _Node], key: str) -> list[_Node]:
    return fields[key].children() if key in fields else []


def read_yaml(data: bytes) -> MemoryProfile:
    documents = [document for document in _documents(data) if document.content]
    if len(documents) != 1:
        raise DamagedFile(f"{len(documents)} YAML documents", None, "give each a file of its own")
    parts = documents[0].fields(optional=("HeapProfileRecords", "DataAccessProfiles"))
    profile = _HeapRecords().read(_listed(parts, "HeapProfileRecords"))
    if "DataAccessProfiles" in parts:
        profile.static_data = _static_data(parts["DataAccessProfiles"])
    return profile


def _documents(data: bytes) -> list[_Node]:
    """PyYAML's own tree would recurse as deep as the input nests, and follow aliases."""
    open_lists: list[list[_Node]] = [[]]
    for event in _events(data):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            open_lists[-1].append(_Node(line, event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(open_lists) > MAX_DEPTH:
                raise DamagedFile("the YAML nests too deeply", f"line {line}", REMEDY)
            open_lists.append([])
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            open_lists[-2].append(_Node(line, open_lists[-1], is_mapping))
        elif isinstance(event, yaml.CollectionEndEvent):
            open_lists.pop()
        elif isinstance(event, yaml.AliasEvent):
            raise DamagedFile("an alias is not allowed", f"line {line}", REMEDY)
    return open_lists[0]


def _events(data: bytes) -> Iterator[yaml.Event]:
    try:
        yield from yaml.parse(data, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else None
        raise DamagedFile(f"not YAML: {error.problem}", place, REMEDY) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise DamagedFile("not text in UTF-8", None, "save it as UTF-8") from error


class _HeapRecords:
    def __init__(self) -> None:
        self._frames: list[tuple[int, int, int, bool]] = []
        self._depths: list[int] = []

    def read(self, records: list[_Node]) -> MemoryProfile:
        functions, allocations, blocks, calls, callees = [], [], [], [], []
        for record in records:
            fields = record.fields("GUID", optional=("AllocSites", "CallSites"))
            functions.append(function := fields["GUID"].guid())
            for node in _listed(fields, "AllocSites"):
                site = node.fields("Callstack", "MemInfoBlock")
                allocations.append((function, self._stack(site["Callstack"])))
                blocks.append(_block(site["MemInfoBlock"]))
            for node in _listed(fields, "CallSites"):
                site = node.fields("Frames", optional=["CalleeGuids"])
                calls.append((function, self._stack(site["Frames"])))
                callees.append(tuple(each.guid() for each in _listed(site, "CalleeGuids")))
        return MemoryProfile(
            functions=np.array(functions, np.uint64),
            frames=np.array(self._frames, FRAME),
            stacks=Runs.of_sizes(self._depths, np.arange(len(self._frames))),
            allocations=Allocations(*_columns(allocations), np.array(blocks, BLOCK)),
            calls=Calls(*_columns(calls), callees),
        )

    def _stack(self, node: _Node) -> int:
        for frame in node.children():
            fields = frame.fields("Function", "LineOffset", "Column", "IsInlineFrame")
            place = fields["LineOffset"].number(32), fields["Column"].number(32)
            function, is_inlined = fields["Function"].guid(), fields["IsInlineFrame"].truth()
            self._frames.append((function, *place, is_inlined))
        self._depths.append(len(node.children()))
        return len(self._depths) - 1


def _columns(sites: list[tuple[int, int]]) -> tuple[U64, Indices]:
    functions, stacks = np.array(sites, np.uint64).reshape(-1, 2).T
    return functions, stacks.astype(np.intp)


def _block(node: _Node) -> tuple[int, ...]:
    fields = node.fields(optional=FULL_SCHEMA)
    return tuple(
        fields[name].number(8 * BLOCK[name].itemsize) if name in fields else 0
        for name in FULL_SCHEMA
    )


def _static_data(node: _Node) -> StaticData:
    parts = node.fields(optional=("SampledRecords", "KnownColdSymbols", "KnownColdStrHashes"))
    found = StaticData()
    found.cold += map(_symbol, _listed(parts, "KnownColdSymbols"))
    found.cold += (each.number() for each in _listed(parts, "KnownColdStrHashes"))
    for record in _listed(parts, "SampledRecords"):
        fields = record.fields("AccessCount", optional=("Symbol", "Hash", "Locations"))
        if not fields.keys() & {"Symbol", "Hash"}:
            raise record.fault("the key 'Symbol' or 'Hash' is missing")
        datum: Datum = _symbol(fields["Symbol"]) if "Symbol" in fields else fields["Hash"].number()
        if datum in found.sampled:
            raise record.fault("an earlier record has the same symbol or hash")
        places = (each.fields("FileName", "Line") for each in _listed(fields, "Locations"))
        found.sampled[datum] = Accesses(
            fields["AccessCount"].number(),
            tuple((name_bytes(at["FileName"].text()), at["Line"].number(32)) for at in places),
        )
    return found


def _symbol(node: _Node) -> bytes:
    return name_bytes(unique_stem(node.text()))
