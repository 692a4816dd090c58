"""`profgen show` for a recording."""

from __future__ import annotations

from typing import Any

from profgen.views.analysis.columns import Cells, percent
from profgen.views.analysis.overview import counted
from profgen.views.terminal.screen import Screen


def draw_census(screen: Screen, title: str, census: dict[str, Any], top: int | None) -> None:
    total = census["samples"]
    screen.say(title, "bold")
    screen.say(f"Recording: {counted(total, 'sample')}")
    for heading, key, labels in (
        ("Events", "events", {"name": "event"}),
        ("Binaries", "binaries", {"build_id": "build id", "path": "path"}),
    ):
        entries = sorted(census[key], key=lambda entry: -entry["samples"])
        rows = [
            [percent(entry["samples"] / (total or 1)), f"{entry['samples']:,}"]
            + [entry[field] or "-" for field in labels]
            for entry in entries[: top or None]
        ]
        if rows:
            screen.heading(heading)
            titles = ["share", "samples", *labels.values()]
            cells = [Cells(numbers, name) for *numbers, name in (titles, *rows)]
            screen.table(cells, len(entries) - len(rows))
