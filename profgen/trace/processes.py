"""Which files each process has mapped as code, as the events of a recording go by."""

from __future__ import annotations

from collections import Counter

from intervaltree import Interval, IntervalTree

from profgen.trace.events import Event, Fork, Mapping, Region, Rename

KERNEL_PROCESS = -1

# Programs move their code onto huge pages by mapping one of these over it.
_ANONYMOUS = ("//anon", "/anon_hugepage", "/memfd:", "/dev/zero", "[anon", "[heap]", "[stack")


def is_anonymous(path: str) -> bool:
    return path.startswith(_ANONYMOUS) or "libhugetlbfs.tmp" in path


class Processes:
    """The trees hold Regions. A forked child shares its parent's tree until either changes it."""

    def __init__(self) -> None:
        self.everyone = IntervalTree()  # each region that some process has mapped
        self.version = 0  # of `everyone`
        self.follows_tasks = False  # whether the recording shows forks and execs
        self._trees: dict[int, IntervalTree] = {}
        self._sharing: set[int] = set()
        self._users: Counter[Interval] = Counter()
        self._process_of: dict[int, int] = {}

    def process_of(self, task: int) -> int | None:
        return self._process_of.get(task)

    def tree(self, process: int | None) -> IntervalTree | None:
        return None if process is None else self._trees.get(process)

    def apply(self, event: Event) -> bool:
        """Returns whether the regions of the event's process have changed."""
        process = event.process
        self._process_of[event.thread] = self._process_of[process] = process
        self.follows_tasks |= not isinstance(event, Mapping)
        match event:
            case Mapping(region=region) if "x" in region.protection and region.size:
                return self._map(process, region)
            case Fork(parent=parent) if process == event.thread and parent != process:
                self._replace(process, self.tree(parent))
                self._sharing.update([process] if parent is None else [process, parent])
                return True
            case Rename(is_exec=True):
                self._replace(process, None)
                return True
        return False

    def region_at(self, task: int | None, address: int) -> Region | None:
        """Looks in the task's process if that is known, and else in all."""
        own = None if task is None else self.tree(self.process_of(task))
        trees = (
            own,
            self.tree(KERNEL_PROCESS),
            None if own and self.follows_tasks else self.everyone,
        )
        for tree in filter(None, trees):
            found: list[Region] = [interval.data for interval in tree.at(address)]
            if found:
                return min(found, key=lambda region: (is_anonymous(region.path), region))
        return None

    def _map(self, process: int, region: Region) -> bool:
        new = Interval(region.start, region.start + region.size, region)
        tree = self._trees.get(process)
        if tree is not None and new in tree:
            return False
        if tree is None or process in self._sharing:
            tree = self._trees[process] = IntervalTree(tree)
            self._sharing.discard(process)
        # perf records no munmap: a file is known to be gone only when another takes its place.
        for old in [] if is_anonymous(region.path) else tree.overlap(new):
            if _placement(old.data) != _placement(region):
                tree.remove(old)
                self._release(old)
        tree.add(new)
        self._acquire(new)
        return True

    def _replace(self, process: int, tree: IntervalTree | None) -> None:
        for interval in tree or ():
            self._acquire(interval)
        for interval in self._trees.pop(process, ()):
            self._release(interval)
        if tree:
            self._trees[process] = tree

    def _acquire(self, interval: Interval) -> None:
        self._users[interval] += 1
        if self._users[interval] == 1:
            self.everyone.add(interval)
            self.version += 1

    def _release(self, interval: Interval) -> None:
        self._users[interval] -= 1
        if not self._users[interval]:
            del self._users[interval]
            self.everyone.remove(interval)
            self.version += 1


def _placement(region: Region) -> tuple[str, str, int]:
    return region.path, region.build_id, region.start - region.offset
