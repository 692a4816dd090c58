"""LLVM's plain binary format, and the parts that it shares with the extensible one."""

from __future__ import annotations

from itertools import chain

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import BINARY_MAGIC
from profgen.model.sample import SampleProfile
from profgen.model.sample_format import VERSION
from profgen.model.summary import summarize
from writers.sample.binary_records import encode_functions, ulebs
from writers.sample.order import FileOrder


def encode_binary(profile: SampleProfile) -> bytes:
    for lost, what in (
        (profile.probe_based, "pseudo probes"),
        (profile.flat_contexts, "flat contexts"),
        (profile.md5_names, "MD5 names"),
    ):
        if lost:
            raise ProfgenError(f"the binary format cannot hold {what}; use extbinary")
    order = FileOrder(profile, vtables=False)
    functions, _ = encode_functions(order, vtables=False)
    names = uleb(order.name_count), order.name_table
    return b"".join([BINARY_MAGIC, uleb(VERSION), encode_summary(profile), *names, functions])


def uleb(number: int) -> bytes:
    """Unsigned LEB128."""
    return ulebs([number])


def encode_summary(profile: SampleProfile) -> bytes:
    summary = summarize(profile)
    return ulebs(chain(summary[:-1], [len(summary.entries)], *summary.entries))
