"""The suffixes that compilers add to a function's name.

The compiler that reads a profile knows a function by the name that it has at that early stage.
Suffixes from before then (`.__uniq.N`, `.omp_outlined`, `.avx2.0`) belong to that name. Later
passes copy a function, or move parts of it out, under a longer one.
"""

from typing import NamedTuple

OPTIMIZER_SUFFIXES = (".llvm.", ".part.")
COROUTINE_SUFFIXES = (".cleanup", ".destroy", ".resume")
# What a symbol loses when it names a function of a binary with pseudo probes.
SYMBOL_SUFFIXES = (
    *(*COROUTINE_SUFFIXES, ".cold", ".warm"),
    *(".llvm.", ".part.", ".isra.", ".constprop.", ".lto_priv."),
)
# LLVM's own placeholder counts as no name.
NO_NAMES = frozenset([None, "", "<invalid>"])
MANGLED_PREFIXES = ("_Z", "_R")

# Suffixes of a whole function's copies: for coroutines, LTO, specialization and memory profiles.
COROUTINE_PARTS = frozenset(suffix[1:] for suffix in COROUTINE_SUFFIXES)
NUMBERED_COPIES = frozenset(["llvm", "part", "specialized", "memprof"])


class Derivation(NamedTuple):
    """How LLVM's passes made a function from the `original`, which a profile has to name."""

    original: str
    is_coroutine_part: bool = False
    # Blocks moved out by hot-cold splitting (`f.cold.1`) or by partial inlining (`f.1.if.end`).
    is_outlined: bool = False


def derivation(name: str, producer: str = "clang") -> Derivation:
    """`producer` is the unit's compiler. In Go or Zig, `main.destroy` is a name like any other."""
    if "." not in name or not (name.startswith(MANGLED_PREFIXES) or "clang" in producer):
        return Derivation(name)
    words = name.split(".")
    kept, is_coroutine_part, at = 1, False, 1
    while at < len(words):
        word, following = words[at], "".join(words[at + 1 : at + 2])
        if word in COROUTINE_PARTS or word == "noalloc":
            is_coroutine_part |= word in COROUTINE_PARTS
        elif word in NUMBERED_COPIES and following.isdigit():
            at += 1
        elif word == "cold" and following.isdigit():
            return Derivation(".".join(words[:kept]) or name, is_coroutine_part, True)
        elif not (word.isdigit() and following):
            at += following.isdigit()  # as in `__uniq.77` and `avx2.0`
            kept, is_coroutine_part = at + 1, False
        elif not (following.isdigit() or following in COROUTINE_PARTS | NUMBERED_COPIES):
            return Derivation(".".join(words[:kept]) or name, is_coroutine_part, True)
        at += 1
    return Derivation(".".join(words[:kept]) or name, is_coroutine_part)


def canonical_name(name: str, suffixes: tuple[str, ...] = OPTIMIZER_SUFFIXES) -> str:
    """Cuts each suffix in turn at its last occurrence, unless another dot follows it."""
    if "." in name:
        for suffix in suffixes:
            stem, _, rest = name.rpartition(suffix)
            if stem and "." not in rest:
                name = stem
    return name
