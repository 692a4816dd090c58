"""Takes one recording through its stages chunk by chunk, on several threads if it is large.

A thread reads a chunk, *prepares* it, waits for its turn to do what must be done *in order*, and
then *finishes* it. Only the middle stage sees what earlier chunks have left, so the result is the
same for any number of threads. The kernels of all three release the GIL.
"""

from __future__ import annotations

import errno
import io
import mmap
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import BinaryIO, NamedTuple, cast

from profgen.base.files import is_plain_file

CHUNK_SIZE = 1 << 18  # stays in the processor's cache between reading and parsing
SHARED_CHUNK_SIZE = 1 << 20  # between threads, each chunk costs several waits for the GIL
MIN_SHARED_SIZE = 1 << 24  # one thread reads this much before others are started
MIN_SHARED_FILE = 8  # times that size; else threads spend what they save on meeting the same code
MAX_THREADS = 8  # more would only wait for their turns


class Stages:
    """What one thread does with each of its chunks."""

    def prepare(self, chunk: memoryview) -> None:
        """Optional work, which a thread that is alone leaves out."""

    def in_order(self, chunk: memoryview) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """The chunk is no longer needed."""


class Pace(NamedTuple):
    """How many threads may read, and whom to tell the bytes that they have done."""

    threads: int = 1
    advance: Callable[[int], None] = lambda _: None
    has_costly_chunks: bool = False  # the sink pays much for each, so that large ones are better


def read_chunks(
    stream: BinaryIO, own: Stages, new_stages: Callable[[], Stages], pace: Pace, size: int = 2**63
) -> None:
    """Reads to the end, or `size` bytes of a plain file. Other threads make their own stages."""
    chunk_size = SHARED_CHUNK_SIZE if pace.has_costly_chunks else CHUNK_SIZE
    is_plain = is_plain_file(stream)
    start = stream.tell() if is_plain else 0
    end = min(start + size, os.fstat(stream.fileno()).st_size) if is_plain else size
    is_alone = pace.threads == 1 or end - start < MIN_SHARED_FILE * MIN_SHARED_SIZE
    buffer, done = _buffer(chunk_size, start), 0
    while is_alone or done < MIN_SHARED_SIZE:
        length = cast(io.BufferedIOBase, stream).readinto(buffer[: size - done])
        if not length:
            return
        own.in_order(buffer[:length])
        own.finish()
        pace.advance(length)
        done += length
    team = _Team(new_stages, pace)
    if is_plain:
        team.share_file(stream.fileno(), start + done, end, own)
    else:
        team.share_stream(stream, own)


def _buffer(size: int, position: int) -> memoryview:
    """Memory that starts at the same place in a page as that position of a file.

    AMD's Zen copies several times more slowly to a place just behind it, as `malloc` would give.
    """
    start = position % mmap.PAGESIZE
    return memoryview(mmap.mmap(-1, start + size, mmap.MAP_PRIVATE))[start:]


class _Team:
    """The threads that share one input. The first failure stops them all."""

    def __init__(self, new_stages: Callable[[], Stages], pace: Pace) -> None:
        self._new_stages, self._advance = new_stages, pace.advance
        self._size = min(pace.threads, MAX_THREADS)
        self._changed = threading.Condition()
        self._turn = 0  # the number of the chunk whose turn it is
        self._failure: BaseException | None = None
        self._helpers: list[threading.Thread] = []

    def share_file(self, descriptor: int, start: int, end: int, own: Stages) -> None:
        """Each thread reads its own chunks."""
        numbers = count()

        def chunks() -> Iterator[tuple[int, memoryview]]:
            buffer = _buffer(SHARED_CHUNK_SIZE, start)
            while (place := start + (number := next(numbers)) * len(buffer)) < end:
                chunk = buffer[: end - place]
                if os.preadv(descriptor, [chunk], place) < len(chunk):
                    raise OSError(errno.EIO, "the file has shrunk")
                yield number, chunk

        try:
            self._start(self._size - 1, lambda: self._work(self._new_stages, chunks()))
            self._work(lambda: own, chunks())
        finally:
            self._join()

    def share_stream(self, stream: BinaryIO, own: Stages) -> None:
        """Only this thread reads, since a signal must be able to end a read that blocks."""
        from queue import Queue

        waiting: Queue[tuple[int, memoryview] | None] = Queue(self._size)
        blocks = iter(lambda: stream.read(SHARED_CHUNK_SIZE), b"")
        chunks = enumerate(memoryview(data) for data in blocks)

        def work() -> None:
            taken = iter(waiting.get, None)
            self._work(self._new_stages, taken)
            for _ in taken:  # after a failure, so that the reader is not left waiting
                pass

        try:
            self._start(self._size, work)
            if not self._helpers:
                self._work(lambda: own, chunks)
            while not self._failure and (chunk := next(chunks, None)):
                waiting.put(chunk)
        finally:
            for _ in self._helpers:
                waiting.put(None)
            self._join()

    def _start(self, helpers: int, work: Callable[[], None]) -> None:
        for _ in range(helpers):
            thread = threading.Thread(target=work, daemon=True)
            try:
                thread.start()
            except RuntimeError:  # a limit on tasks, or no memory for the stack
                return
            self._helpers.append(thread)

    def _work(
        self, stages_of: Callable[[], Stages], chunks: Iterable[tuple[int, memoryview]]
    ) -> None:
        try:
            stages = stages_of()
            for number, chunk in chunks:
                stages.prepare(chunk)
                if not self._await_turn(number):
                    return
                stages.in_order(chunk)
                self._advance(len(chunk))
                with self._changed:
                    self._turn += 1
                    self._changed.notify_all()
                stages.finish()
        except BaseException as error:
            with self._changed:
                self._failure = self._failure or error
                self._changed.notify_all()

    def _await_turn(self, number: int) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or self._turn == number)
        return not self._failure

    def _join(self) -> None:
        for thread in self._helpers:
            thread.join()
        if self._failure:
            raise self._failure
