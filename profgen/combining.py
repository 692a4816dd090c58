"""`profgen.merge`: adds up profiles, and hands the sum out as an object of the library."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike
from profgen.base.inputs import FailureMode, Inputs
from profgen.instrumentation import InstrumentationProfile
from profgen.merging.kinds import Kind, warn_of_unused
from profgen.merging.merge import merge_inputs
from profgen.merging.options import MergeOptions, NameFilter, SampleLayout
from profgen.model.instr import InstrProfile

if TYPE_CHECKING:
    from profgen.profile import Profile


def merge(
    inputs: Inputs,
    *,
    kind: Kind | None = None,
    failure_mode: FailureMode = "any",
    function: str | None = None,
    no_function: str | None = None,
    sparse: bool = False,
    keep_vtable_symbols: bool = False,
    profiled_binary: PathLike | None = None,
    layout: SampleLayout | None = None,
    carried: Mapping[str, Inputs] | Mapping[PathLike, Inputs] | None = None,
    to: PathLike | None = None,
) -> Profile | InstrumentationProfile:
    """Adds up sample profiles, or instrumentation profiles. Save the result with its `write`.

    An input is a file, folder, pattern or URL, alone or in a pair with its weight. Unless `kind`
    is "sample" or "instr", the content tells. The other options are flags of `profgen merge`;
    `layout` is `--convert-sample-profile-layout`. `carried` has more inputs by the build that
    they were recorded on, and each is first carried `to` that build.
    """
    options = MergeOptions(
        kind,
        failure_mode,
        NameFilter(function, no_function),
        sparse=sparse,
        keep_vtable_symbols=keep_vtable_symbols,
        profiled_binary=profiled_binary,
        layout=layout,
    )
    total = combine(inputs, options, carried, to)
    if isinstance(total, InstrumentationProfile):
        warn_of_unused("instrumentation profiles", {"--convert-sample-profile-layout": layout})
    else:
        unused = {"--sparse": sparse, "--keep-vtable-symbols": keep_vtable_symbols}
        warn_of_unused("sample profiles", unused | {"--profiled-binary": bool(profiled_binary)})
    return total


def combine(
    inputs: Inputs,
    options: MergeOptions,
    carried: Mapping[str, Inputs] | Mapping[PathLike, Inputs] | None,
    to: PathLike | None,
) -> Profile | InstrumentationProfile:
    """`merge`, with every option that the command line has."""
    if bool(carried) != (to is not None):
        raise ProfgenError("--carried-input and --to need each other; give both")
    carriers = []
    if carried and to is not None:
        from profgen.revisions import Destination

        destination = Destination(to)
        carriers = [(own, partial(destination.carried, old)) for old, own in carried.items()]
    total = merge_inputs(inputs, options, carriers)
    if isinstance(total, InstrProfile):
        return InstrumentationProfile(total)
    from profgen.profile import Profile  # instrumentation profiles need not wait for it

    return Profile(total)
