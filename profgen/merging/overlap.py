"""Opens two profiles of one kind, and has them compared."""

from __future__ import annotations

import os

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import FileKind, file_kind
from profgen.base.files import PathLike, read_input
from profgen.merging.kinds import KIND_NAMES, Kind, mixed_kinds, profile_kind, unknown_format
from profgen.merging.similarity import Overlap, no_counts


def overlap(
    base: PathLike, test: PathLike, wanted: Kind | None = None, top: int | None = None
) -> Overlap:
    """Lists the `top` functions that differ most; by default all that differ."""
    paths = os.fspath(base), os.fspath(test)
    files = [read_input(path) for path in paths]
    kind, test_kind = (_kind(data, path, wanted) for data, path in zip(files, paths, strict=True))
    if kind != test_kind:
        raise mixed_kinds(paths[0], kind, paths[1], test_kind)
    if kind == "instr":
        from profgen.merging.instr.overlap import instr_overlap

        return instr_overlap(files, paths, top)
    from profgen.merging.sample.overlap import sample_overlap
    from profgen.readers.sample.reader import read_sample_profile

    return sample_overlap(map(read_sample_profile, files, paths), paths, top)


def _kind(data: bytes, path: str, wanted: Kind | None) -> Kind:
    found = file_kind(data)
    kind = profile_kind(found)
    if kind is None:
        raise no_counts(path) if found is FileKind.BLANK else unknown_format(found, path)
    if wanted not in (None, kind):
        raise ProfgenError(f"{path}: this is {KIND_NAMES[kind]}; drop --{wanted}")
    return kind
