"""Makes a profile for GCC comparable with the debug info of a build."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from profgen.base.arrays import numbered
from profgen.counting.gcc.names import PieceNames
from profgen.model.drafts import renamed, with_nodes
from profgen.model.location import locations_of, offsets_of
from profgen.model.reduction import reduced
from profgen.model.sample import SampleProfile
from symbolizer.binary import Binary

# The start of a static function's name, or of one in an unnamed namespace.
_INTERNAL = re.compile(r"_Z(?:L|N[KVRO]*(?=\w*?12_GLOBAL__N_1))")
_LENGTH = re.compile(r"L?(\d{1,4})")


def names_in_dwarf(binary: Binary) -> dict[str, str]:
    """For each function's name in a profile, which is its symbol's, that in the debug info.

    They differ for C++ functions with internal linkage, which have only their plain name there.
    """
    pieces = PieceNames(binary)
    count = len(binary.functions.starts)
    return {pieces.function(piece): pieces.in_dwarf(piece) for piece in range(count)}


def comparable(profile: SampleProfile, builds: Sequence[Binary]) -> SampleProfile:
    """With the debug info's names, and without discriminators, which vary from build to build."""
    known = {name: own for binary in builds for name, own in names_in_dwarf(binary).items()}
    names = [known.get(name) or _plain_if_internal(name) for name in profile.names]
    profile = renamed(profile, *numbered(names))
    bodies, calls = profile.bodies, profile.calls
    return reduced(
        replace(
            with_nodes(profile, sites=locations_of(offsets_of(profile.nodes.sites))),
            bodies=bodies._replace(locations=locations_of(offsets_of(bodies.locations))),
            calls=calls._replace(locations=locations_of(offsets_of(calls.locations))),
        )
    )


def _plain_if_internal(name: str) -> str:
    """The last identifier of a mangled name, for a function that this build inlined everywhere."""
    if not (found := _INTERNAL.match(name)):
        return name
    position, plain = found.end(), name
    while length := _LENGTH.match(name, position):
        position = length.end() + int(length[1])
        plain = name[length.end() : position]
        if name.startswith("_ZL"):  # its parameters follow at once
            return plain
    return plain if name[position:].startswith("E") else name
