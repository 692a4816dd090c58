"""`profgen show` for a sample profile."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from profgen.model.sample import SampleProfile
from profgen.model.summary import summarize
from profgen.passes.trie import ROOT
from profgen.views.analysis import overview
from profgen.views.analysis.changes import Comparison
from profgen.views.analysis.columns import Cells, cells_of
from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.functions import Functions, context_row
from profgen.views.analysis.overview import counted
from profgen.views.analysis.queries import require_match
from profgen.views.analysis.rows import CallRow, ChangeRow, ContextRow, FunctionRow
from profgen.views.terminal.screen import Screen

SHOWN_ROWS, SHOWN_NEIGHBOURS, SHOWN_CONTEXTS = 20, 10, 100
HOT_CUTOFF, COLD_CUTOFF = 990_000, 999_999  # clang's defaults


@dataclass(frozen=True)
class Request:
    function: str | None
    tree: bool
    counts: bool
    min_share: float
    top: int | None  # 0 is all; None leaves it to the view
    base: SampleProfile | None


class SampleView:
    def __init__(self, profile: SampleProfile, format: str, request: Request) -> None:
        self._profile, self._format, self._request = profile, format, request
        self._trie = CountedTrie.of(profile)
        self._functions = Functions(self._trie)
        query = request.function
        self._matches = None if query is None else require_match(self._functions.named, query)

    def selected_tree(self) -> CountedTrie:
        """What `--function` and `--min-share` leave."""
        trie = self._trie
        if self._matches is not None:
            trie = trie.through(self._functions.nodes_of(self._matches))
        return trie.above(self._request.min_share) if self._request.min_share else trie

    def draw(self, screen: Screen, title: str) -> None:
        self._draw_overview(screen, title)
        heading = "Hottest functions" if self._matches is None else "Matching functions"
        functions = self._listed_functions()
        self._draw_table(screen, heading, FunctionRow, functions, SHOWN_ROWS)
        if self._request.counts:
            for row in functions[: self._limit(SHOWN_ROWS)]:
                self._draw_lines(screen, row.function)
        if self._matches is not None:
            for heading, callers in (("Callers", True), ("Callees", False)):
                rows = self._functions.neighbours(self._matches, callers=callers)
                self._draw_table(screen, heading, CallRow, rows, SHOWN_NEIGHBOURS)
        if self._request.base is not None:
            self._draw_table(
                screen, "Changes in self share", ChangeRow, self._changes(), SHOWN_ROWS
            )
        if self._request.tree:
            screen.heading("Contexts")
            screen.tree(self.selected_tree(), self._limit(SHOWN_CONTEXTS))
        elif self._matches is not None:
            self._draw_contexts(screen, self._functions.nodes_of(self._matches))

    def facts(self) -> dict[str, Any]:
        """The same for scripts. Lists are complete unless `--top` limits them."""
        profile, limit = self._profile, self._request.top or None
        summary = summarize(profile)
        functions = [row._asdict() for row in self._listed_functions()[:limit]]
        facts = {
            "kind": overview.kind(profile),
            "format": self._format,
            **{flag: getattr(profile, flag) for flag in overview.FLAGS},
            "symbols": len(profile.symbols),
            "total_samples": self._trie.whole,
            "summary": summary._asdict() | {"entries": [row._asdict() for row in summary.entries]},
            "functions": functions,
        }
        for row in functions if self._request.counts else ():
            lines = self._functions.lines(row["function"])
            row["counts"] = [{"offset": at, "count": line.count} for at, line in lines.items()]
        if self._matches is not None:
            for key, callers in (("callers", True), ("callees", False)):
                rows = self._functions.neighbours(self._matches, callers=callers)
                facts[key] = [row._asdict() for row in rows[:limit]]
        if self._request.base is not None:
            facts["changes"] = [row._asdict() for row in self._changes()[:limit]]
        if self._request.tree:
            trie = self.selected_tree()
            nodes = trie.heaviest(limit or len(trie.nodes))
            facts["contexts"] = [_context_facts(trie, node) for node in nodes]
        return facts

    def _limit(self, default: int) -> int:
        top = self._request.top
        return default if top is None else top or len(self._functions.named) + len(self._trie.own)

    def _is_wanted(self, function: str) -> bool:
        return self._matches is None or function in self._matches

    def _listed_functions(self) -> list[FunctionRow]:
        rows = map(self._functions.row, filter(self._is_wanted, self._functions.ranked))
        return [row for row in rows if row.cumulative_share >= self._request.min_share]

    def _changes(self) -> list[ChangeRow]:
        assert self._request.base is not None
        rows = Comparison(CountedTrie.of(self._request.base), self._trie).functions()
        return [row for row in rows if row.change and self._is_wanted(row.function)]

    def _draw_overview(self, screen: Screen, title: str) -> None:
        profile, summary = self._profile, summarize(self._profile)
        screen.say(title, "bold")
        description = ", ".join([self._format, overview.kind(profile), *overview.traits(profile)])
        screen.say(f"Sample profile: {description}")
        screen.say(
            f"{counted(self._trie.cumulative[ROOT], 'sample')} in "
            f"{counted(len(self._functions.nodes), 'function')} and "
            f"{counted(len(self._trie.nodes), 'context')}"
        )
        screen.say(
            f"Summary: {counted(summary.number_of_counts, 'count')}, sum {summary.total_count:,}, "
            f"largest {summary.max_count:,}, hot from {summary.minimum_count(HOT_CUTOFF):,}, "
            f"cold up to {summary.minimum_count(COLD_CUTOFF):,}"
        )

    def _draw_table(
        self, screen: Screen, heading: str, kind: type, rows: Sequence[Any], default: int
    ) -> None:
        screen.heading(heading)
        if not rows:
            screen.say("none", "dim")
            return
        shown = rows[: self._limit(default)]
        screen.table(cells_of(kind, shown), len(rows) - len(shown))

    def _draw_contexts(self, screen: Screen, nodes: set[int]) -> None:
        trie, limit = self._trie, self._limit(SHOWN_NEIGHBOURS)
        heaviest = heapq.nlargest(limit, sorted(nodes), key=trie.cumulative.__getitem__)
        rows = [context_row(trie, node) for node in heaviest]
        self._draw_table(screen, "Hottest contexts", ContextRow, rows, limit)

    def _draw_lines(self, screen: Screen, function: str) -> None:
        screen.heading(f"Counts of {screen.name(function)}")
        place = "probe" if self._profile.probe_based else "offset"
        rows = (
            Cells([str(at), f"{line.count:,}"], ", ".join(map(screen.name, line.hottest_callees())))
            for at, line in self._functions.lines(function).items()
        )
        screen.table([Cells([place, "count"], "calls"), *rows])


def _context_facts(trie: CountedTrie, node: int) -> dict[str, Any]:
    facts = context_row(trie, node)._asdict()
    del facts["name"], facts["path"]  # long, and to be had from the other fields
    return facts
