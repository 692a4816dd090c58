"""A sequence of rows that shows itself well, in a notebook and at the prompt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar, overload

from profgen.views.columns import COLUMNS, aligned
from profgen.views.markup import table_html
from profgen.views.names import clipped
from profgen.views.optional import notebook_extra
from profgen.views.overview import counted
from profgen.views.rows import CallRow, ChangeRow, ContextRow, FunctionRow

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row", ContextRow, FunctionRow, CallRow, ChangeRow)

SHOWN_ROWS = 25


class Table(Sequence[Row]):
    """Named tuples, most important first. Index it, slice it, or call `to_pandas()`."""

    def __init__(self, kind: type[Row], rows: Iterable[Row]) -> None:
        self._kind: type[Row] = kind
        self._rows: list[Row] = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Table[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | Table[Row]:
        if isinstance(index, slice):
            return Table(self._kind, self._rows[index])
        return self._rows[index]

    def to_pandas(self) -> pandas.DataFrame:
        """A column for each field of the rows."""
        with notebook_extra():
            import pandas
        return pandas.DataFrame(self._rows, columns=list(self._kind._fields))

    def __repr__(self) -> str:
        columns = COLUMNS[self._kind]
        lines = [[column.title for column in columns]]
        lines += [[column.cell(row) for column in columns] for row in self._rows[:SHOWN_ROWS]]
        text = "".join(f"{numbers}{clipped(name, 200)}\n" for numbers, name in aligned(lines))
        return (text + self._footer()).rstrip()

    def _repr_html_(self) -> str:
        return table_html(COLUMNS[self._kind], self._rows[:SHOWN_ROWS], self._footer())

    def _footer(self) -> str:
        hidden = len(self) - SHOWN_ROWS
        return f"… and {counted(hidden, 'more row')}" if hidden > 0 else "" if self else "no rows"
