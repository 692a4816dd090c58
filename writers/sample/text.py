"""LLVM's text format."""

from __future__ import annotations

import re

from profgen.base.errors import ProfgenError
from profgen.base.names import decode_name
from profgen.model.sample import SampleProfile
from writers.sample.order import FileOrder
from writers.sample.text_records import encode_records

MAX_DEPTH = 10_000  # indentation makes the size grow with the square of the depth

# Names that would be read back as something else: as a comment, a context, a count or two names.
_PLAIN = re.compile(rb"[A-Za-z_][\w.$]*")
_AMBIGUOUS = re.compile(rb"^[ \t#\[]|^\xef\xbb\xbf|[\r\n]|:[0-9]+ |^vtables | $")
_AMBIGUOUS_IN_CONTEXT = re.compile(rb"(^| )@( |$)|:[0-9.]+$")


def encode_text(profile: SampleProfile) -> bytes:
    order = FileOrder(profile, vtables=True)
    for name in order.names:
        if not _PLAIN.fullmatch(name) and (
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
    return encode_records(order, checksums=profile.probe_based)
