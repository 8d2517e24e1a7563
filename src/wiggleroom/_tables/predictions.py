"""New rows in, and the winner's predictions for them out."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wiggleroom._core.files import write_whole
from wiggleroom._selection.predictor import Predictor
from wiggleroom._tables.columns import ColumnReader
from wiggleroom._tables.features import with_dates
from wiggleroom._tables.files import read_table
from wiggleroom._tables.labels import Labels
from wiggleroom._tables.layout import unique_names
from wiggleroom._tables.parsers import Text
from wiggleroom._tables.schema import Schema
from wiggleroom._tables.table import Table
from wiggleroom._tables.wording import cell_text, count, listing, quote

# A spreadsheet runs a cell that starts like this, unless it is only a number.
_FORMULA = re.compile(r"(?![-+]?[\d.,]*$)\s*[-+=@]")


@dataclass(frozen=True, kw_only=True, eq=False)
class NewRows:
    """Rows to predict, in the file's order.

    Attributes
    ----------
    X
        The features, less any optional ones that the file lacks.
    carried
        The file's other columns, such as an identifier, and the optional ones: to go beside the predictions.
    notes
        What was assumed in reading them, in plain sentences.
    """

    X: pd.DataFrame
    carried: pd.DataFrame
    notes: tuple[str, ...]


def read_new_rows(path: str | Path, schema: Schema, *, needs_all: bool = False) -> NewRows:
    """Read a file's features as in training. A fitted model `needs_all`, even the optional ones."""
    numeric = {name for name, parser in schema.parsers.items() if not isinstance(parser, Labels | Text)}
    needed = schema.parsers.keys() - schema.optional
    table = read_table(path, schema.format, needed or schema.parsers, numeric=numeric)
    found = _match_features(table, list(schema.parsers), frozenset() if needs_all else schema.optional)
    notes = list(table.notes)
    if lacking := [name for name in schema.parsers if name not in found]:
        notes.append(f"Left {listing(lacking)} out of training too, since {table.source} has no such column.")
    reader = ColumnReader(table, notes)
    try:
        X = pd.DataFrame({name: reader.read_like(found[name], schema.parsers[name]) for name in found})
    except ValueError as error:
        raise ValueError(f"{table.source}: {error}") from None
    X = with_dates(X, schema.parsers, schema.dates)
    for name in found:
        if not isinstance(parser := schema.parsers[name], Labels):
            continue
        if len(unseen := X[name][X[name].notna() & ~X[name].isin(parser.spellings.values())]):
            notes.append(
                f"Column {quote(name)} holds {listing(unseen.unique())} in {count(len(unseen), 'row')}, "
                "which the model has not seen."
            )
    # A row of blank cells among the others is a row of gaps, so that the predictions line up with the file.
    X = X.reindex(sorted([*X.index, *(row for row in table.empty_rows if X.index[0] < row < X.index[-1])]))
    used_up = [column for name, column in found.items() if name in needed]
    carried = table.cells.drop(columns=[*used_up, *table.match(schema.target)], errors="ignore")
    if blank := int(X.index[-1] - X.index[0] + 1 - len(X)):
        notes.append(f"There is no prediction for {count(blank, 'row')} without data, between the others.")
    if empty := [name for name in X if X[name].isna().all()]:
        notes.append(f"There are no values for {listing(empty)}.")
    return NewRows(
        X=X.reset_index(drop=True),
        carried=carried.reindex(X.index),
        notes=tuple(note if table.source in note else f"In {table.source}: {note}" for note in notes),
    )


def write_predictions(
    path: str | Path, new_rows: NewRows, predictor: Predictor, level: float | None = None
) -> None:
    """Write the carried columns and then the predictor's, with intervals if given their `level`."""
    results = predictor.predict(new_rows.X, level)
    # Our names come first here, so that it is a carried column that gives way in a clash.
    names = unique_names([*results, *new_rows.carried])[results.shape[1] :]
    carried = new_rows.carried.map(cell_text, na_action="ignore").set_axis(names, axis=1)
    frame = carried.reset_index(drop=True).join(results).rename(columns=_inert)
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].map(_inert, na_action="ignore")
    separator = "\t" if Path(path).suffix.lower() in (".tsv", ".tab") else ","
    text = frame.to_csv(index=False, sep=separator, lineterminator="\n")
    # Excel reads accents as UTF-8 only after a byte-order mark.
    write_whole(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _match_features(table: Table, names: list[str], optional: frozenset[str]) -> dict[str, str]:
    """Each feature's column in the new file."""
    taken = set(names) & set(table.names)
    found = {
        name: [column for column in table.match(name) if column == name or column not in taken]
        for name in names
    }
    missing = [name for name, columns in found.items() if len(columns) != 1]
    if len(missing) < len(found):
        missing = [name for name in missing if name not in optional]
    if missing:
        raise ValueError(
            f"{table.source} has no column {listing(missing, 'or')}, which the models need. "
            f"{table.hint(missing[0])}"
        )
    return {name: columns[0] for name, columns in found.items() if len(columns) == 1}


def _inert(text: str) -> str:
    """Text that a spreadsheet will show and not run."""
    return "'" + text if _FORMULA.match(text) else text
