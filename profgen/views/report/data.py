"""The data behind the HTML report. The scripts in assets/ draw it."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from profgen.base.printable import printable
from profgen.model.sample import SampleProfile
from profgen.passes.trie import ROOT
from profgen.views.analysis import overview
from profgen.views.analysis.changes import Comparison
from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.functions import Functions
from profgen.views.analysis.names import clipped, hints, readable
from profgen.views.report.page import report_page

if TYPE_CHECKING:
    from profgen.views.report.sources import Listing, Sources

MAX_CONTEXTS = 200_000
LISTED_FUNCTIONS = 100
MAX_NAME_LENGTH, MAX_LINE_LENGTH = 2000, 300


def render_report(
    profile: SampleProfile,
    trie: CountedTrie,
    title: str,
    base: CountedTrie | None,
    sources: Sources | None,
) -> bytes:
    functions = Functions(trie)
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))  # of every function that is named
    data = {
        "traits": [overview.kind(profile), *overview.traits(profile)],
        "probeBased": profile.probe_based,
        "total": trie.whole,
        "contextCount": len(trie.nodes),
        "rows": [_row(functions, name, numbers) for name in functions.ranked],
        "calls": [
            (numbers[caller], numbers[callee], *counts)
            for (caller, callee), counts in functions.calls.items()
        ],
        "sources": sources and _sources(sources, functions, numbers),
    }
    nodes = [ROOT, *(node for node in trie.heaviest(MAX_CONTEXTS) if trie.cumulative[node])]
    data["tree"] = _tree(trie, nodes, numbers)
    data["base"] = base and _base(base, trie, nodes, numbers)
    real_names = sources.real_names if sources else {}
    names = [real_names.get(name, name) for name in numbers]
    hint_of = hints(names)
    data["names"] = [[*_spellings(name), hint_of.get(name, "")] for name in names]
    return report_page(printable(title), data)


def _row(functions: Functions, name: str, numbers: dict[str, int]) -> tuple[int, ...]:
    row = functions.row(name)
    return numbers[name], row.self, row.cumulative, row.head, row.contexts


def _spellings(function: str) -> list[str]:
    name = readable(function)
    return [clipped(text, MAX_NAME_LENGTH) for text in (name.short, name.full, printable(function))]


def _tree(trie: CountedTrie, nodes: list[int], numbers: dict[str, int]) -> dict[str, list[Any]]:
    """Columns by position in `nodes`, where parents come first and siblings by falling weight."""
    position = {node: index for index, node in enumerate(nodes)}
    return {
        "parent": [position[trie.parent(node)] for node in nodes],
        "function": [-1] + [numbers[trie.function(node)] for node in nodes[1:]],
        "site": [trie.site(node) for node in nodes],
        "self": [trie.own[node] for node in nodes],
        "cumulative": [trie.cumulative[node] for node in nodes],
        "preinlined": [int(trie.is_preinlined(node)) for node in nodes],
    }


def _base(
    base: CountedTrie, trie: CountedTrie, nodes: list[int], numbers: dict[str, int]
) -> dict[str, Any]:
    comparison = Comparison(base, trie)
    twins = comparison.twins()
    return {
        "total": base.whole,
        "functions": [(numbers[row.function], row.base_self) for row in comparison.functions()],
        "cumulative": [base.cumulative[twins[node]] if node in twins else 0 for node in nodes],
    }


def _sources(sources: Sources, functions: Functions, numbers: dict[str, int]) -> dict[int, Any]:
    listings = sources.listings(functions, functions.ranked[:LISTED_FUNCTIONS])
    return {numbers[name]: _listing(listing, numbers) for name, listing in listings.items()}


def _listing(listing: Listing, numbers: dict[str, int]) -> dict[str, Any]:
    lines = [
        (
            number,
            printable(clipped(text.expandtabs(4).rstrip(), MAX_LINE_LENGTH)),
            counts and counts.count,
            [numbers[callee] for callee in counts.hottest_callees()] if counts else [],
        )
        for number, text, counts in listing.lines
    ]
    return {"path": printable(listing.path), "lines": lines}
