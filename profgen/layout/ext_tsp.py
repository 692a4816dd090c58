"""Orders the blocks of a function by ext-TSP.

After Newell and Pupyrev, "Improved Basic Block Reordering" (2020). An edge scores its count if it
falls through, and up to a tenth of that if it is a short jump. Each block starts as a chain of its
own, and the two chains whose merger raises the score most are merged until none would. A short
chain may be cut in two for that.

The paper scores every pair again after each merger. To keep the time near linear in the edges:

- a pair waits under a bound of its gain, and is scored only when its turn comes;
- a merger renews only the pairs that it can have improved much;
- a pair that keeps losing its turn, as the cases of a switch do, may merge for less than the best;
- edges that lie too deep in a chain ever to score are forgotten.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

JUMP_WEIGHT = 0.1
FORWARD_REACH = 1024  # bytes
BACKWARD_REACH = 640
MAX_BLOCKS_TO_CUT = 128
TURNS_TO_LOSE = 2  # after these, a pair needs only half the best gain, then a third, and so on

ENTRY = 0

Edge = tuple[int, int, float, float]
"""Source, target, and its score as a fall-through and as the shortest jump."""


def order_blocks(
    sizes: Sequence[int],
    counts: Sequence[int],
    edges: Iterable[tuple[int, int, int]],
    indirect: Sequence[bool],
) -> list[int]:
    """Block 0 is the entry, and stays first.

    An edge is a source, a target and a count, and no two have the same ends. A block that ends in
    an `indirect` jump cannot fall through.
    """
    scored = [
        (source, target, count * (JUMP_WEIGHT if indirect[source] else 1), count * JUMP_WEIGHT)
        for source, target, count in edges
        if source != target
    ]
    chains = _Merger([max(size, 1) for size in sizes], scored).run()

    def rank(chain: _Chain) -> tuple[bool, float]:
        density = sum(counts[block] for block in chain.blocks) / (chain.end - chain.start)
        return chain.blocks[0] != ENTRY, -density

    return [block for chain in sorted(chains, key=rank) for block in chain.blocks]


def _score(edge: Edge, gap: int) -> float:
    """`gap` is the distance from the source's end to the target's start."""
    if gap > 0:
        return edge[3] * (1 - gap / FORWARD_REACH) if gap < FORWARD_REACH else 0
    if gap < 0:
        return edge[3] * (1 + gap / BACKWARD_REACH) if gap > -BACKWARD_REACH else 0
    return edge[2]


class _Chain:
    """Blocks in a row, from the offset `start` to `end`. Only differences of offsets matter."""

    __slots__ = ("blocks", "end", "inner", "links", "start")

    def __init__(self, block: int, size: int) -> None:
        self.blocks = [block]
        self.start, self.end = 0, size
        self.inner: list[Edge] = []
        self.links: dict[_Chain, _Link] = {}  # by neighbour


class _Link:
    """The edges between two chains, in both directions, and what is known of their merger."""

    __slots__ = ("best_fall", "edges", "jumps", "lost_turns", "plan", "planned_length", "priority")

    def __init__(self, edge: Edge) -> None:
        self.edges = [edge]
        self.best_fall, self.jumps = edge[2], edge[3]
        self.plan: _Plan | None = None
        self.planned_length = 0  # the blocks in both chains, which any change to either raises
        self.priority = edge[2]  # of its place in the queue; any other places are outdated
        self.lost_turns = 0

    def absorb(self, other: _Link) -> None:
        self.edges += other.edges
        self.best_fall = max(self.best_fall, other.best_fall)
        self.jumps += other.jumps
        self.priority = max(self.priority, other.priority)

    def bound(self) -> float:
        """What the edges can score at most: no more than two fall through."""
        return self.best_fall if len(self.edges) == 1 else 2 * self.best_fall + self.jumps


class _Plan(NamedTuple):
    """A merger: one chain keeps its offsets, and the other's blocks go before and after it."""

    gain: float
    kept: _Chain
    moved: _Chain
    before: list[int]
    after: list[int]


