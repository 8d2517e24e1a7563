"""CSV and other delimited text."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

import chardet
import clevercsv
import pandas as pd

from wiggleroom._tables import limits
from wiggleroom._tables.cells import fold, is_gap
from wiggleroom._tables.layout import LOOK, find_header, name_cells
from wiggleroom._tables.numbers import spell
from wiggleroom._tables.table import Format, Reading, Table
from wiggleroom._tables.wording import count, quote

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_PLAIN = {mark: re.compile(rf"[-+]?(?:0|[1-9]\d{{0,14}})(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?") for mark in ".,"}
_OPEN_QUOTE = 'A quote (") runs over several lines'
_CELLS_AT_ONCE = 2_000_000


def read_delimited(source: str, raw: bytes, format: Format, numeric: Collection[str] | None) -> Table:
    """Columns that are plainly numbers are parsed at once, if among `numeric`; the rest stay text."""
    encoding = (
        format.encoding or chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw))["encoding"]
    )
    if encoding is None:
        raise ValueError(
            f"{source} is not a workbook, Parquet or plain text: it holds NUL or other control characters. "
            "If it is text, name its encoding, such as --encoding utf-8 or --encoding utf-16-le."
        )
    notes = []
    if format.encoding is None and not encoding.lower().startswith("utf") and not raw.isascii():
        notes.append(f"Read {source} as {encoding}. If letters look wrong, pass --encoding.")
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding)
    except LookupError:
        raise ValueError(
            f"Unknown --encoding {encoding!r}. Some usual ones: utf-8, cp1252, cp1251, gbk."
        ) from None
    try:
        return _read(source, text, max(raw.count(b"\n"), raw.count(b"\r")), format, numeric, notes)
    except UnicodeError:
        raise ValueError(
            f"{source} is not valid {encoding} text. Name its encoding with --encoding."
        ) from None
    except (csv.Error, clevercsv.Error, pd.errors.ParserError):
        where = "".join(note for note in notes if note.startswith(_OPEN_QUOTE))
        raise ValueError(f'{source} has a quote (") that is never closed. {where}'.strip()) from None


def _read(
    source: str, text: TextIO, n_lines: int, format: Format, numeric: Collection[str] | None, notes: list[str]
) -> Table:
    separator = _find_separator(text)
    head = list(_up_to(_records(text, separator), 10 * LOOK, 200_000))
    limits.check_shape(source, 0, max(map(len, head), default=0))
    position = find_header(source, head)
    header, sample = head[position], [row for row in head[position + 1 :] if any(row)]
    limits.check_shape(source, n_lines - position - 1, len(header))
    header = _align(header, sample, notes)

    records = _records(text, separator)
    rows = islice(records, position + 1, None)
    lengths, empty_rows = _measure(source, rows, position + 2, header, separator, notes)
    width = max([len(header), *lengths.values()])
    limits.check_shape(source, n_lines - position - 1, width)
    mark, plain = _plain_columns(sample, len(header), format.decimal)
    if numeric is not None:
        wanted = set(map(fold, numeric))
        plain = {column for column in plain if fold(header[column]) in wanted}

    # Any other spelling of a gap, further down, leaves text for the column's reader.
    gaps = {i: {"", *(row[i] for row in sample if i < len(row) and is_gap(row[i].strip()))} for i in plain}

    # Reading the records down to the header leaves `text` at the first row of data.
    list(islice(_records(text, separator), position + 1))
    body = _parse(text, separator, width, gaps, mark or format.decimal or ".")
    cells = name_cells(source, header, body.set_axis(body.index + position + 2), notes)
    _check_lengths(source, {row: size for row, size in lengths.items() if row in cells.index}, header, notes)
    return Table(
        source=source,
        cells=cells,
        notes=tuple(notes),
        format=format,
        reading=_reading(text.encoding, separator, position),
        separator=separator,
        decimal=mark,
        empty_rows=tuple(empty_rows),
    )


def _reading(encoding: str, separator: str, rows_above_header: int) -> Reading:
    """With only the options that differ from pandas' defaults."""
    options: dict[str, Any] = {}
    if separator != ",":
        options["sep"] = r"\s+" if separator == " " else separator
    if (codec := codecs.lookup(encoding).name) not in ("ascii", "utf-8", "utf-8-sig"):
        options["encoding"] = codec
    if rows_above_header:
        options["skiprows"] = rows_above_header
    return Reading("read_csv", options)


