"""Excel and ODS workbooks."""

import io
from collections.abc import Collection
from datetime import timedelta
from typing import Any

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from wiggleroom._tables import limits
from wiggleroom._tables.cells import Cell, as_text, fold
from wiggleroom._tables.layout import LOOK, find_header, name_cells
from wiggleroom._tables.table import Format, Reading, Table
from wiggleroom._tables.wording import listing, quote


def read_workbook(
    source: str, raw: bytes, format: Format, wanted: Collection[str], *, lenient: bool
) -> Table:
    """The sheet that was asked for, or else the first that has the `wanted` columns.

    If `lenient`, the sheet that was asked for is only the first to be tried.
    """
    notes: list[str] = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if format.sheet is not None and not lenient:
            sheet = book.get_sheet_by_name(_find_sheet(source, book.sheet_names, format.sheet))
        else:
            sheet = _choose_sheet(source, book, wanted, format.sheet, notes)
        rows = _rows(source, sheet)
    except PasswordError:
        raise ValueError(f"{source} is protected by a password. Save a copy without one.") from None
    except CalamineError as error:
        raise ValueError(f"{source} cannot be read as a workbook: {error}") from None
    place = source if len(book.sheet_names) == 1 else f"Sheet {quote(sheet.name)} of {source}"
    position = find_header(place, rows)
    columns = zip(*rows[position + 1 :], strict=True)
    body = pd.DataFrame({i: _column(cells) for i, cells in enumerate(columns)}, columns=range(len(rows[0])))
    header = [_cell(cell) for cell in rows[position]]
    cells = name_cells(place, header, body.set_axis(body.index + position + 2), notes)
    options: dict[str, Any] = {"engine": "calamine"}
    if len(book.sheet_names) > 1:
        options["sheet_name"] = sheet.name
    if position:
        options["skiprows"] = position
    reading = Reading("read_excel", options)
    return Table(source=source, cells=cells, notes=tuple(notes), format=format, reading=reading)


def _find_sheet(source: str, names: list[str], asked: str) -> str:
    found = [name for name in names if fold(name) == fold(asked)]
    found += [name for number, name in enumerate(names, 1) if str(number) == asked]
    if not found:
        raise ValueError(f"{source} has no sheet {asked!r}. It has {listing(names, most=12)}.")
    return found[0]


def _choose_sheet(
    source: str, book: CalamineWorkbook, wanted: Collection[str], first: str | None, notes: list[str]
) -> CalamineSheet:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    names.sort(key=lambda name: fold(name) != fold(first or ""))
    sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name)).height]
    if not sheets:
        raise ValueError(f"{source} is empty.")
    if len(sheets) == 1:
        return sheets[0]
    keys = set(map(fold, wanted))
    suited = [sheet for sheet in sheets if keys and keys <= _header(source, sheet)]
    chosen = suited[0] if suited else max(sheets, key=lambda sheet: sheet.height * sheet.width)
    others = [sheet.name for sheet in sheets if sheet is not chosen]
    notes.append(
        f"Read sheet {quote(chosen.name)} of {source}; --sheet picks another ({listing(others, 'or')})."
    )
    return chosen


def _header(source: str, sheet: CalamineSheet) -> set[str]:
    rows = sheet.to_python(nrows=LOOK)
    if not any(as_text(cell) for row in rows for cell in row):
        return set()
    return {fold(as_text(cell)) for cell in rows[find_header(source, rows)]}


def _rows(source: str, sheet: CalamineSheet) -> list[list[Any]]:
    """From cell A1, so that row numbers are the user's. A cell merged down several rows counts in each."""
    limits.check_shape(source, sheet.total_height, sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _column(cells: tuple[Any, ...]) -> pd.Series:
    values = [cell if type(cell) is float else _cell(cell) for cell in cells]
    return pd.Series(values, dtype=object if str in set(map(type, values)) else float)


def _cell(cell: Any) -> Cell:
    """A number, or the text that the spreadsheet would write into a CSV file."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return float(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 6), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell) or float("nan")
