"""Every file that each process had mapped as code, at any point of a recording."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field

from profgen.trace.mappings.events import (
    KERNEL_PROCESS,
    Event,
    Mapping,
    Region,
    Rename,
    is_new_process,
)
from profgen.trace.mappings.range_map import RangeMap


@dataclass(eq=False)
class _Image:
    """An address space from a fork or an exec on. Its regions are stamped with their epochs."""

    since: int = 0
    parent: _Image | None = None
    regions: RangeMap[tuple[int, Region]] = field(default_factory=RangeMap)


class Processes:
    def __init__(self) -> None:
        self._epoch = 0
        self._images: dict[int, list[_Image]] = {}
        self._anyone = _Image()
        self._process_of: dict[int, int] = {}
        self._follows_tasks = False

    def apply(self, event: Event) -> None:
        self._epoch += 1
        self._process_of[event.thread] = self._process_of[event.process] = event.process
        self._follows_tasks |= not isinstance(event, Mapping)
        images = self._images.setdefault(event.process, [_Image()])
        if isinstance(event, Mapping):
            region = event.region
            for image in (images[-1], self._anyone) if "x" in region.protection else ():
                image.regions.add(region.start, region.start + region.size, (self._epoch, region))
        elif isinstance(event, Rename):
            images += [_Image(self._epoch)] * event.is_exec
        elif is_new_process(event):
            images.append(_Image(self._epoch, self._image(event.parent, self._epoch)))

    def region_at(self, task: int | None, address: int, epoch: int) -> Region | None:
        """Looks in the task's process if that is known, and else in all."""
        own = self._image(None if task is None else self._process_of.get(task), epoch)
        anyone = None if own and self._follows_tasks else self._anyone
        for image in (own, self._image(KERNEL_PROCESS, epoch), anyone):
            until = epoch
            while image:
                found = [
                    e for e in image.regions.overlapping(address, address + 1) if e[0] <= until
                ]
                if found:
                    return max(found, key=lambda each: (not each[1].is_anonymous, each[0]))[1]
                until, image = image.since, image.parent
        return None

    def _image(self, process: int | None, epoch: int) -> _Image | None:
        if process is None or process not in self._images:
            return None
        images = self._images[process]
        return images[bisect_right(images, epoch, key=lambda image: image.since) - 1]
