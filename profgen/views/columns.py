"""How each kind of row reads as text. The terminal and the notebook show the same cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from profgen.views.names import readable
from profgen.views.rows import CallRow, ChangeRow, ContextRow, FunctionRow


class Column(NamedTuple):
    title: str
    cell: Callable[[Any], str]


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def aligned(rows: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Of each row, the numbers in right-aligned columns, and the name that follows them."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [("  ".join(map(str.rjust, numbers, widths)) + "  ", name) for *numbers, name in rows]


def _count(title: str, field: str) -> Column:
    return Column(title, lambda row: f"{getattr(row, field):,}")


def _share(title: str, field: str) -> Column:
    return Column(title, lambda row: percent(getattr(row, field)))


_SELF, _SAMPLES = _share("self", "self_share"), _count("samples", "self")
_CUMULATIVE = _share("cumulative", "cumulative_share")
_FUNCTION = Column("function", lambda row: readable(row.function).short)

COLUMNS: dict[type, tuple[Column, ...]] = {
    ContextRow: (_SELF, _SAMPLES, _CUMULATIVE, Column("context", lambda row: row.path)),
    FunctionRow: (_SELF, _SAMPLES, _CUMULATIVE, _count("contexts", "contexts"), _FUNCTION),
    CallRow: (_CUMULATIVE, _count("calls", "calls"), _FUNCTION),
    ChangeRow: (
        Column("change", lambda row: f"{row.change:+.2%}"),
        _share("before", "base_share"),
        _share("now", "self_share"),
        Column("where", lambda row: row.path),
    ),
}
"""The last column is a name, of any length. The others are numbers."""
