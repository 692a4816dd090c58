"""Which sample profiles can be added to each other or compared, and making their names alike."""

from __future__ import annotations

from dataclasses import replace

from profgen.base.errors import ProfgenError
from profgen.model.sample import FunctionSamples, Location, SampleProfile, guid_text


def check_compatible(
    name: str, profile: SampleProfile, other_name: str, other: SampleProfile
) -> None:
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
    """The profile as it reads after `--use-md5`. The original is used up."""
    if profile.md5_names:
        return profile
    for samples in list(profile.walk()):
        _hash_names(samples)
    functions = {
        tuple((guid_text(name), location) for name, location in context): samples
        for context, samples in profile.functions.items()
    }
    return replace(profile, functions=functions, md5_names=True)


def _hash_names(samples: FunctionSamples) -> None:
    samples.name = guid_text(samples.name)
    samples.calls, samples.vtables = _hashed_keys(samples.calls), _hashed_keys(samples.vtables)
    inlinees = samples.inlinees.items()
    samples.inlinees = {
        (callsite, guid_text(name)): inlined for (callsite, name), inlined in inlinees
    }


def _hashed_keys(sites: dict[Location, dict[str, int]]) -> dict[Location, dict[str, int]]:
    return {
        location: {guid_text(name): count for name, count in counts.items()}
        for location, counts in sites.items()
    }
