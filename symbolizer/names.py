"""The suffixes that compilers add to a function's name."""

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
