"""Thunks: code that hardening or a linker puts between a branch and the place that it means."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from profgen.base.arrays import Addresses, Bytes, Indices, as_addresses, rows
from profgen.base.intervals import interval_at
from profgen.base.suffixes import CFI_SUFFIX
from symbolizer.code.kinds import Kind
from symbolizer.image import Machine
from symbolizer.symbols import Symbols

# The names of thunks, by the instruction that a jump to one stands for.
NAMES = {
    Kind.RETURN: r"\w+_return_thunk|srso_(alias_)?safe_ret",
    Kind.INDIRECT_JUMP: (
        r"__x86_indirect_(\w+_)?thunk(_\w+)?|__call_indirect_x\d+"
        r"|__llvm_((external_)?retpoline|lvi_thunk|slsblr_thunk)_\w+"
    ),
    Kind.JUMP: r"__AArch64\w+Thunk_.*|__.+_veneer|.+\.cfi_jt",
}
# Each such name has one of these, which is quicker to search for.
NAME_PARTS = {
    "x86_64": ("_thunk", "_retpoline_", "_safe_ret", CFI_SUFFIX),
    "aarch64": ("hunk_", "_veneer", "__call_indirect_", CFI_SUFFIX),
}
LARGEST_JUMP_TABLE_ENTRY = 16
LONGEST_VENEER = 20
LONGEST_CHAIN = 3  # a veneer may lead to a landing pad, and that to a jump table

# A retpoline that GCC has inlined: a call past a trap, then `mov %reg,(%rsp)` or
# `lea 8(%rsp),%rsp`, and `ret`. If it stands for a call, a call to its start follows.
RETPOLINE_START = b"\xe8\x07\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9"
INLINED_RETPOLINE = re.compile(
    RETPOLINE_START + rb"(?:[\x48\x4c]\x89.\x24|(\x48\x8d\x64\x24\x08))"
    rb"(\xc3)\xcc?(\xe8[\xe9\xea]\xff\xff\xff)?",
    re.DOTALL,
)
ENDBR64 = b"\xf3\x0f\x1e\xfa"
X86_JUMP = b"\xe9"
BTI_C, LDR_X16_AHEAD = 0xD503245F, 0x58000050


class Thunks(NamedTuple):
    """Those that have a symbol, ascending."""

    starts: Addresses
    ends: Addresses
    kinds: NDArray[np.uint8]  # what a jump to it amounts to
    destinations: Addresses  # 0 if that is known only at run time

    @classmethod
    def of(cls, found: dict[int, tuple[int, Kind, int]]) -> "Thunks":
        """From the other columns, by start."""
        table = as_addresses([(start, *found[start]) for start in sorted(found)]).reshape(-1, 4)
        starts, ends, kinds, destinations = table.T.copy()
        return cls(starts, ends, kinds.astype(np.uint8), destinations)

    def at(self, addresses: Addresses) -> Indices:
        """The thunk that holds each address, or -1."""
        return interval_at(self.starts, self.ends, addresses)

    def followed(self, addresses: Addresses) -> Addresses:
        """Each address, or where it leads if it is in a thunk with a known destination."""
        for _ in range(LONGEST_CHAIN if len(self.starts) else 0):
            destinations = np.append(self.destinations, np.uint64(0))[self.at(addresses)]
            addresses = np.where(destinations > 0, destinations, addresses)
        return addresses


def find_thunks(machine: Machine, symbols: Symbols, read: Callable[[int, int], bytes]) -> Thunks:
    """`read` gives up to so many bytes of the code at an address."""
    chosen = symbols.code_named_with(NAME_PARTS[machine])
    named = dict(zip(chosen.tolist(), symbols.names(chosen), strict=True))
    destination = _x86_destination if machine == "x86_64" else _aarch64_destination
    found = {}
    for index, name in named.items():
        for kind in (kind for kind, pattern in NAMES.items() if re.fullmatch(pattern, name)):
            start = int(symbols.addresses[index])
            goal = destination(read(start, LONGEST_VENEER), start) if kind == Kind.JUMP else 0
            found[start] = symbols.end_of(index), kind, goal
    # In a canonical jump table of CFI, the entry has the function's name, and the code is `f.cfi`.
    bodies = {
        name.removesuffix(CFI_SUFFIX): int(symbols.addresses[index])
        for index, name in named.items()
        if name.endswith(CFI_SUFFIX)
    }
    if bodies:
        small = symbols.sized_functions()
        small = small[symbols.sizes[small] <= LARGEST_JUMP_TABLE_ENTRY]
        places = rows([symbols.addresses[small], symbols.sizes[small]])
        for name, (start, size) in zip(symbols.names(small), places, strict=True):
            if name in bodies and destination(read(start, size), start) == bodies[name] != start:
                found[start] = start + size, Kind.JUMP, bodies[name]
    return Thunks.of(found)


def inlined_retpolines(code: Bytes) -> Iterator[tuple[int, Kind]]:
    """The offset of each of their branches, and what it amounts to. A CALL is an indirect one."""
    for found in INLINED_RETPOLINE.finditer(code):
        yield found.start(2), Kind.IN_THUNK
        if found[3]:
            yield from ((found.start(), Kind.IN_THUNK), (found.start(3), Kind.CALL))
        else:
            yield found.start(), Kind.RETURN if found[1] else Kind.INDIRECT_JUMP


def _x86_destination(code: bytes, address: int) -> int:
    if code.startswith(ENDBR64):
        code, address = code[4:], address + 4
    if not code.startswith(X86_JUMP):
        return 0
    return (address + 5 + int.from_bytes(code[1:5], "little", signed=True)) % 2**64


def _aarch64_destination(code: bytes, address: int) -> int:
    """Of `b`, or of `br x16` after `adrp` and `add`, or after loading the address behind it."""
    words = np.frombuffer(code.ljust(LONGEST_VENEER, b"\0"), "<u4").tolist()
    if words[0] == BTI_C:
        words, address = words[1:], address + 4
    first, second = words[:2]
    if first >> 26 == 0b000101:
        return (address + 4 * _signed(first, 26)) % 2**64
    if first & 0x9F00001F == 0x90000010 and second & 0xFFC003FF == 0x91000210:
        pages = _signed(first >> 5, 19) << 2 | first >> 29 & 3
        return int(((address >> 12) + pages << 12 | second >> 10 & 0xFFF) % 2**64)
    return int(words[3] << 32 | words[2]) if first == LDR_X16_AHEAD else 0


def _signed(field: int, bits: int) -> int:
    return (field + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
