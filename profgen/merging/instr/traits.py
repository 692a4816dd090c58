"""Which instrumentation profiles can be added to each other, or compared."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from profgen.base.errors import ProfgenError
from profgen.model.instr import Flag

log = logging.getLogger("profgen")

# With or without each of these, the same counter stands for another piece of code.
INCOMPATIBLE = {
    Flag.IR: ("is an IR-level profile", "is a front-end one"),
    Flag.ENTRY_FIRST: ("was built with -pgo-instrument-entry", "was not"),
    Flag.LOOP_ENTRIES: ("was built with -pgo-instrument-loop-entries", "was not"),
}


def check_compatible(name: str, flags: Flag, other_name: str, other_flags: Flag) -> None:
    for flag, (has, lacks) in INCOMPATIBLE.items():
        if flag in flags ^ other_flags:
            one, other = (name, other_name) if flag in flags else (other_name, name)
            raise ProfgenError(
                f"{one} {has} and {other} {lacks}, so their counters mean different things; "
                "use profiles of one kind"
            )
    both = flags | other_flags
    if Flag.ENTRY_ONLY in flags ^ other_flags and both & (Flag.ENTRY_FIRST | Flag.LOOP_ENTRIES):
        raise ProfgenError(
            f"of {name} and {other_name}, only one covers function entries alone; "
            "use profiles of one kind"
        )


def warn_of_mixed_coverage(origins: Mapping[Flag, str]) -> None:
    """`origins` names a file for each combination of flags."""
    by_coverage = {Flag.SINGLE_BYTE in flags: name for flags, name in origins.items()}
    if len(by_coverage) > 1:
        log.warning(
            "%s holds coverage marks and %s holds counts; compilers will take the sum for coverage",
            by_coverage[True],
            by_coverage[False],
        )
