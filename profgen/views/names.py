"""Function names for people: demangled, shortened, safe to print, and found by a query."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import pycxxfilt

from profgen.errors import ProfgenError
from writers.model import guid

Query = str | re.Pattern[str]

MAX_MANGLED_LENGTH = 8192  # the demangler recurses, on the C stack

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
        short = _shortened(short) or short
    return Name(printable(full), printable(short + (clone[1] if clone else "")))


def printable(text: str) -> str:
    """Escapes control characters and stray bytes, which terminals obey and XML refuses."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def matching(functions: Collection[str], query: Query) -> set[str]:
    """The functions with that name in any spelling; failing that, those that fit it as a pattern.

    A pattern is a compiled regular expression, a string with `*` or `?`, or a part of a name.
    """
    spellings = {function: (function, *readable(function)) for function in functions}
    if isinstance(query, re.Pattern):
        return {key for key, names in spellings.items() if any(map(query.search, names))}
    hashed, wildcards = str(guid(query)), query.replace("[", "[[]")
    for fits in (
        lambda names: query in names or names[0] == hashed,
        lambda names: names[-1].endswith(f"::{query}"),
        lambda names: any(fnmatchcase(name, wildcards) for name in (names[0], names[-1])),
        lambda names: query in names[-1],
        lambda names: any(query in name or fnmatchcase(name, wildcards) for name in names),
    ):
        if found := {key for key, names in spellings.items() if fits(names)}:
            return found
    return set()


def require_match(functions: Collection[str], query: Query) -> set[str]:
    found = matching(functions, query)
    if not found:
        text = query if isinstance(query, str) else query.pattern
        last_parts = {readable(function).short.rpartition("::")[2] for function in functions}
        close = difflib.get_close_matches(text.rpartition("::")[2], last_parts, n=1)
        remedy = f"there is {close[0]!r}" if close else "try a part of its name"
        raise ProfgenError(f"no function in the profile matches {text!r}; {remedy}")
    return found


def _demangled(function: str) -> str | None:
    if len(function) > MAX_MANGLED_LENGTH:
        return None
    try:
        return pycxxfilt.demangle(function)
    except ValueError:
        return None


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
