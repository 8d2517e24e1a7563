"""The facts about a table's columns on which a pipeline's growth bound depends."""

from weakref import WeakKeyDictionary

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy import sparse

from wiggleroom._core.data import Dataset
from wiggleroom._core.design import as_frame
from wiggleroom._core.types import Features

_NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")


class Columns:
    """Each column's name, whether it is numeric, whether it has gaps, and its number of values."""

    def __init__(self, X: Features) -> None:
        if sparse.issparse(X):
            self.names = list(range(X.shape[1]))
            self.numeric = [True] * X.shape[1]
            self.gaps = np.isin(self.names, X.indices[np.isnan(X.data)]).tolist()
        else:
            X = _with_categories(X)
            self.names = list(X.columns)
            self.numeric = [_is_numeric(column) for _, column in X.items()]
            self.gaps = X.isna().any().tolist()
        self._X = X
        self._levels: dict[int, int] = {}

    @property
    def header(self) -> pd.DataFrame:
        """The names and types, with no rows."""
        return pd.DataFrame(columns=self.names, dtype=float) if sparse.issparse(self._X) else self._X.iloc[:0]

    def n_levels(self, column: int) -> int:
        """The distinct values of a column, a gap among them."""
        if column not in self._levels:
            X = self._X
            values = pd.Series(X[:, [column]].toarray()[:, 0]) if sparse.issparse(X) else X.iloc[:, column]
            # 1 and 1.0, or None and NaN, are one value to pandas but may be two to an encoder.
            self._levels[column] = (values.map(repr) if values.dtype == object else values).nunique(
                dropna=False
            )
        return self._levels[column]


def _with_categories(X: Features) -> pd.DataFrame:
    """X as a pandas frame. Categories stay categories even if they are numbers, as a model would see them."""
    frame = nw.from_native(X, eager_only=True, pass_through=True) if not isinstance(X, pd.DataFrame) else X
    if frame is X:
        return as_frame(X)
    categorical = [name for name, dtype in frame.schema.items() if dtype in (nw.Categorical, nw.Enum)]
    return as_frame(X).astype(dict.fromkeys(categorical, "category"))


def _is_numeric(column: pd.Series) -> bool:
    return is_numeric_dtype(column) or (column.dtype == object and infer_dtype(column) in _NUMBERS)


def columns_of(data: Dataset) -> Columns | None:
    """Worked out once for each table, since a search asks at every setting. None if X is not a table."""
    if len(getattr(data.X, "shape", ())) != 2:
        return None
    if data not in _SEEN:
        _SEEN[data] = Columns(data.X)
    return _SEEN[data]


_SEEN: WeakKeyDictionary[Dataset, Columns] = WeakKeyDictionary()
