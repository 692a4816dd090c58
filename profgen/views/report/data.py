"""The data behind the HTML report. The scripts in assets/ draw it."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from profgen.base.arrays import Indices, distinct, rows
from profgen.base.printable import printable
from profgen.model.location import location_text
from profgen.model.sample import ROOT, SampleProfile
from profgen.views.analysis import overview
from profgen.views.analysis.changes import Comparison
from profgen.views.analysis.counted import CountedTree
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
    tree: CountedTree,
    title: str,
    base: CountedTree | None,
    sources: Sources | None,
) -> bytes:
    functions = Functions(tree)
    ranked, spelled = np.array(functions.ranked(functions.sampled), np.intp), functions.spelled
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))  # of every function that is named

    def numbered(column: Indices) -> Indices:
        return np.fromiter(map(numbers.__getitem__, spelled(column)), np.intp)

    sums = (functions.own, functions.cumulative, functions.heads, functions.contexts)
    callers, callees, *weights = functions.pairs
    data = {
        "traits": [overview.kind(profile), *overview.traits(profile)],
        "probeBased": profile.probe_based,
        "total": tree.whole,
        "contextCount": tree.size - 1,
        "rows": list(rows([numbered(ranked), *(column[ranked] for column in sums)])),
        "calls": list(rows([numbered(callers), numbered(callees), *weights])),
        "sources": sources and _sources(sources, functions, ranked, numbers),
    }
    nodes = tree.heaviest(MAX_CONTEXTS)
    nodes = np.append(ROOT, nodes[np.flatnonzero(tree.cumulative[nodes])])
    data["tree"] = _tree(tree, nodes, numbered(tree.functions[nodes[1:]]))
    data["base"] = base and _base(base, tree, nodes, numbers)
    real_names = sources.real_names if sources else {}
    names = [real_names.get(name, name) for name in numbers]
    hint_of = hints(names)
    data["names"] = [[*_spellings(name), hint_of.get(name, "")] for name in names]
    return report_page(printable(title), data)


def _spellings(function: str) -> list[str]:
    name = readable(function)
    return [clipped(text, MAX_NAME_LENGTH) for text in (name.short, name.full, printable(function))]


def _tree(tree: CountedTree, nodes: Indices, functions: Indices) -> dict[str, list[Any]]:
    """Columns by position in `nodes`, where parents come first and siblings by falling weight."""
    positions = np.zeros(tree.size, np.intp)
    positions[nodes] = np.arange(len(nodes))
    parents = tree.parents[nodes].clip(ROOT)
    texts = {site: location_text(site) for site in distinct(tree.sites[nodes]).tolist()}
    return {
        "parent": positions[parents].tolist(),
        "function": [-1, *functions.tolist()],
        "site": [
            texts[site] if parent else "" for site, parent in rows([tree.sites[nodes], parents])
        ],
        "self": tree.own[nodes].tolist(),
        "cumulative": tree.cumulative[nodes].tolist(),
        "preinlined": tree.preinlined[nodes].astype(int).tolist(),
    }


def _base(
    base: CountedTree, tree: CountedTree, nodes: Indices, numbers: dict[str, int]
) -> dict[str, Any]:
    comparison = Comparison(base, tree)
    twins = comparison.twins[nodes]
    return {
        "total": base.whole,
        "functions": [(numbers[row.function], row.base_self) for row in comparison.functions()],
        "cumulative": (base.cumulative[twins] * (twins >= 0)).tolist(),
    }


def _sources(
    sources: Sources, functions: Functions, ranked: Indices, numbers: dict[str, int]
) -> dict[int, Any]:
    listings = sources.listings(functions, ranked[:LISTED_FUNCTIONS].tolist())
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
