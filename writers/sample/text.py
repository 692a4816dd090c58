"""LLVM's text format."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator

from profgen.base.errors import ProfgenError
from profgen.base.names import decode_name
from profgen.model.sample import SampleProfile
from writers.sample.order import FileOrder
from writers.sample.text_records import encode_records

MAX_DEPTH = 10_000  # indentation makes the size grow with the square of the depth
BYTES_AT_ONCE = 1 << 11

_PLAIN_BYTES = f"{string.ascii_letters}{string.digits}_.$\0".encode()
# Names that would be read back as something else: as a comment, a context, a count or two names.
_AMBIGUOUS = re.compile(rb"^[ \t#\[]|^\xef\xbb\xbf|[\r\n]|:[0-9]+ |^vtables | $")
_AMBIGUOUS_IN_CONTEXT = re.compile(rb"(^| )@( |$)|:[0-9.]+$")
_RECORD_START = re.compile(rb"^(?=[^ ])", re.MULTILINE)


def encode_text(profile: SampleProfile, *, split_layout: bool = False) -> bytes:
    order = FileOrder(profile, vtables=True)
    for name in _unusual(order.name_table):
        if (
            _AMBIGUOUS.search(name)
            or (name[:1].isdigit() and not profile.md5_names)
            or (profile.flat_contexts and _AMBIGUOUS_IN_CONTEXT.search(name))
        ):
            raise ProfgenError(
                f"the text format cannot hold the name {decode_name(name)!r}; use extbinary"
            )
    if order.depths.max() >= MAX_DEPTH:
        raise ProfgenError(
            f"the text format holds at most {MAX_DEPTH} levels of inlining; use extbinary"
        )
    text = encode_records(order, checksums=profile.probe_based)
    if not split_layout:
        return text
    records = zip(_RECORD_START.split(text)[1:], order.inlinee_counts[order.tops], strict=True)
    return b"".join(record if inlinees else record + b" !Flat\n" for record, inlinees in records)


def _unusual(table: bytes) -> Iterator[bytes]:
    """Those names of a FileOrder's table that are no plain identifiers, and some around them."""
    start = 0
    while start < len(table):
        batch = table[start : table.find(0, start + BYTES_AT_ONCE) + 1 or None]
        if batch < b"A" or batch.translate(None, _PLAIN_BYTES):
            yield from batch.split(b"\0")[:-1]
        start += len(batch)
