"""profgen's end of the helper, which runs a stopped thread's next instructions on a copy.

The structures and numbers are those of helper/helper.h. The helper runs the program's code, so
nothing that it says is trusted.
"""

from __future__ import annotations

import ctypes
import enum
import errno
import socket
import struct
import subprocess
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from profgen.recorder import procfs
from profgen.recorder.machines import Machine
from profgen.recorder.procfs import Mapping
from profgen.recorder.ptrace import Tracee

PROGRAM = Path(__file__).with_name("lookahead-helper")
HOME_SIZE = 64 << 20
MOST_REGIONS, MOST_CLOCKS, MOST_BRANCHES, MOST_FRAMES = 1 << 18, 4, 1 << 13, 1024 + 127
PATIENCE_SECONDS = 5.0  # while no thread is held
ALL_MEMORY = (0, 2**64 - 1)

_REGIONS, _FIRST_STINT, _NEXT_STINT, _COLLECT = range(4)
_READ, _WRITE, _EXECUTE, _SHARED = 1, 2, 4, 8
_REQUEST, _STINT, _BURST = struct.Struct("11Q"), struct.Struct("5Q"), struct.Struct("7Q")
_FAILURES = {1: "it cannot map its memory", 2: "it cannot enter its seccomp sandbox"}
_MEMORY_FILES = (b"/dev/zero", b"/dev/shm/", b"/dev/hugepages/")


class Ending(enum.IntEnum):
    """Why a burst ended."""

    WINDOW = 0  # or as many branches as a sample may have
    SYSTEM_CALL = 1
    WAIT = 2  # for another thread
    UNSUPPORTED = 3
    FAULT = 4
    LIMIT = 5  # of time
    STALE = 6  # the program's code or constants had changed, so there are no branches


class Burst(NamedTuple):
    ending: Ending
    instructions: int
    branches: array[int]
    """Source and target in turn, oldest first."""
    callers: array[int]
    """Return addresses at the end, innermost first."""
    cold_pages: int = 0
    """Pages that it touched, and that the processor is unlikely to have had in any cache."""
    warm_pages: int = 0
    """The other pages that it touched, but for those that most bursts touch."""
    first_runs: int = 0
    """How often a block ran for the first time since the start, or since a system call."""


class NextCall(NamedTuple):
    """The system call at which a stint has ended."""

    instructions: int
    """In the burst so far."""
    return_address: int
    stack_pointer: int
    number: int


class Limits(NamedTuple):
    window: int
    """Instructions in a whole burst. The others are in seconds."""
    stint: float
    """Of the helper's CPU time, while the thread is held."""
    warm_up: float
    """Of its CPU time afterwards, to translate the code that comes next."""
    patience: float
    """Until the burst is given up."""


class HelperFailure(Exception):
    """The helper is of no more use. The message says why."""


