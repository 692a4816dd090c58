"""A progress bar that appears only on a terminal, and only once the work turns out to be long."""

from __future__ import annotations

import logging
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

DELAY_SECONDS = 0.5

log = logging.getLogger("profgen")


class Progress:
    """Counts files and bytes. Use it in a `with` block."""

    def __init__(self, files: int, size: int | None) -> None:
        self._files, self._size = files, size
        self._files_done = self._size_done = 0
        self._wanted = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._due = time.monotonic() + DELAY_SECONDS
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, size: int = 0, files: int = 0) -> None:
        self._size_done += size
        self._files_done += files
        if self._wanted and time.monotonic() >= self._due:
            self._bar = self._bar or self._start()
            text = f"{self._files_done}/{self._files} files"
            self._bar.update(self._bar.task_ids[0], completed=self._size_done, description=text)

    def _start(self) -> rich.progress.Progress:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self._size)
        bar.start()
        return bar
