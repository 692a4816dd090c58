"""The two kinds of profile that can be merged or compared, but not with each other."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Literal

from profgen.base.errors import DamagedFile, ProfgenError
from profgen.base.file_kinds import INSTR_KINDS, SAMPLE_FORMATS, FileKind, advice_for, file_kind

log = logging.getLogger("profgen")

Kind = Literal["sample", "instr"]

KIND_NAMES: dict[Kind, str] = {"sample": "a sample profile", "instr": "an instrumentation profile"}


def profile_kind(kind: FileKind) -> Kind | None:
    if kind in INSTR_KINDS:
        return "instr"
    return "sample" if kind in SAMPLE_FORMATS else None


def checked_kind(data: bytes, name: str, wanted: Kind | None) -> Kind:
    """The kind of a file that must be a profile. `wanted` is from `--sample` or `--instr`."""
    found = file_kind(data)
    if found is FileKind.BLANK:
        raise ProfgenError(f"{name}: the file is empty; run the program again")
    kind = profile_kind(found)
    if kind is None:
        raise unknown_format(found, name)
    if wanted not in (None, kind):
        raise ProfgenError(f"{name}: this is {KIND_NAMES[kind]}; drop --{wanted}")
    return kind


def unknown_format(kind: FileKind, name: str) -> DamagedFile:
    fault = advice_for(kind) or "not a sample or instrumentation profile; check the path"
    return DamagedFile(f"{name}: offset 0: {fault}")


def warn_of_unused(kind_name: str, flags: Mapping[str, object]) -> None:
    """`flags` are those of the other kind, with their values."""
    if given := [flag for flag, value in flags.items() if value]:
        log.warning("ignored for %s: %s", kind_name, ", ".join(given))