class _Merger:
    def __init__(self, sizes: list[int], edges: list[Edge]) -> None:
        self._sizes = sizes
        self._offsets = [0] * len(sizes)
        self._chains = [_Chain(block, size) for block, size in enumerate(sizes)]  # by block
        self._falls = {(edge[0], edge[1]): edge[2] for edge in edges}
        self._incident: list[list[Edge]] = [[] for _ in sizes]
        for edge in edges:
            _connect(self._chains[edge[0]], self._chains[edge[1]], _Link(edge))
            self._incident[edge[0]].append(edge)
            self._incident[edge[1]].append(edge)
        # Minus the gain or its bound, and a block of each chain.
        self._queue = [(-edge[2], edge[0], edge[1]) for edge in edges]

    def run(self) -> list[_Chain]:
        queue, chains = self._queue, self._chains
        heapify(queue)
        while queue:
            key, source, target = heappop(queue)
            long, short = chains[source], chains[target]
            if long is short:
                continue
            if len(long.blocks) < len(short.blocks):
                long, short = short, long
            link, length = long.links[short], len(long.blocks) + len(short.blocks)
            if link.priority != -key:
                continue
            link.priority = 0
            if link.planned_length != length:
                link.plan, link.planned_length = self._best_plan(long, short), length
            if link.plan is None:
                continue
            leeway = 1 if link.lost_turns < TURNS_TO_LOSE else link.lost_turns
            if queue and link.plan.gain * leeway < -queue[0][0]:
                link.priority, link.lost_turns = link.plan.gain, link.lost_turns + 1
                heappush(queue, (-link.plan.gain, source, target))
            else:
                self._merge(link.plan)
        return list(dict.fromkeys(chains))

    def _best_plan(self, long: _Chain, short: _Chain) -> _Plan | None:
        offsets, sizes, chains = self._offsets, self._sizes, self._chains
        between = long.links[short].edges
        if len(long.blocks) > MAX_BLOCKS_TO_CUT:
            between[:] = [edge for edge in between if self._is_near_an_end(edge, long)]
        behind, ahead = long.end - short.start, long.start - short.end  # what `short` moves by
        appended = prepended = 0.0
        for edge in between:
            source = edge[0]
            gap = offsets[edge[1]] - offsets[source] - sizes[source]
            sign = 1 if chains[source] is long else -1
            appended += _score(edge, gap + sign * behind)
            prepended += _score(edge, gap + sign * ahead)
        best = None
        if appended > 0 and short.blocks[0] != ENTRY:
            best = _Plan(appended, long, short, [], short.blocks)
        if prepended > (best.gain if best else 0) and long.blocks[0] != ENTRY:
            best = _Plan(prepended, long, short, short.blocks, [])

        # Only a cut that gives more fall-throughs than that is worth scoring in full.
        most, chosen = 0.0, None
        if best is not None:
            first, second = (long, short) if best.after else (short, long)
            most = self._falls.get((first.blocks[-1], second.blocks[0]), 0)
        for kept, cut in ((short, long), (long, short)):
            if 1 < len(cut.blocks) <= MAX_BLOCKS_TO_CUT:
                for plan in self._cuts(kept, cut, between, most):
                    most, chosen = plan.gain, plan
        if chosen is not None and (gain := self._gain(chosen)) > (best.gain if best else 0):
            return chosen._replace(gain=gain)
        return best

    def _is_near_an_end(self, edge: Edge, chain: _Chain) -> bool:
        block = edge[0] if self._chains[edge[0]] is chain else edge[1]
        start = self._offsets[block]
        return min(start - chain.start, chain.end - start - self._sizes[block]) < FORWARD_REACH

    def _cuts(self, kept: _Chain, cut: _Chain, between: list[Edge], most: float) -> Iterator[_Plan]:
        """Mergers that cut a chain where it can fall into or out of the other, each better than
        `most` and the one before. Their gains count fall-throughs only.
        """
        blocks, fall = cut.blocks, self._falls.get
        head, tail = kept.blocks[0], kept.blocks[-1]
        places = [blocks.index(edge[0]) + 1 for edge in between if edge[1] == head]
        places += [blocks.index(edge[1]) for edge in between if edge[0] == tail]
        rotated = fall((blocks[-1], blocks[0]), 0)
        for place in places:
            if not 0 < place < len(blocks):
                continue
            left, right = blocks[place - 1], blocks[place]
            lost, into, back = fall((left, right), 0), fall((left, head), 0), fall((tail, right), 0)
            if into + back - lost > most and head != ENTRY:
                most = into + back - lost
                yield _Plan(most, kept, cut, blocks[:place], blocks[place:])
            if rotated and blocks[0] != ENTRY:
                if rotated + into - lost > most and head != ENTRY:
                    most = rotated + into - lost
                    yield _Plan(most, kept, cut, blocks[place:] + blocks[:place], [])
                if rotated + back - lost > most:
                    most = rotated + back - lost
                    yield _Plan(most, kept, cut, [], blocks[place:] + blocks[:place])

    def _placed(self, plan: _Plan) -> dict[int, int]:
        """The new offsets of the blocks that move."""
        placed, sizes = {}, self._sizes
        offset = plan.kept.start
        for block in reversed(plan.before):
            placed[block] = offset = offset - sizes[block]
        offset = plan.kept.end
        for block in plan.after:
            placed[block] = offset
            offset += sizes[block]
        return placed

    def _gain(self, plan: _Plan) -> float:
        offsets, sizes, placed = self._offsets, self._sizes, self._placed(plan)
        gain = 0.0
        for edge in plan.moved.inner:
            source, target = edge[0], edge[1]
            old, new = offsets[target] - offsets[source], placed[target] - placed[source]
            if old != new:
                gain += _score(edge, new - sizes[source]) - _score(edge, old - sizes[source])
        for edge in plan.moved.links[plan.kept].edges:
            source, target = edge[0], edge[1]
            distance = placed.get(target, offsets[target]) - placed.get(source, offsets[source])
            gain += _score(edge, distance - sizes[source])
        return gain

    def _merge(self, plan: _Plan) -> None:
        kept, chains = plan.kept, self._chains
        for block, offset in self._placed(plan).items():
            self._offsets[block] = offset
        # The longer chain absorbs the other, so a block changes hands only log n times.
        long, short = kept, plan.moved
        if len(long.blocks) < len(short.blocks):
            long, short = short, long
        old_ends = long.blocks[0], long.blocks[-1]
        for block in short.blocks:
            chains[block] = long
        blocks = kept.blocks
        blocks[:0] = plan.before
        blocks += plan.after
        long.blocks, long.start = blocks, self._offsets[blocks[0]]
        long.end = self._offsets[blocks[-1]] + self._sizes[blocks[-1]]
        long.inner += short.inner + long.links.pop(short).edges
        del short.links[long]
        for neighbour, link in short.links.items():
            del neighbour.links[short]
            _connect(long, neighbour, link)

        renewed = list(short.links)
        for end in {blocks[0], blocks[-1]}.difference(old_ends):
            renewed += (chains[to if at == end else at] for at, to, _, _ in self._incident[end])
        for neighbour in dict.fromkeys(renewed):
            if neighbour is long:
                continue
            link = long.links[neighbour]
            if (bound := link.bound()) > link.priority:
                link.priority = bound
                heappush(self._queue, (-bound, blocks[0], neighbour.blocks[0]))


def _connect(first: _Chain, second: _Chain, link: _Link) -> None:
    if second in first.links:
        first.links[second].absorb(link)
    else:
        first.links[second] = second.links[first] = link
