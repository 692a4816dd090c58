"""Where the binary lay, for each task and at each point of a recording.

Time is measured in epochs: the number of events applied. The relocator asks for a task's *view*,
then for the biases that the view allows on a page, and caches both answers.
"""

from __future__ import annotations

from bisect import bisect_right

from intervaltree import IntervalTree

from profgen.trace.events import Event, Mapping, Region
from profgen.trace.matching import PAGE, BinaryMatcher, plain_path
from profgen.trace.processes import Processes, is_anonymous

EXCLUDED_VIEW = -1  # by --pid
EMPTY_VIEW = 0

Biases = tuple[int, ...]


class AddressSpace:
    def __init__(self, matcher: BinaryMatcher, code_start: int, code_end: int) -> None:
        self.matcher = matcher
        self.processes = Processes()
        self.epoch = 0
        self.regions: set[Region] = set()  # all code that was ever mapped
        self.binary_paths: set[str] = set()
        self.mappings: list[Region] = []  # only for --show-mmap-events
        self._code = (code_start, code_end)
        self._pid = matcher.options.pid
        self._history: dict[int, tuple[list[int], list[Biases | None]]] = {}
        self._windows = IntervalTree()  # the binary's code under each bias
        self._latest: dict[Region, int] = {}  # the binary's regions, and when each was mapped
        self._view_numbers: dict[object, int] = {}
        self._views: list[Biases | int | None] = [()]

    def apply(self, event: Event) -> None:
        self.epoch += 1
        if isinstance(event, Mapping):
            self._note(event.region)
        if self.processes.apply(event):
            epochs, states = self._history.setdefault(event.process, ([0], [None]))
            state = self._own_biases(event.process)
            if state != states[-1]:
                epochs.append(self.epoch)
                states.append(state)

    def holds_binary(self, path: str) -> bool:
        return plain_path(path) in self.binary_paths or self.matcher.is_binary(path)

    def view(self, task: int | None, is_process: bool, epoch: int) -> tuple[int, int, int]:
        """The number of the task's view, and the half-open range of epochs in which it holds."""
        process = task if is_process or task is None else self.processes.process_of(task)
        if task is not None and task == self._pid:
            process = task
        if self._pid is not None and process not in (None, self._pid):
            return EXCLUDED_VIEW, 0, self.epoch + 1
        if self.matcher.options.kernel:
            process = None
        epochs, states = self._history.get(process or 0, ([0], [None]))
        index = bisect_right(epochs, epoch)
        since, until = epochs[index - 1], epochs[index] if index < len(epochs) else self.epoch + 1
        state = states[index - 1]
        if state == ():
            return EMPTY_VIEW, since, until
        # Without mappings of its own, a task may be the thread or child of any process.
        key = state or ("anyone's", process, self.processes.version, len(epochs))
        if key not in self._view_numbers:
            self._view_numbers[key] = len(self._views)
            self._views.append(state or process)
        return self._view_numbers[key], since, until

    def biases(self, view: int, page: int) -> list[tuple[int, bool]]:
        """Each bias that puts the binary on the page, and whether other code may be there too."""
        meaning = self._views[view]
        if isinstance(meaning, tuple):
            return [(bias, False) for bias in meaning if self._covers(bias, page)]
        if not self._latest:  # as llvm-profgen does, assume the address that it was linked for
            possible = self._covers(0, page) and not self.matcher.options.kernel
            return [(0, False)] if possible and not self._others(0) else []
        regions = [window.data for window in self._windows.overlap(page, page + PAGE)]
        regions.sort(key=self._latest.__getitem__, reverse=True)
        live = dict.fromkeys(self.matcher.bias(r) for r in regions if self._is_live(r, meaning))
        own = self.processes.tree(meaning)
        return [
            (bias, bool(self._others(bias)))
            for bias in live
            if bias is not None and not (own and own.overlaps(*self._window(bias)))
        ]

    def _note(self, region: Region) -> None:
        if self.matcher.options.show_mmap_events:
            self.mappings.append(region)
        if "x" not in region.protection:
            return
        self.regions.add(region)
        if (bias := self.matcher.bias(region)) is not None:
            self.binary_paths.add(plain_path(region.path))
            self._windows.addi(*self._window(bias), region)
            self._latest[region] = self.epoch

    def _own_biases(self, process: int) -> Biases | None:
        """None if the process may have inherited the binary in a fork that is not on record."""
        tree = self.processes.tree(process) or ()
        regions = [interval.data for interval in tree if interval.data in self._latest]
        # Data may share a file page with code, and be executable as well.
        regions = [region for region in regions if "w" not in region.protection] or regions
        regions.sort(key=self._latest.__getitem__, reverse=True)
        biases = tuple(dict.fromkeys(self.matcher.bias(region) or 0 for region in regions))
        return biases or (() if tree and self.processes.follows_tasks else None)

    def _is_live(self, region: Region, process: int | None) -> bool:
        tree = self.processes.everyone
        if self._pid is not None and process is None and not self.matcher.options.kernel:
            tree = self.processes.tree(self._pid)
        return bool(tree and tree.containsi(region.start, region.start + region.size, region))

    def _others(self, bias: int) -> list[Region]:
        """What else some process has mapped where the binary lies under `bias`."""
        regions = [each.data for each in self.processes.everyone.overlap(*self._window(bias))]
        return [r for r in regions if not is_anonymous(r.path) and self.matcher.bias(r) != bias]

    def _window(self, bias: int) -> tuple[int, int]:
        start, end = self._code
        return (start + bias) % 2**64, (start + bias) % 2**64 + max(end - start, 1)

    def _covers(self, bias: int, page: int) -> bool:
        start, end = self._window(bias)
        return start < page + PAGE and page < end
