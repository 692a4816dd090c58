"""The names of the layouts, and of their files. The command line imports this before any work."""

from profgen.base.errors import ProfgenError
from profgen.base.files import STANDARD_OUTPUT_NAMES

FORMATS = ("bolt", "propeller", "symbol-order")

# What the Linux kernel's build appends to CLANG_PROPELLER_PROFILE_PREFIX.
PROPELLER_ENDINGS = ("_cc_profile.txt", "_ld_profile.txt")


def output_paths(format: str, path: str) -> list[str]:
    if format != "propeller":
        return [path]
    if path in STANDARD_OUTPUT_NAMES:
        raise ProfgenError(f"{path}: --format=propeller writes two files; give -o their prefix")
    return [path + ending for ending in PROPELLER_ENDINGS]
