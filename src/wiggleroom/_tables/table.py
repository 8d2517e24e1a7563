"""A file's cells under their headers, before anything is made of them."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal

import pandas as pd

from wiggleroom._tables.cells import fold
from wiggleroom._tables.numbers import is_number
from wiggleroom._tables.wording import count, listing


@dataclass(frozen=True)
class Format:
    """What the user has said about how a file is written. None leaves it to the reader.

    Attributes
    ----------
    separator
        One space stands for any run of spaces and tabs.
    missing
        Further values that mean a gap.
    n_columns, target_position
        For new rows without a header: how many columns the training file had, and its target's place from 0.
    """

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    has_header: bool = True
    separator: str | None = None
    missing: tuple[str, ...] = ()
    n_columns: int | None = None
    target_position: int | None = None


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
        None for a built-in example, and for a file that pandas has no reader for.
    separator, decimal
        For a text file: what stands between the cells, and the decimal mark that its float64 columns showed.
    empty_rows
        For a text file: the rows, not in `cells`, that are written out as blank cells.
    positions
        Each column's place in the file, from 0. Empty if there is no file.
    aliases
        The names in a second header row, each with the column that it stands for.
    categorical
        The columns that the file declares to be categories.
    may_lack_header
        Whether the names look like one more row of data.
    """

    source: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()
    format: Format = Format()
    reading: Reading | None = None
    separator: str | None = None
    decimal: str | None = None
    empty_rows: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()
    may_lack_header: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def match(self, name: str) -> list[str]:
        """The column of this name; or else those that differ only in case, spacing or quotes, or alias it."""
        if name in self.cells.columns:
            return [name]
        keys = {fold(name), fold(name.strip("'"))}
        found = [column for column in self.names if fold(column) in keys]
        return found or [column for alias, column in self.aliases.items() if fold(alias) in keys]

    def find(self, name: str, flag: str) -> str:
        """The one column that the user means by `flag name`: its name, or else its number from 1."""
        found = self.match(name)
        # Counting columns is what one does in a file without a header, whose first row would then be lost.
        if not found and not self.may_lack_header:
            places = zip(self.positions or range(len(self.names)), self.names, strict=True)
            found = [column for place, column in places if str(place + 1) == name.strip()]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"{flag} {name!r} could mean {listing(found, 'or')}. Give its exact spelling.")
        raise ValueError(f"{self.source} has no column {name!r} for {flag}. {self.hint(name)}")

    @property
    def header_question(self) -> str:
        return (
            f"{self.source} starts with {listing(self.names)}: does it lack a header row of column names? "
            "Then pass --no-header, and give columns by number, as in --target 3."
        )

    def hint(self, name: str) -> str:
        """What to tell a user who looked for this column in vain."""
        if self.may_lack_header and len(self.names) > 1:
            return self.header_question
        if not self.format.has_header:
            return f"It has {count(len(self.names), 'column')}, numbered from 1."
        folded = {fold(column): column for column in self.names}
        nearest = get_close_matches(fold(name), folded, n=1)
        nearest += [column for column in folded if fold(name) in column.split()]
        if nearest:
            return f"Did you mean {folded[nearest[0]]!r}?"
        if len(self.names) == 1:
            return f"It has only {listing(self.names)}. If a cell holds a whole row, name the --separator."
        if sum(map(is_number, self.names)) >= len(self.names) / 2:
            return self.header_question
        return f"It has {listing(self.names, most=12)}."
