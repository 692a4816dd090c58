"""`profgen.merge`: adds up profiles, and hands the sum out as an object of the library."""

from __future__ import annotations

from typing import TYPE_CHECKING

from profgen.base.inputs import FailureMode, Inputs
from profgen.instrumentation import InstrumentationProfile
from profgen.merging.kinds import Kind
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
    layout: SampleLayout | None = None,
) -> Profile | InstrumentationProfile:
    """Adds up sample profiles, or instrumentation profiles. Save the result with its `write`.

    An input is a file, folder, pattern or URL, alone or in a pair with its weight. Unless `kind`
    is "sample" or "instr", the content tells. The other options are the flags of `profgen merge`;
    `layout` is `--convert-sample-profile-layout`.
    """
    names = NameFilter(function, no_function)
    options = MergeOptions(kind, failure_mode, names, sparse, keep_vtable_symbols, layout)
    total = merge_inputs(inputs, options)
    if isinstance(total, InstrProfile):
        return InstrumentationProfile(total)
    from profgen.profile import Profile  # instrumentation profiles need not wait for it

    return Profile(total)
