"""Feeds seeded mutations to one target, in a process of its own so that a crash can be seen.

A target is a module of this folder with `seeds() -> list[bytes]` and `run(data: bytes) -> None`.
`run` swallows the error that bad input should raise, and nothing else.
"""

import faulthandler
import importlib
import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

HANG_SECONDS = 20
MEMORY_LIMIT_MB = 512
EDGE_VALUES = [0, 1, 0x7F, 0x80, 0xFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**60, 2**63, 2**64 - 1]


def targets():
    names = (path.stem for path in Path(__file__).parent.glob("*.py"))
    return sorted(name for name in names if not name.startswith(("_", "test_")))


def mutate(rng, seeds):
    """A seed with a few edits. Most keep the length, so that offsets in it stay valid."""
    data = bytearray(rng.choice(seeds))
    for _ in range(1 << rng.randrange(4)):
        at = rng.randrange(len(data) + 1)
        size = 1 << rng.randrange(4)
        other = rng.choice(seeds)
        start = rng.randrange(len(other) + 1)
        piece = other[start : start + rng.randrange(1, 65)]
        match rng.randrange(16):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + len(piece)]
            case 2:
                data[at:at] = piece * rng.choice([1, 1, 2, 300])
            case 3 | 4:
                data[at : at + len(piece)] = piece
            case 5 | 6 | 7 | 8:
                at -= at % rng.choice([1, size])
                data[at : at + size] = rng.choice(EDGE_VALUES).to_bytes(8, "little")[:size]
            case 9 | 10 | 11 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case 12 | 13 if at < len(data):
                data[at] = (data[at] + rng.randrange(-4, 5)) % 256
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def fuzz(target, last_input, *, seconds, runs=sys.maxsize, seed=0, root=None, environment=None):
    """The finished process. If it failed, the file `last_input` holds the input at fault."""
    arguments = map(str, (target, last_input, seconds, runs, seed))
    return subprocess.run(
        [sys.executable, "-m", "tests.fuzz._engine", *arguments],
        cwd=root or Path(__file__).parents[2],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **(environment or {})},
        capture_output=True,
        text=True,
        errors="replace",
    )


def _limit_memory():
    """A large allocation then raises MemoryError. AddressSanitizer has a limit of its own."""
    if "ASAN_OPTIONS" not in os.environ:
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = pages * resource.getpagesize() + (MEMORY_LIMIT_MB << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _run(name, last_input, seconds, runs, seed):
    if "ASAN_OPTIONS" in os.environ:
        os.RTLD_DEEPBIND = 0  # capstone loads its library with this flag, which the sanitizer lacks
    target = importlib.import_module(name if "." in name else f"tests.fuzz.{name}")
    seeds, rng = target.seeds(), random.Random(seed)
    _limit_memory()
    if "ASAN_OPTIONS" not in os.environ:  # the sanitizer has a better report of a crash
        faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)  # a hang shows its stack, then ends the run
    deadline, done = time.monotonic() + seconds, 0
    with open(last_input, "wb", buffering=0) as record:
        while done < runs and time.monotonic() < deadline:
            data = seeds[done] if done < len(seeds) else mutate(rng, seeds)
            record.seek(0)
            record.write(data)
            record.truncate()
            signal.alarm(HANG_SECONDS)
            target.run(data)
            done += 1
    signal.alarm(0)
    print(done)


if __name__ == "__main__":
    _run(sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
