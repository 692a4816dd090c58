"""Function names for people: demangled, shortened and safe to print."""

from __future__ import annotations

import math
import re
import string
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, pairwise
from os.path import commonprefix
from typing import NamedTuple

import pycxxfilt

from profgen.base.printable import printable

MAX_MANGLED_LENGTH = 8192  # the demangler recurses, on the C stack
# Back references multiply: a name of 300 characters can stand for terabytes. The product of their
# uses estimates that. Among 110,000 symbols of LLVM and of a JSON library, it reaches about 2**20.
MAX_EXPANSION = 2**26
MAX_FULL_LENGTH = 100_000
HINT_LENGTH = 24

_WORD_CHARACTERS = string.ascii_letters + string.digits + "_"
_BACK_REFERENCE = re.compile(r"S[0-9A-Z]{0,3}_|B[0-9A-Za-z]{0,3}_")
_UNIQUE_SUFFIX = re.compile(r"\.(?:__uniq|llvm)\.[0-9]+")
_CLONE_SUFFIX = re.compile(r" \((\.[\w.]+)\)$")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPE = re.compile(r"(?:\b_)?\$([A-Z]{1,2}|u[2-7][0-9a-f])\$|\.\.")
_RUST_SYMBOLS = dict(zip(("LT", "GT", "LP", "RP", "RF", "BP", "SP", "C"), "<>()&*@,", strict=True))

# Brackets, and the pieces with brackets in them that open and close nothing.
_TOKEN = re.compile(
    r"\boperator(?:\(\)|<=>|<<=?(?=[(<\[]|$)|<=?|>>?=?|->\*?)| (?:<<?|>>?)=? |->|[<>()]|\w+|."
)
_CLUTTER = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|(?<=std::)(?:__cxx11|__1|__ndk1)::")
_PARAMETERS = re.compile(r"\0(?: const| volatile| restrict| &&?)*")
_SPECIAL_PREFIX = re.compile(r"(?:[\w -]+ (?:for|to) )?")


class Name(NamedTuple):
    full: str
    short: str  # without template arguments, parameters and return type

    @property
    def brief(self) -> str:
        """The last two parts, such as a class and its method."""
        return self.short if "<" in self.short else "::".join(self.short.split("::")[-2:])


@lru_cache(maxsize=1 << 17)
def readable(function: str) -> Name:
    """A name that is not mangled stays as it is."""
    plain = _UNIQUE_SUFFIX.sub("", function) or function
    full = _demangled(plain)
    if full is None:
        return Name(printable(function), printable(plain))
    clone = _CLONE_SUFFIX.search(full)
    short = full[: clone.start()] if clone else full
    if _RUST_HASH.search(short):
        short = full = _RUST_ESCAPE.sub(_rust_symbol, _RUST_HASH.sub("", short))
    elif plain.startswith("_Z"):
        short = _shortened(short) or clipped(short, 200)
    return Name(printable(full), printable(short + (clone[1] if clone else "")))


def hints(functions: Iterable[str]) -> dict[str, str]:
    """For functions that share a short name, the piece of the full name that tells them apart."""
    found = {}
    for _, group in groupby(
        sorted(set(functions), key=_by_short_name), lambda f: readable(f).short
    ):
        namesakes = list(group)
        fulls = [readable(function).full for function in namesakes]
        shared = [0, *(len(commonprefix(pair)) for pair in pairwise(fulls)), 0]  # noqa: RUF071
        for function, full, lengths in zip(namesakes, fulls, pairwise(shared), strict=True):
            if len(namesakes) > 1:
                start = len(full[: max(lengths)].rstrip(_WORD_CHARACTERS).removesuffix("("))
                found[function] = clipped(full[start:], HINT_LENGTH)
    return found


def _by_short_name(function: str) -> tuple[str, ...]:
    return readable(function)[::-1]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _demangled(function: str) -> str | None:
    # Without the prefix, the demangler would take a function `f` for the type `float`.
    if not function.startswith(("_Z", "_R", "?")) or len(function) > MAX_MANGLED_LENGTH:
        return None
    if math.prod(Counter(_BACK_REFERENCE.findall(function)).values()) > MAX_EXPANSION:
        return None
    try:
        full = pycxxfilt.demangle(function)
    except ValueError:
        return None
    return full and clipped(full, MAX_FULL_LENGTH)


def _rust_symbol(escape: re.Match[str]) -> str:
    code = escape[1]
    if code is None:
        return "::"
    return chr(int(code[1:], 16)) if code[0] == "u" else _RUST_SYMBOLS.get(code, escape[0])


def _shortened(full: str) -> str:
    """Empty if the brackets do not balance."""
    outside = []
    parentheses = angles = 0
    for token in _TOKEN.findall(_CLUTTER.sub("", full)):
        if token in "()":
            parentheses += 1 if token == "(" else -1
            if not parentheses and not angles:
                outside.append("\0")
        elif parentheses:
            continue
        elif token in "<>":
            angles += 1 if token == "<" else -1
        elif not angles:
            outside.append(token)
    if parentheses or angles:
        return ""
    text = _PARAMETERS.sub("", "".join(outside))
    prefix = _SPECIAL_PREFIX.findall(text)[0]
    scope, operator, rest = text[len(prefix) :].partition("operator ")
    return f"{prefix}{scope.rpartition(' ')[2]}{operator}{rest}"
