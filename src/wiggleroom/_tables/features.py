"""The columns that the models get, and what the user is told about each."""

from collections.abc import Mapping, Set

import pandas as pd

from wiggleroom._panel.column_kinds import Kind, describe_column
from wiggleroom._tables.columns import Column, ColumnReader
from wiggleroom._tables.labels import Labels
from wiggleroom._tables.parsers import Dates, Parser, Text
from wiggleroom._tables.wording import listing, quote

_MOST_NAMED = 20
_USES: dict[Kind, str] = {
    "date": "Used as dates, for a trend and the parts of the calendar",
    "text": "Used as free text, for its words",
    "phrase": "Used both as categories and for their words",
    "category": "Used as categories, with all their levels",
    "number": "Used as numbers",
}


def read_for_panel(
    reader: ColumnReader, name: str, rows: pd.Index, *, as_labels: bool
) -> tuple[Column, Kind]:
    """A column, and what the standard panel will take it for."""
    n_notes = len(reader.notes)
    column = reader.read(name, rows, as_labels=as_labels)
    if not isinstance(column.parser, Labels):
        return column, "date" if isinstance(column.parser, Dates) else "number"
    kind = describe_column(column.values).kind
    if kind in ("category", "row name"):
        return column, kind
    if as_labels or kind not in ("text", "phrase"):
        # The panel does not look for dates or words in a column of this type.
        return Column(column.values.astype("category"), column.parser), "category"
    if kind == "phrase":
        return column, kind
    del reader.notes[n_notes:]  # They were about labels.
    return Column(Text().parse(reader.table.cells[name].loc[rows]), Text()), kind


def with_dates(X: pd.DataFrame, parsers: Mapping[str, Parser], names: Set[str]) -> pd.DataFrame:
    """X with dates in place of counts of days, in the columns `names`."""
    X = X.copy(deep=False)
    for name, parser in parsers.items():
        if name in names and isinstance(parser, Dates):
            X[name] = parser.as_dates(X[name])
    return X


def date_notes(parsers: Mapping[str, Parser], *, as_days: bool) -> list[str]:
    """How each column of dates was read, where there is anything to say."""
    notes = []
    for name, parser in parsers.items():
        if isinstance(parser, Dates) and as_days:
            notes.append(
                f"Column {quote(name)} holds {parser.wording}, read as days since {parser.first_day}."
            )
        elif isinstance(parser, Dates) and parser.order is not None:
            notes.append(f"Column {quote(name)} holds {parser.wording}.")
    return notes


def use_notes(kinds: Mapping[str, Kind]) -> list[str]:
    """What is done with each column, a sentence for each kind. A table of numbers alone needs none."""
    if set(kinds.values()) <= {"number"}:
        return []
    names = {kind: [name for name in kinds if kinds[name] == kind] for kind in _USES}
    return [f"{use}: {listing(names[kind], most=_MOST_NAMED)}." for kind, use in _USES.items() if names[kind]]
