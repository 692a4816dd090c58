"""One line of progress, shown only on a terminal, and only once the work turns out to be long.

    with Stage("counting"):
        ...

Stages may nest, and the innermost is shown. Off a terminal, a stage starts no thread and imports
nothing. Nothing should be written to standard output inside one, since the line would garble it.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

DELAY_SECONDS = 1.0
REFRESH_SECONDS = 0.2

log = logging.getLogger("profgen")


class Stage:
    """A named part of the work. Use it in a `with` block."""

    def __init__(self, name: str, size: int | None = None) -> None:
        self.name = name
        self.size = size  # with a size, the bar fills; without, it pulses
        self.size_done = 0
        self._is_shown = False

    def __enter__(self) -> Self:
        if _stopwatch:
            _stopwatch[0].enter(self.name)
        self._is_shown = _is_watched()
        if self._is_shown:
            _line.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            _line.pop()
        if _stopwatch:
            _stopwatch[0].leave()

    def details(self) -> str:
        return ""


class Progress(Stage):
    """The stage that reads inputs. It counts files and bytes."""

    def __init__(self, files: int, size: int | None) -> None:
        super().__init__("reading", size)
        self._files, self._files_done = files, 0

    def advance(self, size: int = 0, files: int = 0) -> None:
        self.size_done += size
        self._files_done += files

    def details(self) -> str:
        total = "" if self.size is None else f"/{self.size / 1e6:,.0f}"
        return f"{self._files_done}/{self._files} files, {self.size_done / 1e6:,.0f}{total} MB"


class _Stopwatch:
    """Wall time by the innermost stage of the thread that made it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._names, self._since = ["other"], time.monotonic()
        self._thread = threading.current_thread()

    def enter(self, name: str) -> None:
        if self.lap():
            self._names.append(name)

    def leave(self) -> None:
        if self.lap():
            self._names.pop()

    def lap(self) -> bool:
        if threading.current_thread() is not self._thread:
            return False
        name, start, self._since = self._names[-1], self._since, time.monotonic()
        self.seconds[name] = self.seconds.get(name, 0) + self._since - start
        return True


_stopwatch: list[_Stopwatch] = []


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Gives the seconds of each stage, which are complete once the block has ended."""
    _stopwatch.append(watch := _Stopwatch())
    try:
        yield watch.seconds
    finally:
        _stopwatch.pop().lap()


def _is_watched() -> bool:
    return (
        log.isEnabledFor(logging.INFO)
        and threading.current_thread() is threading.main_thread()
        and os.getpid() == _line.process
        and sys.stderr is not None
        and not sys.stderr.closed
        and sys.stderr.isatty()
    )


class _Line:
    """A thread draws the line while any stage is open, so it moves during long calls too."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.lock = threading.Lock()  # held while drawing, and across a fork
        self._stages: list[Stage] = []
        self._started = self._ended = -float("inf")

    def push(self, stage: Stage) -> None:
        self._stages.append(stage)
        if len(self._stages) == 1:
            if time.monotonic() - self._ended > DELAY_SECONDS:  # else the same run goes on
                self._started = time.monotonic()
            self._is_over = threading.Event()
            self._thread = threading.Thread(target=self._draw, daemon=True)
            self._thread.start()

    def pop(self) -> None:
        if len(self._stages) == 1:
            self._is_over.set()
            self._thread.join()
            self._ended = time.monotonic()
        with self.lock:
            self._stages.pop()

    def _draw(self) -> None:
        if self._is_over.wait(self._started + DELAY_SECONDS - time.monotonic()):
            return
        with self.lock:
            from rich.console import Console
            from rich.live import Live
            from rich.progress_bar import ProgressBar
            from rich.table import Table

        def row(stage: Stage) -> Table:
            table = Table.grid(padding=(0, 1))
            bar = ProgressBar(stage.size, stage.size_done, width=20)
            seconds = time.monotonic() - self._started
            table.add_row(stage.name, bar, stage.details(), f"{seconds:.0f} s")
            return table

        console = Console(stderr=True)
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        with suppress(OSError):  # the terminal has gone
            with self.lock:
                live.start()
                console.show_cursor(True)  # or a signal that ends the process leaves it hidden
            is_over = False
            while not is_over:
                with self.lock:
                    live.update(row(self._stages[-1]), refresh=True)
                is_over = self._is_over.wait(REFRESH_SECONDS)
            live.stop()


_line = _Line()
os.register_at_fork(
    before=_line.lock.acquire, after_in_parent=_line.lock.release, after_in_child=_line.lock.release
)
