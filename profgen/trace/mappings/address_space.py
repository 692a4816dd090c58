"""Where the binary lay, for each task and at each point of a recording.

Time is measured in epochs: the number of events applied. The relocator asks for a task's *view*,
then for the biases that the view allows on a page, and caches both answers.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from profgen.trace.mappings.events import Event, Fork, Mapping, Region, Rename, is_new_process
from profgen.trace.mappings.matching import BinaryMatcher, plain_path
from profgen.trace.mappings.range_map import RangeMap
from symbolizer.elf.layout import PAGE_SIZE

EXCLUDED_VIEW = -1  # by --pid
EMPTY_VIEW = 0

Biases = tuple[int, ...]


@dataclass(eq=False)
class _Process:
    life: int = 0  # the epoch of its fork or latest exec
    has_code: bool = False
    biases: Biases = ()  # the latest first
    # From each epoch on, its biases; None if it may have inherited some in an unrecorded fork.
    epochs: list[int] = field(default_factory=lambda: [0])
    states: list[Biases | None] = field(default_factory=lambda: [None])


class AddressSpace:
    def __init__(self, matcher: BinaryMatcher, code_start: int, code_end: int) -> None:
        self.matcher = matcher
        self.regions: set[Region] = set()  # all code that was ever mapped
        self.binary_paths: set[str] = set()
        self.mappings: list[Region] = []  # only for --show-mmap-events
        self._options = matcher.options
        self._code = (code_start, code_end)
        self._epoch = self._version = 0  # the version changes with the answers of shared views
        self._follows_tasks = False  # whether the recording shows forks and execs
        self._process_of: dict[int, int] = {}
        self._processes: defaultdict[int, _Process] = defaultdict(_Process)
        self._holders: defaultdict[int, set[int]] = defaultdict(set)  # the processes with a bias
        self._mapped_at: dict[int, int] = {}  # the latest epoch of each bias
        self._windows = RangeMap[int]()  # the binary's code under each bias
        self._other_files = RangeMap[tuple[int, int]]()  # by process and its life
        self._view_numbers: dict[object, int] = {}
        self._views: list[Biases | int | None] = [()]

    def apply(self, event: Event) -> None:
        self._epoch += 1
        self._process_of[event.thread] = self._process_of[event.process] = event.process
        self._follows_tasks |= not isinstance(event, Mapping)
        process = self._processes[event.process]
        match event:
            case Mapping(region=region):
                if self._options.show_mmap_events:
                    self.mappings.append(region)
                if "x" in region.protection:
                    self._map(event.process, region)
            case Fork(parent=parent) if is_new_process(event):
                origin = _Process() if parent is None else self._processes[parent]
                process.life, process.has_code = self._epoch, origin.has_code
                self._place(event.process, origin.biases)
            case Rename(is_exec=True):
                process.life, process.has_code = self._epoch, False
                self._place(event.process, ())

    def holds_binary(self, path: str) -> bool:
        return plain_path(path) in self.binary_paths or self.matcher.is_binary(path)

    def view(self, task: int | None, is_process: bool, epoch: int) -> tuple[int, int, int]:
        """The number of the task's view, and the half-open range of epochs in which it holds."""
        chosen = self._options.pid
        pid = task if is_process or task in (None, chosen) else self._process_of.get(task or 0)
        if chosen is not None and pid not in (None, chosen):
            return EXCLUDED_VIEW, 0, self._epoch + 1
        process = _Process() if pid is None or self._options.kernel else self._processes[pid]
        index = bisect_right(process.epochs, epoch)
        since, until = (*process.epochs[index - 1 : index + 1], self._epoch + 1)[:2]
        state = process.states[index - 1]
        if state == ():
            return EMPTY_VIEW, since, until
        # Without mappings of its own, a task may be the thread or child of any process.
        key = state or ("shared", pid, self._version)
        if key not in self._view_numbers:
            self._view_numbers[key] = len(self._views)
            self._views.append(state or pid)
        return self._view_numbers[key], since, until

    def biases(self, view: int, page: int) -> list[tuple[int, bool]]:
        """Each bias that puts the binary on the page, and whether other code may be there too."""
        pid = self._views[view]
        if isinstance(pid, tuple):
            return [(bias, False) for bias in pid if self._overlaps(bias, page, page + PAGE_SIZE)]
        if not self._mapped_at:  # as llvm-profgen does, assume the address that it was linked for
            possible = self._overlaps(0, page, page + PAGE_SIZE) and not self._options.kernel
            return [(0, False)] if possible and not self._rivals(0) else []
        chosen = self._options.pid if pid is None and not self._options.kernel else None
        found = []
        for bias in self._windows.overlapping(page, page + PAGE_SIZE):
            holders = self._holders[bias]
            if holders and (chosen is None or chosen in holders):
                rivals = self._rivals(bias)
                if pid not in rivals:
                    found.append((bias, bool(rivals or (chosen is not None and len(holders) > 1))))
        return sorted(found, key=lambda candidate: -self._mapped_at[candidate[0]])

    def _map(self, pid: int, region: Region) -> None:
        process, bias = self._processes[pid], self.matcher.bias(region)
        self.regions.add(region)
        process.has_code = True
        start, end = region.start, region.start + region.size
        # Data may share a file page with code, and be executable as well.
        if region.is_anonymous or ("w" in region.protection and process.biases):
            self._place(pid, process.biases)
        elif bias is not None:
            self.binary_paths.add(plain_path(region.path))
            self._mapped_at[bias] = self._epoch
            self._windows.add(*self._window(bias), bias)
            others = (b for b in process.biases if not self._overlaps(b, *self._window(bias)))
            self._place(pid, (bias, *others))
        elif not self.matcher.is_binary(region.path, region.build_id):
            self._other_files.add(start, end, (pid, process.life))
            # perf records no munmap: a file is known to be gone only when another takes its place.
            self._place(pid, tuple(b for b in process.biases if not self._overlaps(b, start, end)))

    def _place(self, pid: int, biases: Biases) -> None:
        process = self._processes[pid]
        self._version += 1
        for bias in process.biases:
            self._holders[bias].discard(pid)
        for bias in biases:
            self._holders[bias].add(pid)
        process.biases = biases
        state = biases or (() if process.has_code and self._follows_tasks else None)
        if state != process.states[-1]:
            process.epochs.append(self._epoch)
            process.states.append(state)

    def _rivals(self, bias: int) -> set[int]:
        """The processes that have other code where the binary lies under `bias`."""
        window = self._window(bias)
        others = self._other_files.overlapping(*window)
        rivals = {pid for pid, life in others if self._processes[pid].life == life}
        rivals -= self._holders[bias]
        return rivals.union(
            *(self._holders[b] for b in self._windows.overlapping(*window) if b != bias)
        )

    def _window(self, bias: int) -> tuple[int, int]:
        start, end = self._code
        return (start + bias) % 2**64, (start + bias) % 2**64 + end - start

    def _overlaps(self, bias: int, start: int, end: int) -> bool:
        first, stop = self._window(bias)
        return first < end and start < stop
