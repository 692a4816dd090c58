"""Where the binary lay, for each task and at each epoch of a recording.

A *bias* is what a process adds to the binary's own addresses. A task's *view* says which biases
it may have. The relocator asks for the view, then for its candidates on a page, and caches both.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from profgen.trace.mappings.address_space import AddressSpace, Processes
from profgen.trace.mappings.changes import Change, Fork, Mapping, Region, Rename
from profgen.trace.mappings.matching import BinaryMatcher, plain_path
from profgen.trace.mappings.range_map import RangeMap
from symbolizer.elf.layout import PAGE_SIZE

EXCLUDED_VIEW = -1  # by --pid
EMPTY_VIEW = 0

MAX_GUESSES = 1024  # each is counted apart, and a JIT compiler can map regions without end


class Candidate(NamedTuple):
    """A bias that puts the binary on a page."""

    bias: int
    has_rivals: bool = False  # other code may be there too
    is_guess: bool = False  # no file is mapped there, only memory that may hold a copy of the code


class _Knowledge(NamedTuple):
    """What is known of the binary in one process."""

    biases: tuple[int, ...] = ()  # the latest first
    may_inherit: bool = True  # it may have any other process's, through a fork that is not recorded
    may_have_copy: bool = False  # it has an anonymous region that gave a guess


@dataclass
class _History:
    """What was known from each epoch on."""

    epochs: list[int] = field(default_factory=lambda: [0])
    states: list[_Knowledge] = field(default_factory=lambda: [_Knowledge()])


class BinaryMap:
    def __init__(self, matcher: BinaryMatcher, code_start: int, code_end: int) -> None:
        self.matcher = matcher
        self.processes = Processes()
        self.binary_paths: set[str] = set()  # under which the binary was mapped
        self._options = matcher.options
        self._code = (code_start, code_end)
        self._histories: defaultdict[int, _History] = defaultdict(_History)
        self._holders: defaultdict[int, set[int]] = defaultdict(set)  # the processes with a bias
        self._mapped_at: dict[int, int] = {}  # the latest epoch of each bias
        self._guessed_at: dict[int, int] = {}
        self._windows = RangeMap[int]()  # the binary's code under each bias
        self._guessed_windows = RangeMap[int]()
        self._other_files = RangeMap[tuple[int, AddressSpace]]()  # with their processes
        self._version = 0  # it changes with the candidates of views that have no biases
        self._view_numbers: dict[object, int] = {}
        self._views: list[tuple[_Knowledge, int | None]] = [(_Knowledge(may_inherit=False), None)]

    @property
    def code_regions(self) -> set[Region]:
        """All that any process had."""
        return {region for _, region in self.processes.everyone.regions if region.is_code}

    def apply(self, change: Change) -> None:
        self.processes.apply(change)
        match change:
            case Mapping(region=region) if region.is_code:
                self._map(change.process, region)
            case Fork(parent=parent, is_new_process=True):
                origin = _Knowledge() if parent is None else self._histories[parent].states[-1]
                self._place(change.process, origin.biases, origin.may_have_copy)
            case Rename(is_exec=True):
                self._place(change.process, (), may_have_copy=False)

    def holds_binary(self, path: str) -> bool:
        return plain_path(path) in self.binary_paths or self.matcher.is_binary(path)

    def view(self, task: int | None, is_process: bool, epoch: int) -> tuple[int, int, int, bool]:
        """The view's number, the half-open range of epochs in which it holds, and whether the
        task may have the binary's file mapped."""
        chosen, end = self._options.pid, self.processes.epoch + 1
        is_pid = is_process or task in (None, chosen)
        pid = task if is_pid else self.processes.process_of.get(task or 0)
        if chosen is not None and pid not in (None, chosen):
            return EXCLUDED_VIEW, 0, end, False
        history = _History() if pid is None or self._options.kernel else self._histories[pid]
        index = bisect_right(history.epochs, epoch)
        since, until = (*history.epochs[index - 1 : index + 1], end)[:2]
        known = history.states[index - 1]
        if not any(known):
            return EMPTY_VIEW, since, until, False
        key = known.biases or (known, pid, self._version)
        if key not in self._view_numbers:
            self._view_numbers[key] = len(self._views)
            self._views.append((known, pid))
        return self._view_numbers[key], since, until, bool(known.biases or known.may_inherit)

    def candidates(self, view: int, page: int) -> list[Candidate]:
        """The likeliest first."""
        known, pid = self._views[view]
        end = page + PAGE_SIZE
        if known.biases:
            return [Candidate(bias) for bias in known.biases if self._overlaps(bias, page, end)]
        if known.may_inherit and (found := self._inheritable(pid, page)):
            return found
        guesses = sorted(
            self._guessed_windows.overlapping(page, end), key=self._guessed_at.__getitem__
        )
        return [Candidate(bias, is_guess=True) for bias in guesses[-1:]]

    def _inheritable(self, pid: int | None, page: int) -> list[Candidate]:
        """The biases of all processes, for a task that may be the thread or child of any."""
        if not self._mapped_at:  # as llvm-profgen does, assume the address that it was linked for
            possible = self._overlaps(0, page, page + PAGE_SIZE) and not self._options.kernel
            return [Candidate(0)] if possible and not self._rivals(0) else []
        chosen = self._options.pid if pid is None and not self._options.kernel else None
        found = []
        for bias in self._windows.overlapping(page, page + PAGE_SIZE):
            holders = self._holders[bias]
            if holders and (chosen is None or chosen in holders):
                rivals = self._rivals(bias)
                if pid not in rivals:
                    is_shared = chosen is not None and len(holders) > 1
                    found.append(Candidate(bias, bool(rivals) or is_shared))
        return sorted(found, key=lambda candidate: -self._mapped_at[candidate.bias])

    def _map(self, pid: int, region: Region) -> None:
        biases, _, may_have_copy = self._histories[pid].states[-1]
        bias = self.matcher.bias(region)
        start, end = region.start, region.start + region.size
        if biases and (region.is_anonymous or "w" in region.protection):
            pass  # a copy of the code; or data, which may share a file page with it
        elif bias is not None:
            self.binary_paths.add(plain_path(region.path))
            self._mapped_at[bias] = self.processes.epoch
            self._windows.add(*self._window(bias), bias)
            biases = (bias, *(b for b in biases if not self._overlaps(b, *self._window(bias))))
        elif region.is_anonymous:
            may_have_copy |= self._guess(region)
        elif self.matcher.is_binary(region.path, region.build_id):
            return
        else:
            self._other_files.add(start, end, (pid, self.processes.current(pid)))
            # perf records no munmap: a file is known to be gone only when another takes its place.
            biases = tuple(b for b in biases if not self._overlaps(b, start, end))
        self._place(pid, biases, may_have_copy)

    def _guess(self, region: Region) -> bool:
        """If a program moved its code before perf attached, only the copy is in the recording."""
        bias = None if self._options.kernel else self.matcher.guess_bias(region)
        if bias is None or (len(self._guessed_at) == MAX_GUESSES and bias not in self._guessed_at):
            return False
        self._guessed_at[bias] = self.processes.epoch
        self._guessed_windows.add(*self._window(bias), bias)
        return True

    def _place(self, pid: int, biases: tuple[int, ...], may_have_copy: bool) -> None:
        history = self._histories[pid]
        self._version += 1
        for bias in history.states[-1].biases:
            self._holders[bias].discard(pid)
        for bias in biases:
            self._holders[bias].add(pid)
        is_followed = self.processes.follows_tasks and self.processes.current(pid).has_code
        known = _Knowledge(biases, not (biases or is_followed), may_have_copy)
        if known != history.states[-1]:
            history.epochs.append(self.processes.epoch)
            history.states.append(known)

    def _rivals(self, bias: int) -> set[int]:
        """The processes that have other code where the binary lies under `bias`."""
        window = self._window(bias)
        others = self._other_files.overlapping(*window)
        rivals = {pid for pid, space in others if self.processes.current(pid) is space}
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
