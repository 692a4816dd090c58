"""What differs between two profiles, in shares, so that their lengths do not matter."""

from __future__ import annotations

from profgen.base.errors import ProfgenError
from profgen.model.sample import guid_text
from profgen.passes.trie import ROOT
from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.functions import Functions
from profgen.views.analysis.names import readable
from profgen.views.analysis.rows import ChangeRow


class Comparison:
    """Matches functions by name, or by hash if one side has lost its names."""

    def __init__(self, base: CountedTrie, now: CountedTrie) -> None:
        if not (base.whole and now.whole):
            raise ProfgenError("a profile without samples has no shares to compare; use another")
        self._base, self._now = base, now
        mixed = base.md5_names != now.md5_names
        self._base_key = guid_text if mixed and now.md5_names else str
        self._now_key = guid_text if mixed and base.md5_names else str

    def functions(self) -> list[ChangeRow]:
        """Largest change first. A row has the current profile's name, where it has one."""
        before = {
            self._base_key(name): (name, own) for name, own in Functions(self._base).own.items()
        }
        rows = []
        for name, own in Functions(self._now).own.items():
            _, base_own = before.pop(self._now_key(name), (name, 0))
            rows.append(self._row(name, readable(name).short, base_own, own))
        rows += [self._row(name, readable(name).short, own, 0) for name, own in before.values()]
        return _by_change(rows)

    def contexts(self) -> list[ChangeRow]:
        base, now, twins = self._base, self._now, self.twins()
        rows = []
        for node in now.nodes:
            base_own = base.own[twins[node]] if node in twins else 0
            rows.append(
                self._row(now.function(node), now.short_path(node), base_own, now.own[node])
            )
        for node in sorted(set(base.nodes).difference(twins.values())):
            rows.append(self._row(base.function(node), base.short_path(node), base.own[node], 0))
        return _by_change(rows)

    def twins(self) -> dict[int, int]:
        """For each current node, the base's node of the same context, if there is one."""
        base, now = self._base, self._now
        known = {
            (base.parent(node), base.callsite(node), self._base_key(base.function(node))): node
            for node in base.nodes
        }
        twins = {ROOT: ROOT}
        for node in now.nodes:
            parent = twins.get(now.parent(node), -1)
            twin = known.get((parent, now.callsite(node), self._now_key(now.function(node))))
            if twin is not None:
                twins[node] = twin
        return twins

    def _row(self, function: str, path: str, base_own: int, own: int) -> ChangeRow:
        before, after = self._base.share(base_own), self._now.share(own)
        name = readable(function).full
        return ChangeRow(function, name, path, base_own, own, before, after, after - before)


def _by_change(rows: list[ChangeRow]) -> list[ChangeRow]:
    sampled = (row for row in rows if row.self or row.base_self)
    return sorted(sampled, key=lambda row: (-abs(row.change), row.function))
