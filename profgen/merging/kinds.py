"""Tells sample profiles from instrumentation profiles."""

from __future__ import annotations

from typing import Literal

from profgen.errors import ProfgenError
from profgen.instr.reader import DamagedFile, is_instr_profile
from profgen.instr.text import significant_lines
from profgen.readers.other_files import HEAD_SIZE, other_file

Kind = Literal["sample", "instr"]

KIND_NAMES: dict[Kind, str] = {"sample": "a sample profile", "instr": "an instrumentation profile"}


def kind_of(data: bytes) -> Kind | None:
    if is_instr_profile(data):
        return "instr"
    from profgen.readers.sample import is_sample_profile

    return "sample" if is_sample_profile(data) else None


def is_blank(data: bytes) -> bool:
    """Whether there is nothing but blank lines and comments."""
    return len(data) <= HEAD_SIZE and not any(significant_lines(data))


def unknown_format(data: bytes, name: str) -> DamagedFile:
    fault = other_file(data) or "not a sample or instrumentation profile of LLVM; check the path"
    return DamagedFile(f"{name}: offset 0: {fault}")


def mixed_kinds(name: str, kind: Kind, other_name: str, other_kind: Kind) -> ProfgenError:
    return ProfgenError(
        f"{name} is {KIND_NAMES[kind]} and {other_name} is {KIND_NAMES[other_kind]}; "
        "use profiles of one kind"
    )