def _rewind(text: TextIO) -> None:
    """Go to the start, past a byte-order mark that a named encoding leaves in."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)


def _up_to(items: Iterable[Any], most: int, size: int) -> Iterator[Any]:
    """The first `most` lines or records; fewer if they are so long that their sizes add up to `size`."""
    for number, item in enumerate(islice(items, most)):
        size -= len(item)
        if size < 0 and number >= 5:
            return
        yield item


def _find_separator(text: TextIO) -> str:
    _rewind(text)
    lines = [
        line[:20_000].rstrip("\n").replace("\0", "") for line in _up_to(filter(str.strip, text), LOOK, 50_000)
    ]
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=list(",;\t|")) if lines else None
    if dialect is not None and dialect.delimiter:
        return dialect.delimiter
    spaced = {
        len(row) for row in csv.reader(map(str.strip, lines[-10:]), delimiter=" ", skipinitialspace=True)
    }
    return " " if min(spaced, default=0) > 1 and len(spaced) <= 2 else ","


def _records(text: TextIO, separator: str) -> Iterator[list[str]]:
    """The rows from the top, with a `sep=` line as a blank one."""
    _rewind(text)
    if _SEPARATOR_LINE.fullmatch(text.readline()):
        yield []
    else:
        _rewind(text)
    yield from csv.reader(text, delimiter=separator, skipinitialspace=True)


def _align(header: list[str], sample: list[list[str]], notes: list[str]) -> list[str]:
    """NumPy writes a # before the header, and R leaves out the header of its row names."""
    sizes = {len(row) for row in sample}
    if header[0] == "#" and sizes == {len(header) - 1}:
        return header[1:]
    if sizes != {len(header) + 1} or not any(row[-1].strip() for row in sample):
        return header
    names = {row[0] for row in sample if (spelling := spell(row[0])) is None or not spelling.marks}
    if len(names) < len(sample):
        return header
    notes.append("Every row has one cell more than the header, so the first is taken as the row's name.")
    return ["", *header]


def _measure(
    source: str, records: Iterable[list[str]], first: int, header: list[str], separator: str, notes: list[str]
) -> tuple[dict[int, int], list[int]]:
    """The rows that are too short or long, which pandas would pad unseen; and those of blank cells."""
    lengths, empty, swallowed, width = {}, [], [], len(header)
    for number, row in enumerate(records, first):
        if len(row) != width and row:
            lengths[number] = len(row)
            if any(map(str.strip, row[width:])):
                raise ValueError(
                    f"Row {number} of {source} has {len(row)} cells, but the header has {width}. "
                    f"A value that holds {quote(separator)} needs double quotes around it."
                )
        joined = "".join(row)
        if not joined and len(row) == width:
            empty.append(number)
        # Line breaks in a value are fine, unless each line has a whole row's separators.
        if "\n" in joined and joined.count(separator) >= max(3, width - 1) * max(1, joined.count("\n") - 1):
            swallowed.append(number)
    if swallowed:
        notes.append(
            f"{_OPEN_QUOTE} from row {swallowed[0]}. If those lines are rows, close it or remove it."
        )
    return lengths, empty


def _check_lengths(source: str, lengths: dict[int, int], header: list[str], notes: list[str]) -> None:
    named = max(column for column, name in enumerate(header) if name.strip()) + 1
    if short := [row for row, size in lengths.items() if size < named]:
        notes.append(
            f"{source} has {count(len(short), 'row')} with too few cells, first row {short[0]} with "
            f"{lengths[short[0]]} of {named}. Their last columns are read as gaps."
        )


def _plain_columns(sample: list[list[str]], width: int, asked: str | None) -> tuple[str | None, set[int]]:
    """The decimal mark, if shown, and the columns that pandas can parse with no risk of losing their meaning.

    Codes with leading zeros and numbers such as 1.234 must stay text until the whole column has been seen.
    """
    by_mark: dict[str, set[int]] = {".": set(), ",": set()}
    whole = set()
    # The first column stays text, which keeps a row that is all gaps apart from a blank one.
    for column in range(1, width):
        texts = {row[column].strip() for row in sample if column < len(row)}
        texts = {text for text in texts if not is_gap(text)}
        marks = [mark for mark, pattern in _PLAIN.items() if all(map(pattern.fullmatch, texts))]
        if len(marks) == 2:
            # Amounts vary in length, and one of four digits shows that thousands are not grouped.
            sizes = {len(text.lstrip("-+")) for text in texts}
            whole |= {column} if len(sizes) > 1 and max(sizes) > 3 else set()
        elif marks and any((spelling := spell(text)) and spelling.marks == marks[0] for text in texts):
            by_mark[marks[0]].add(column)
    mark = asked or max(by_mark, key=lambda mark: len(by_mark[mark]))
    return (mark if by_mark[mark] else None), by_mark[mark] | whole


def _parse(text: TextIO, separator: str, width: int, gaps: dict[int, set[str]], decimal: str) -> pd.DataFrame:
    """The columns of `gaps` as floats, and the others as text."""
    chunks = pd.read_csv(
        text,
        sep=separator,
        decimal=decimal,
        header=None,
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        dtype={column: "str" for column in range(width) if column not in gaps},
        keep_default_na=False,
        na_values=gaps,
        chunksize=_CELLS_AT_ONCE // width + 1,
        low_memory=False,
    )
    # A late word leaves its chunk of a plain column as text, among the floats of the others.
    return pd.concat(map(_with_floats, chunks))


def _with_floats(chunk: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers as floats too, and all of them in one block, which keeps a wide table quick."""
    numbers = chunk.select_dtypes("number")
    block = pd.DataFrame(numbers.to_numpy(dtype=float), index=chunk.index, columns=numbers.columns)
    return pd.concat([chunk.drop(columns=numbers.columns), block], axis=1)[chunk.columns]
