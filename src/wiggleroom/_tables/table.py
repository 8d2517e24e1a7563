"""A file's cells under their headers, before anything is made of them."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

import pandas as pd

from wiggleroom._tables.cells import fold
from wiggleroom._tables.numbers import is_number
from wiggleroom._tables.wording import listing


@dataclass(frozen=True)
class Format:
    """What the user has said about how a file is written. None leaves it to the reader."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Reading:
    """What was found out about a file, as the pandas function and options that come closest to reading it."""

    function: Literal["read_csv", "read_excel", "read_parquet"]
    options: dict[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """What every kind of file is read into.

    Attributes
    ----------
    source
        The file's name, for messages.
    cells
        Indexed by row number as a spreadsheet shows it. A column is float64 where the file leaves no doubt,
        and otherwise holds text, perhaps among floats.
    format
        What the user asked for.
    reading
        None for a built-in example.
    separator, decimal
        For a text file: what stands between the cells, and the decimal mark that its float64 columns showed.
    empty_rows
        For a text file: the rows, not in `cells`, that are written out as blank cells.
    """

    source: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()
    format: Format = Format()
    reading: Reading | None = None
    separator: str | None = None
    decimal: str | None = None
    empty_rows: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def match(self, name: str) -> list[str]:
        """The column of this name, or else those that differ from it only in case and spacing."""
        if name in self.cells.columns:
            return [name]
        return [column for column in self.names if fold(column) == fold(name)]

    def find(self, name: str, flag: str) -> str:
        """The one column that the user means by `flag name`."""
        found = self.match(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"{flag} {name!r} could mean {listing(found, 'or')}. Give its exact spelling.")
        raise ValueError(f"{self.source} has no column {name!r} for {flag}. {self.hint(name)}")

    def hint(self, name: str) -> str:
        """What to tell a user who looked for this column in vain."""
        folded = {fold(column): column for column in self.names}
        nearest = get_close_matches(fold(name), folded, n=1)
        nearest += [column for column in folded if fold(name) in column.split()]
        if nearest:
            return f"Did you mean {folded[nearest[0]]!r}?"
        if len(self.names) == 1:
            return f"It has only {listing(self.names)}. If a cell holds a whole row, split it into columns."
        if sum(map(is_number, self.names)) >= len(self.names) / 2:
            return f"It starts with {listing(self.names)}: does it lack a header row of column names?"
        return f"It has {listing(self.names, most=12)}."
