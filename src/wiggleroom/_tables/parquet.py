"""Parquet files, with the extra of that name."""

import io
from dataclasses import replace
from importlib import import_module

import pandas as pd

from wiggleroom._core.options import import_extra
from wiggleroom._core.versions import TEXT_DTYPE
from wiggleroom._tables import limits
from wiggleroom._tables.cells import tidy
from wiggleroom._tables.header import Header
from wiggleroom._tables.layout import lay_out
from wiggleroom._tables.table import Format, Reading, Table


def read_parquet(source: str, raw: bytes, format: Format) -> Table:
    arrow = import_extra("pyarrow", extra="parquet", purpose="Reading Parquet")
    try:
        file = import_module("pyarrow.parquet").ParquetFile(io.BytesIO(raw))
        limits.check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"{source} cannot be read as Parquet: {error}") from None
    # pandas stores an unnamed index under such a name.
    frame = frame.loc[:, ~frame.columns.str.fullmatch(r"__index_level_\d+__")]
    body = pd.DataFrame({i: _column(cells) for i, (_, cells) in enumerate(frame.items())})
    header = Header([tidy(name) for name in frame.columns], 0, is_written=False)
    table = lay_out(source, header, body.set_axis(body.index + 1), format, [])
    return replace(table, reading=Reading("read_parquet", {}), decimal=".")


def _column(cells: pd.Series) -> pd.Series:
    """Floats, or text for the steps that every format shares."""
    kind = pd.api.types.infer_dtype(cells)
    if kind == "timedelta64":
        return cells / pd.Timedelta(days=1)
    # Long identifiers would run together as floats.
    if kind in ("floating", "decimal") or (kind == "integer" and cells.dropna().abs().max() <= 2**53):
        return cells.astype(float)
    return cells.astype(object).map(str).astype(TEXT_DTYPE).mask(cells.isna())
