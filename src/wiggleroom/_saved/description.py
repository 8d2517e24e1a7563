"""All of a saved file but the model itself, as plain JSON.

Every key and word here is part of the format, whatever our classes come to be called. A change that an
earlier release would misread takes a new `FORMAT_VERSION`, and the earlier versions must still be read.
"""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wiggleroom._saved.fields import BadField, Fields
from wiggleroom._selection.conformal import IntervalRule
from wiggleroom._tables.labels import Labels
from wiggleroom._tables.limits import MAX_COLUMNS
from wiggleroom._tables.parsers import Dates, Hours, Numbers, Parser, Text
from wiggleroom._tables.schema import Schema
from wiggleroom._tables.table import Format

FORMAT_VERSION = 1

_MARKS, _DATE_ORDERS = (".", ","), ("dmy", "mdy", "ymd")
_MAX_DAYS = 4e6  # From 1970, to beyond any year of four digits.


class LaterFormat(ValueError):
    """The description is in a format that came after this release."""


class Cut(NamedTuple):
    """The class `positive` is predicted where its probability is at least `value`."""

    positive: str | int
    value: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    """`versions` are those of the packages that wrote the file, and `model_name` is only for display."""

    versions: dict[str, str]
    model_name: str
    schema: Schema
    threshold: Cut | None
    intervals: IntervalRule | None


def write_description(description: Description) -> bytes:
    schema, cut = description.schema, description.threshold
    content = {
        "format_version": FORMAT_VERSION,
        "versions": description.versions,
        "model": description.model_name,
        "task": schema.task,
        "target": schema.target,
        "file": _write_format(schema.format),
        "columns": [
            {"name": name, "carried": name in schema.optional, **_write_parser(parser)}
            for name, parser in schema.parsers.items()
        ],
        "threshold": None if cut is None else {"positive": cut.positive, "value": cut.value},
        "intervals": None if description.intervals is None else _write_intervals(description.intervals),
    }
    return json.dumps(content, indent=1, allow_nan=False).encode()


def read_description(text: bytes) -> Description:
    """Raises `LaterFormat`, or `BadField` for anything that `write_description` would not have written."""
    try:
        content = json.loads(text)
        json.dumps(content, ensure_ascii=False).encode()  # JSON can spell half a character, which is no text.
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise BadField("the description", "a JSON object")
    fields = Fields(content)
    if (version := fields.get("format_version", int)) > FORMAT_VERSION:
        raise LaterFormat(f"is in format {version}, and this version reads up to format {FORMAT_VERSION}")
    fields.get("format_version", int, among=range(1, FORMAT_VERSION + 1))
    fields.part("versions").get("scikit-learn", str)
    schema = _read_schema(fields)
    unfitting = "threshold" if schema.task == "regression" else "intervals"
    if fields.has(unfitting):
        raise fields.refuse(unfitting, f"null for {schema.task}")
    return Description(
        versions=fields.texts_by_name("versions"),
        model_name=fields.get("model", str),
        schema=schema,
        threshold=_read_cut(fields.part("threshold")) if fields.has("threshold") else None,
        intervals=_read_intervals(fields.part("intervals")) if fields.has("intervals") else None,
    )


def _read_schema(fields: Fields) -> Schema:
    columns = {column.get("name", str): column for column in fields.parts("columns")}
    if not 0 < len(columns) == len(fields.get("columns", list)):
        raise fields.refuse("columns", "one or more, with different names")
    parsers = {name: _read_parser(column) for name, column in columns.items()}
    return Schema(
        task=fields.get("task", str, among=("regression", "classification")),
        target=fields.get("target", str),
        parsers=parsers,
        format=_read_format(fields.part("file")),
        dates=frozenset(name for name, parser in parsers.items() if isinstance(parser, Dates)),
        optional=frozenset(name for name, column in columns.items() if column.get("carried", bool)),
    )


