"""Work that releases the GIL, spread over threads, with its results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_SIZE = 1 << 22  # threads take items in batches of at least this many bytes
MIN_SHARED_BATCHES = 8  # less work than would fill so many is done before threads would pay


def usable_cores() -> int:
    """Only Linux tells which of the machine's cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Item], int], jobs: int
) -> Iterator[Result]:
    """As `map`. `size` tells the bytes that an item stands for. Few items are taken in advance."""
    batches = _batches(items, size)
    firsts = list(islice(batches, MIN_SHARED_BATCHES)) if jobs > 1 else []
    total = sum(map(size, chain.from_iterable(firsts)))
    if len(firsts) < 2 or total < MIN_SHARED_BATCHES * BATCH_SIZE:
        yield from map(work, chain.from_iterable(chain(firsts, batches)))
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # small runs start without it

    pending: deque[Future[list[Result]]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        for batch in chain(firsts, batches):
            pending.append(pool.submit(list, map(work, batch)))
            if len(pending) > 2 * jobs:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _batches(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= BATCH_SIZE:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
