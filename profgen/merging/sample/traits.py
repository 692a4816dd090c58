"""Which sample profiles can be added to each other or compared, and making their names alike."""

from __future__ import annotations

from dataclasses import replace

from profgen.base.arrays import numbered
from profgen.base.errors import ProfgenError
from profgen.base.names import guids_of
from profgen.model.drafts import renamed
from profgen.model.reduction import reduced
from profgen.model.sample import NO_NAME, SampleProfile, check_same_compiler


def check_compatible(
    name: str, profile: SampleProfile, other_name: str, other: SampleProfile
) -> None:
    check_same_compiler(name, profile, other_name, other)
    if profile.probe_based != other.probe_based:
        probes, lines = (name, other_name) if profile.probe_based else (other_name, name)
        raise ProfgenError(
            f"{probes} counts pseudo probes and {lines} counts lines; use profiles of one kind"
        )
    if profile.flat_contexts != other.flat_contexts:
        contexts, plain = (name, other_name) if profile.flat_contexts else (other_name, name)
        raise ProfgenError(
            f"{contexts} is keyed by calling context and {plain} by function; convert the first "
            "with `profgen merge --convert-sample-profile-layout=nest`"
        )


def with_hashed_names(profile: SampleProfile) -> SampleProfile:
    """The profile as it reads after `--use-md5`."""
    if profile.md5_names:
        return profile
    hashes = list(map(str, guids_of(profile.names[NO_NAME + 1 :]).tolist()))
    names, numbers = numbered(["", *hashes])
    hashed = renamed(profile, names, numbers)
    return reduced(replace(hashed, md5_names=True, md5_unique=profile.has_unique_names))