def _write_format(format: Format) -> dict[str, Any]:
    return {
        "sheet": format.sheet,
        "encoding": format.encoding,
        "decimal": format.decimal,
        "date_order": format.date_order,
        "separator": format.separator,
        "missing": list(format.missing),
        "has_header": format.has_header,
        "n_columns": format.n_columns,
        "target_position": format.target_position,
    }


def _read_format(fields: Fields) -> Format:
    separator = fields.get_or_none("separator", str)
    if separator is not None and (not separator or set(separator) & set('"\r\n')):
        raise fields.refuse("separator", "some text without quotes or line ends")
    n_columns = fields.get_or_none("n_columns", int, among=range(1, MAX_COLUMNS + 1))
    position = None if n_columns is None else fields.get("target_position", int, among=range(n_columns))
    return Format(
        sheet=fields.get_or_none("sheet", str),
        encoding=fields.get_or_none("encoding", str),
        decimal=fields.get_or_none("decimal", str, among=_MARKS),
        date_order=fields.get_or_none("date_order", str, among=_DATE_ORDERS),
        separator=separator,
        missing=tuple(fields.list_of("missing", str)),
        has_header=fields.get("has_header", bool),
        n_columns=n_columns,
        target_position=position,
    )


def _write_parser(parser: Parser) -> dict[str, Any]:
    match parser:
        case Numbers():
            return {"holds": "numbers", "decimal": parser.mark, "unit": parser.unit}
        case Dates():
            return {"holds": "dates", "date_order": parser.order, "origin": parser.origin}
        case Hours():
            return {"holds": "hours"}
        case Labels():
            # Sorted, since they were met in the order of the rows.
            return {"holds": "labels", "spellings": dict(sorted(parser.spellings.items()))}
        case Text():
            return {"holds": "text"}


def _read_parser(column: Fields) -> Parser:
    match column.get("holds", str, among=("numbers", "dates", "hours", "labels", "text")):
        case "numbers":
            return Numbers(column.get_or_none("decimal", str, among=_MARKS), column.get("unit", str))
        case "dates":
            if abs(origin := column.get("origin", float)) > _MAX_DAYS:
                raise column.refuse("origin", "a date, in days since 1970")
            return Dates(column.get_or_none("date_order", str, among=_DATE_ORDERS), origin)
        case "hours":
            return Hours()
        case "labels":
            return Labels(column.texts_by_name("spellings"))
    return Text()


def _read_cut(fields: Fields) -> Cut:
    is_number = isinstance(fields.values.get("positive"), int)
    return Cut(fields.get("positive", int if is_number else str), fields.get("value", float))


def _write_intervals(rule: IntervalRule) -> dict[str, Any]:
    return {
        "knots": rule.knots.tolist(),
        "scales": rule.scales.tolist(),
        "scores": rule.scores.tolist(),
        "shares": rule.shares.tolist(),
        "lowest": rule.lowest if math.isfinite(rule.lowest) else None,
    }


def _read_intervals(fields: Fields) -> IntervalRule:
    arrays = {key: np.array(fields.list_of(key, float)) for key in ("knots", "scales", "scores", "shares")}
    for key, partner in (("knots", "scales"), ("scores", "shares")):
        if not 0 < len(arrays[key]) == len(arrays[partner]):
            raise fields.refuse(key, f"one or more numbers, as many as the {partner}")
    for key in ("knots", "scores", "shares"):
        if (arrays[key][1:] < arrays[key][:-1]).any():
            raise fields.refuse(key, "in ascending order")
    for key in ("scales", "scores", "shares"):
        if arrays[key].min() < 0:
            raise fields.refuse(key, "at least 0")
    if arrays["shares"].max() > 1:
        raise fields.refuse("shares", "at most 1")
    lowest = fields.get("lowest", float) if fields.has("lowest") else -math.inf
    return IntervalRule(**arrays, lowest=lowest)