class Helper:
    """Serves one address space, until `close`."""

    def __init__(self, machine: Machine, memory: procfs.Memory, mappings: list[Mapping]) -> None:
        self._machine = machine
        self._home = _choose_home(mappings)
        self._clocks = _clocks(mappings)
        room = _REQUEST.size + sum(size for _, size in machine.REGISTER_SETS)
        self._request = ctypes.create_string_buffer(room)
        self._channel, theirs = socket.socketpair()
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [PROGRAM],
                    stdin=theirs.fileno(),
                    stdout=memory.fileno(),
                    stderr=subprocess.DEVNULL,
                    env={},
                    start_new_session=True,
                )
            except OSError as error:
                self._channel.close()
                raise HelperFailure(f"{PROGRAM}: {error.strerror}") from error
        clocks = [*self._clocks, *[(0, 0, 0)] * MOST_CLOCKS][:MOST_CLOCKS]
        with self._exchange(PATIENCE_SECONDS):
            self._channel.sendall(array("Q", [self._home, *chain(*clocks)]))
            self._receive(1)

    def suits(self, mappings: list[Mapping]) -> bool:
        """False once the program has memory where the helper lies, or has moved its clock."""
        if _clocks(mappings) != self._clocks:
            return False
        start, end = self._home, self._home + HOME_SIZE
        return not any(m.start < end and start < m.end and _access(m) for m in mappings)

    def describe(self, mappings: list[Mapping]) -> None:
        """Says what the copy may read, write and run."""
        regions = [(m.start, m.end, access) for m in mappings if (access := _access(m))]
        del regions[MOST_REGIONS:]
        header = _REQUEST.pack(_REGIONS, len(regions), *[0] * 9)
        with self._exchange(PATIENCE_SECONDS):
            self._channel.sendall(header + array("Q", chain(*regions)).tobytes())

    def look_ahead(
        self,
        tracee: Tracee,
        limits: Limits,
        call_stack: bool,
        changed: tuple[int, int] | None = None,
    ) -> NextCall | None:
        """Runs one stint, and returns when the thread may run on. `collect` ends the burst.

        To go on with the burst after a call, give the bounds of the memory that may have `changed`.
        """
        address, sizes = ctypes.addressof(self._request) + _REQUEST.size, [0] * 4
        for index, (kinds, room) in enumerate(self._machine.REGISTER_SETS):
            sizes[index] = _read_first_set(tracee, kinds, address, room)
            address += room
        kind = _NEXT_STINT if changed else _FIRST_STINT
        times = int(limits.stint * 1e9), int(limits.warm_up * 1e9)
        details = *times, call_stack, *(changed or ALL_MEMORY), *sizes
        _REQUEST.pack_into(self._request, 0, kind, limits.window, *details)
        with self._exchange(limits.patience):
            self._channel.sendall(self._request)
            ending, *call = _STINT.unpack(self._receive(_STINT.size))
        return NextCall(*call) if ending == Ending.SYSTEM_CALL else None

    def collect(self) -> Burst:
        with self._exchange(PATIENCE_SECONDS):
            self._channel.sendall(_REQUEST.pack(_COLLECT, *[0] * 10))
            reply = _BURST.unpack(self._receive(_BURST.size))
            ending, instructions, branches, callers, *costs = reply
            if ending > Ending.STALE or branches > MOST_BRANCHES or callers > MOST_FRAMES:
                raise HelperFailure("its reply made no sense")
            words = array("Q", self._receive(16 * branches + 8 * callers))
        split = 2 * branches
        return Burst(Ending(ending), instructions, words[:split], words[split:], *costs)

    def cpu_seconds(self) -> float:
        with suppress(OSError):
            return procfs.cpu_seconds(self.process.pid)
        return 0

    def close(self) -> None:
        self._channel.close()
        self.process.kill()
        self.process.wait()

    @contextmanager
    def _exchange(self, patience: float) -> Iterator[None]:
        self._deadline = time.monotonic() + patience
        try:
            self._channel.settimeout(patience)
            yield
        except (OSError, HelperFailure) as error:
            self.close()
            if isinstance(error, HelperFailure):
                raise
            is_late = isinstance(error, TimeoutError)
            reason = _FAILURES.get(self.process.returncode, "it crashed")
            raise HelperFailure("it took too long" if is_late else reason) from error

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if data and time.monotonic() > self._deadline:
                raise TimeoutError
            if not (part := self._channel.recv(size - len(data))):
                raise ConnectionError
            data += part
        return data


def _read_first_set(tracee: Tracee, kinds: Sequence[int], address: int, room: int) -> int:
    for kind in kinds:
        try:
            return tracee.read_register_set(kind, address, room)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENODEV):  # the processor has no such set
                raise
    return 0


def _access(mapping: Mapping) -> int:
    """Reading a device's memory can change the device, so the copy gets none."""
    path, (read, write, execute, sharing) = mapping.path, mapping.permissions
    is_device = path.startswith((b"/dev/", b"/sys/")) and not path.startswith(_MEMORY_FILES)
    if read != ord("r") or is_device or path.startswith((b"anon_inode:", b"[vvar")):
        return 0
    return (
        _READ
        | _WRITE * (write == ord("w"))
        | _EXECUTE * (execute == ord("x"))
        | _SHARED * (sharing == ord("s"))
    )


@cache
def _own_mappings() -> dict[bytes, Mapping]:
    return {m.path: m for m in procfs.mappings(Path("/proc/self/maps").read_bytes())}


def _clocks(mappings: list[Mapping]) -> list[tuple[int, int, int]]:
    """Each of the kernel's clock mappings: its distance from the vDSO, size, and address."""
    own = _own_mappings()
    return [
        ((own[m.path].start - own[b"[vdso]"].start) % 2**64, m.end - m.start, m.start)
        for m in mappings
        if m.path.startswith(b"[vvar") and m.path in own
    ]


def _choose_home(mappings: list[Mapping]) -> int:
    """The middle of the widest gap that the program cannot use."""
    top = _own_mappings()[b"[stack]"].end
    used = [(0, 0), *((m.start, m.end) for m in mappings if _access(m) and m.end < top), (top, top)]
    start, end = max(((a[1], b[0]) for a, b in pairwise(used)), key=lambda gap: gap[1] - gap[0])
    return (start + end) // 2 & -HOME_SIZE
