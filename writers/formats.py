"""Chooses the encoder for a format."""

from __future__ import annotations

from writers.binary import encode_binary
from writers.errors import EncodingError
from writers.extbinary import encode_extbinary
from writers.model import SampleProfile
from writers.text import encode_text

FORMATS = ("extbinary", "binary", "text")


def encode(
    profile: SampleProfile,
    format: str,
    *,
    use_md5: bool = False,
    compress: bool = False,
    vtables: bool = False,
) -> bytes:
    """The whole file. As in LLVM's tools, the options have an effect on extbinary only."""
    if format == "extbinary":
        return encode_extbinary(profile, use_md5=use_md5, compress=compress, vtables=vtables)
    if format == "binary":
        return encode_binary(profile)
    if format == "text":
        return encode_text(profile)
    raise EncodingError(f"there is no format {format!r}; choose one of {', '.join(FORMATS)}")
