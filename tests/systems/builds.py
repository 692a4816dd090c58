"""A server with two libraries, built and recorded on demand."""

from pathlib import Path
from typing import NamedTuple

import profgen
from tests.samples import text_of
from tests.support import TOOLS, llvm, run, tool

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = ["-O2", "-g", "-fdebug-info-for-profiling", "-fno-omit-frame-pointer", "-Wl,--build-id"]


class Server(NamedTuple):
    folder: Path  # of the binaries alone
    binaries: list[Path]  # the program first
    text: Path
    data: Path


def build_server(root, *flags, record=(), library_flags=None):
    tool("qemu-x86_64")
    (folder := root / "bin").mkdir()
    libraries = [folder / "libdigest.so", folder / "libfold.so"]
    for library in libraries:
        own = flags if library_flags is None else library_flags
        source = PROGRAMS / f"{library.stem[3:]}.c"
        run(llvm("clang"), *FLAGS, *own, "-shared", "-fPIC", source, "-o", library)
    run(llvm("clang"), *FLAGS, *flags, PROGRAMS / "server.c", *libraries, "-o", folder / "server")
    text, data = root / "perf.txt", root / "perf.data"
    outputs = ["-o", text, "--perf-data", data]
    run(TOOLS / "lbr-record", "-q", "-c", "101", *record, *outputs, "--", folder / "server")
    return Server(folder, [folder / "server", *libraries], text, data)


def merged_by_llvm(folder, binaries, trace, *flags):
    """llvm-profgen's profile of each binary, added up by llvm-profdata."""
    parts = [folder / f"{number}.prof" for number in range(len(binaries))]
    for binary, part in zip(binaries, parts, strict=True):
        job = [f"--binary={binary}", f"--perfscript={trace}", f"--output={part}"]
        run(llvm("llvm-profgen"), *job, *flags)
    return run(llvm("llvm-profdata"), "merge", "--sample", "--text", *parts, "-o", "-")


def merged_runs(folder, binaries, trace, **options):
    parts = [folder / f"{number}.prof" for number in range(len(binaries))]
    for binary, part in zip(binaries, parts, strict=True):
        profgen.generate(binary, trace, **options).write(part)
    return text_of(profgen.merge(parts))
