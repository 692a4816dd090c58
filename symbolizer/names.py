"""The suffixes that compilers add to a function's name, and the hash that stands for a name."""

from hashlib import md5

OPTIMIZER_SUFFIXES = (".llvm.", ".part.")
# What a symbol loses when it names a function of a binary with pseudo probes.
SYMBOL_SUFFIXES = (
    *(".cleanup", ".destroy", ".resume", ".cold", ".warm"),
    *(".llvm.", ".part.", ".isra.", ".constprop.", ".lto_priv."),
)
# LLVM's own placeholder counts as no name.
NO_NAMES = frozenset([None, "", "<invalid>"])


def canonical_name(name: str, suffixes: tuple[str, ...] = OPTIMIZER_SUFFIXES) -> str:
    """Cuts each suffix in turn at its last occurrence, unless another dot follows it."""
    if "." in name:
        for suffix in suffixes:
            stem, _, rest = name.rpartition(suffix)
            if stem and "." not in rest:
                name = stem
    return name


def nameless(names: list[str | None]) -> list[int]:
    """The positions that hold no name."""
    if NO_NAMES.isdisjoint(names):
        return []
    return [at for at, name in enumerate(names) if name in NO_NAMES]


def guid(name: str) -> int:
    digest = md5(name.encode("utf-8", "surrogateescape"), usedforsecurity=False).digest()
    return int.from_bytes(digest[:8], "little")
