"""`show` for sample profiles: the records, and then the lists that were asked for."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np

from profgen.base.errors import ProfgenError, reading
from profgen.base.file_kinds import FileKind, file_kind
from profgen.base.names import decode_name
from profgen.model.instr import CounterSummary
from profgen.model.location import context_text
from profgen.model.sample import SampleProfile, guid_text
from profgen.model.summary import HOT_CUTOFF
from profgen.readers.sample.binary import stored_sections
from profgen.readers.sample.reader import read_sample_profile, summary_of_file
from profgen.views.llvm.hot_functions import hot_function_lines
from profgen.views.llvm.records import NO_RECORD, records_as_json, records_as_text
from profgen.views.llvm.request import Request
from profgen.views.llvm.sections import section_lines
from profgen.views.llvm.summaries import cutoff_lines, summary_lines
from profgen.views.llvm.tables import encode_lines
from writers.sample.order import FileOrder, sorted_names, terminated

log = logging.getLogger("profgen")

MAX_DEPTH = 1_000  # indentation makes the size grow with the square of the depth
JSON_ESCAPES = {code: rf"\u{code:04x}" for code in range(32)} | str.maketrans(
    {'"': r"\"", "\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
)


def show_sample(data: bytes, name: str, request: Request) -> bytes:
    if request.show_sec_info_only:
        if file_kind(data) is not FileKind.SAMPLE_EXTBINARY:
            raise ProfgenError(f"{name}: only extbinary has sections; drop --show-sec-info-only")
        with reading(name, remedy="generate or copy the profile again"):
            return encode_lines(section_lines(stored_sections(data)))
    profile = read_sample_profile(data, name)
    return _records(profile, name, request) + encode_lines(_lists(data, profile, request))


def _records(profile: SampleProfile, name: str, request: Request) -> bytes:
    order = FileOrder(profile, vtables=True)
    if request.function and not request.all_functions:
        node = _record_named(profile, request.function)
        if node is None:
            log.warning("%s: no function has the whole name %r", name, request.function)
            return NO_RECORD
        order = order.only(np.arange(profile.nodes.size) == node)
    if order.depths[order.records].max(initial=0) >= MAX_DEPTH:
        raise ProfgenError(
            f"{name}: LLVM's layout holds at most {MAX_DEPTH} levels of inlining; "
            "use `profgen show` with its own flags"
        )
    if request.json:
        return records_as_json(order, terminated(list(map(_quoted, order.names))))
    return records_as_text(order)


def _record_named(profile: SampleProfile, function: str) -> int | None:
    """`function` is a name or a context as it is shown, or the name behind an MD5 hash."""
    for text in [function, *[guid_text(function)] * profile.md5_names]:
        leaf = text.rpartition(" @ ")[2] if profile.flat_contexts else text
        if leaf in profile.names:
            is_named = profile.nodes.is_top & (profile.nodes.names == profile.names.index(leaf))
            for node in map(int, np.flatnonzero(is_named)):
                if context_text(profile.frames(node)) == text:
                    return node
    return None


def _quoted(name: bytes) -> bytes:
    """A JSON string. Unlike `json.dumps`, LLVM writes a backspace or a form feed as a number."""
    return b'"%s"' % name.decode(errors="replace").translate(JSON_ESCAPES).encode()


def _lists(data: bytes, profile: SampleProfile, request: Request) -> Iterator[str]:
    if request.show_prof_sym_list:
        yield "======== Dump profile symbol list ========"
        yield from map(decode_name, sorted_names(list(set(profile.symbols))))
    if not (request.detailed_summary or request.hot_func_list or request.topn):
        return
    summary = summary_of_file(data, profile)
    if request.detailed_summary:
        total, largest, largest_head, blocks, functions, entries = summary
        yield from summary_lines(CounterSummary(functions, blocks, largest_head, largest, 0, total))
        yield from cutoff_lines(entries, blocks)
    if request.hot_func_list or request.topn:
        yield from hot_function_lines(profile, summary.minimum_count(HOT_CUTOFF), request.topn)
