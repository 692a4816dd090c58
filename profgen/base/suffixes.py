"""The suffixes that compilers add to a function's name.

The compiler that reads a profile knows a function by the name that it has at that early stage.
Suffixes from before then (`.__uniq.N`, `.omp_outlined`, `.avx2.0`) belong to that name. Later
passes copy a function, or move parts of it out, under a longer one.
"""

import re
from typing import NamedTuple

OPTIMIZER_SUFFIXES = (".llvm.", ".part.")
# Copies of a whole function: for LTO, for memory profiles and for constant arguments.
COPY_SUFFIXES = (*OPTIMIZER_SUFFIXES, ".memprof.", ".specialized.")
COROUTINE_SUFFIXES = (".cleanup", ".destroy", ".resume")
CFI_SUFFIX = ".cfi"  # of a function whose name has gone to its entry in a jump table
# What a symbol loses when it names a function of a binary with pseudo probes.
SYMBOL_SUFFIXES = (
    *(*COROUTINE_SUFFIXES, ".cold", ".warm", CFI_SUFFIX),
    *(".llvm.", ".part.", ".isra.", ".constprop.", ".lto_priv."),
)
# GCC adds these after it has read the profile. Others, such as `._omp_fn.0`, exist before.
GCC_FRAGMENT_SUFFIX = re.compile(
    r"\.(cold|part|isra|constprop|lto_priv|localalias)(\.\d+)?(?=\.|$)"
)
GCC_COLD_MARK, GCC_PART_MARK = ".cold", ".part."
UNIQUE_MARK = ".__uniq."  # in a name that -funique-internal-linkage-names has made
UNIQUE_SUFFIX = re.compile(r"\.__uniq\.\d+")
FILE_HASH_SUFFIX = re.compile(r"\.(?:__uniq|llvm)\.[0-9]+")  # it tells apart static namesakes
# On Windows, an anonymous namespace is named by a hash of its source file's path.
NAMESPACE_HASH = re.compile(r"(?<=\?A0x)[0-9A-Fa-f]{1,8}(?=@)")
MANGLED_PREFIXES = ("_Z", "_R", "?")  # of C++, of Rust, and of C++ on Windows

SUFFIX = re.compile(r"(\.[^.]*)(\.\d+(?![^.]))?")  # a word, and its number if it has one


class Derivation(NamedTuple):
    """How LLVM made a function from the `original`, which a profile has to name."""

    original: str
    is_coroutine_part: bool = False
    # Blocks moved out by hot-cold splitting (`f.cold.1`) or by partial inlining (`f.1.if.end`).
    is_outlined: bool = False


def derivation(name: str, producer: str = "clang") -> Derivation:
    """`producer` is the unit's compiler. In Go or Zig, `main.destroy` is a name like any other."""
    end = name.find(".", 1)  # of the original
    if end < 0 or not _follows_llvm(name, producer):
        return Derivation(name)
    is_coroutine_part = is_outlined = follows_number = False
    for suffix in SUFFIX.finditer(name, end):
        word, number = suffix.groups()
        if word in COROUTINE_SUFFIXES or word == ".noalloc":
            is_coroutine_part |= word != ".noalloc"
            follows_number = bool(number)
        elif word + "." in COPY_SUFFIXES and number:
            follows_number = False
        elif word[1:].isdigit() and suffix.end() < len(name):
            follows_number = True
        elif follows_number or (word == ".cold" and number):
            is_outlined = True
            break
        else:
            end, is_coroutine_part = suffix.end(), False
    return Derivation(name[:end], is_coroutine_part, is_outlined)


def _follows_llvm(name: str, producer: str) -> bool:
    """Rust's legacy mangling writes `..` for `::`, and ends with `E` unless it has a suffix."""
    if name.endswith("E") and ".." in name:
        return False
    return "clang" in producer or (name.startswith(MANGLED_PREFIXES) and "GNU" not in producer)


def canonical_name(name: str, suffixes: tuple[str, ...] = OPTIMIZER_SUFFIXES) -> str:
    """Cuts each suffix in turn at its last occurrence, unless another dot follows it."""
    if "." in name:
        for suffix in suffixes:
            stem, _, rest = name.rpartition(suffix)
            if stem and "." not in rest:
                name = stem
    return name


def stem(name: str) -> str:
    """Without any suffix. Rust's legacy mangling has pairs of dots within a name."""
    return canonical_name(name) if ".." in name else name.partition(".")[0]


def unique_stem(name: str) -> str:
    """Without its suffixes, except the one that makes it unique."""
    mark = name.find(UNIQUE_MARK)
    end = name.find(".", mark + len(UNIQUE_MARK) if mark >= 0 else 0)
    return name[:end] if end > 0 else name
