"""Two things that calamine leaves undone in a zipped workbook: far-off cells, and merged cells in ODS."""

import io
import re
import zipfile
from collections import Counter
from typing import TypeAlias
from xml.etree import ElementTree

# The top left and bottom right cells, each as (row, column) from 0.
Area: TypeAlias = tuple[tuple[int, int], tuple[int, int]]

_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>.*?(?:</c>|\Z)', re.DOTALL)
# This many blank rows or columns end a table.
_FAR_ROWS, _FAR_COLUMNS = 1000, 100
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def without_far_cells(raw: bytes) -> tuple[bytes, list[str]]:
    """An .xlsx file without the few cells that lie far beyond a sheet's others, and their addresses.

    calamine sets memory aside for the whole rectangle around a sheet's cells: 800 MB for one in Z1048576.
    """
    archive = zipfile.ZipFile(io.BytesIO(raw))
    trimmed, addresses = {}, []
    for member in archive.infolist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename) and _may_be_sparse(archive, member):
            xml, far = _trim(archive.read(member))
            if far:
                trimmed[member.filename] = xml
                addresses += far
    if not trimmed:
        return raw, []
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, trimmed.get(name) or archive.read(name))
    return content.getvalue(), addresses


def merged_in_ods(raw: bytes, sheet: str) -> list[Area]:
    """The areas of an ODS sheet that are merged over several rows."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    xml = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if not re.search(rb'number-rows-spanned="(?!1")', xml):
        return []
    tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == sheet)
    areas, top = [], 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            if (height := _size(cell, "rows-spanned")) > 1:
                areas.append(((top, left), (top + height - 1, left + _size(cell, "columns-spanned") - 1)))
            left += _size(cell, "columns-repeated")
        top += _size(row, "rows-repeated")
    return areas


def _size(element: ElementTree.Element, name: str) -> int:
    return max(1, int(element.get(f"{_TABLE}number-{name}", 1)))


def _may_be_sparse(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Whether a sheet claims far more cells than its bytes could fill, at some thirty bytes a cell."""
    with archive.open(member) as file:
        corner = _DIMENSION.search(file.read(4096))
    return corner is None or _column_number(corner[1]) * int(corner[2]) > member.file_size / 10


def _trim(xml: bytes) -> tuple[bytes, list[str]]:
    cells = _FILLED_CELL.findall(xml)
    columns = {letters: _column_number(letters) for letters in {letters for letters, _ in cells}}
    last_column = _last_near(Counter(columns[letters] for letters, _ in cells), _FAR_COLUMNS)
    last_row = _last_near(Counter(int(row) for _, row in cells), _FAR_ROWS)
    far = {(letters, row) for letters, row in cells if columns[letters] > last_column or int(row) > last_row}
    if far:
        xml = _FILLED_CELL.sub(lambda cell: b"" if cell.groups() in far else cell[0], xml)
    return xml, sorted((letters + row).decode() for letters, row in far)


def _last_near(sizes: Counter[int], distance: int) -> int:
    """The last row or column before a long blank stretch with only a few cells beyond it."""
    beyond, last = sizes.total(), 0
    few = min(20, beyond / 10)
    for position in sorted(sizes):
        if position - last > distance and beyond <= few:
            break
        beyond, last = beyond - sizes[position], position
    return last


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
