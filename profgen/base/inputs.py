"""Lists of input files: folders, patterns, weights, and what a bad file among them means."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, cast, get_args

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike, is_url, read_input

FailureMode = Literal["any", "all", "warn"]
"""Fail if any input is bad, only if all are, or warn only."""

FAILURE_MODES: tuple[FailureMode, ...] = get_args(FailureMode)
MAX_WEIGHT = 2**64 - 1


class Input(NamedTuple):
    path: str
    weight: int = 1


InputSpec = PathLike | tuple[PathLike, int]
"""A file, folder, glob pattern or URL, alone or with a weight."""

Inputs = InputSpec | Iterable[InputSpec] | Mapping[PathLike, int]
"""One input, several, or a dictionary from input to weight."""


def input_specs(inputs: Inputs | None) -> list[InputSpec]:
    match inputs:
        case None:
            return []
        case str() | os.PathLike() | (_, int()):
            return [cast(InputSpec, inputs)]
        case Mapping():
            return list(inputs.items())
    return list(inputs)


def parse_weighted(text: str, origin: str) -> Input:
    """Reads `WEIGHT,PATH`. `origin` says where the text came from."""
    weight, _, path = (part.strip() for part in text.partition(","))
    if not (path and weight.isdecimal() and len(weight) <= 20 and 0 < int(weight) <= MAX_WEIGHT):
        raise ProfgenError(
            f"{origin}: {text!r} is not WEIGHT,PATH with a whole weight of 1 or more"
        )
    return Input(path, int(weight))


def read_input_list(path: PathLike) -> list[Input]:
    """Reads an `--input-files` list: `PATH` or `WEIGHT,PATH` on each line, and `#` comments."""
    text = read_input(path).decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise ProfgenError(f"{path}: not a list of files in UTF-8; save it as plain UTF-8 text")
    inputs = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            weighted = "," in line and not os.path.exists(line)
            inputs.append(parse_weighted(line, f"{path}:{number}") if weighted else Input(line))
    return inputs


def expand_inputs(specs: Iterable[InputSpec]) -> list[Input]:
    """Replaces each folder and pattern by its files, in sorted order. Hidden files are left out."""
    inputs = []
    for spec in specs:
        path, weight = spec if isinstance(spec, tuple) else (spec, 1)
        name = os.fspath(path)
        if not isinstance(weight, int) or not 0 < weight <= MAX_WEIGHT:
            raise ProfgenError(f"{name}: weight {weight!r} is not a whole number of 1 or more")
        files = _remote_files(name) if is_url(name) else _local_files(name)
        if not files:
            raise ProfgenError(f"{name}: no files there; check the path")
        inputs += [Input(file, weight) for file in files]
    return inputs


def _local_files(name: str) -> list[str]:
    is_pattern = glob.escape(name) != name and not os.path.exists(name)
    files = []
    for match in sorted(glob.glob(name, recursive=True)) if is_pattern else [name]:
        if os.path.isdir(match):
            files += sorted(_files_below(match))
        else:
            files.append(match)
    # Links, and `**`, reach a file by several paths.
    return sorted({os.path.realpath(file): file for file in reversed(files)}.values())


def _files_below(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (os.path.join(parent, name) for name in names if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _remote_files(url: str) -> list[str]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
        if url.startswith(("http://", "https://")) or not (
            glob.escape(path) != path or system.isdir(path)
        ):
            return [url]
        found = [file for file in system.expand_path(path, recursive=True) if system.isfile(file)]
    except Exception as error:  # each back end has exceptions of its own
        raise ProfgenError(
            f"{url}: cannot list: {error}; check the URL and its back end"
        ) from error
    # The part before the path holds the protocol, and for some back ends a host and credentials.
    prefix = url[: url.rindex(path)] if path in url else system.unstrip_protocol("")
    return [prefix + file for file in sorted(found) if not os.path.basename(file).startswith(".")]
