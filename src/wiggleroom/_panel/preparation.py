"""The first step of the standard pipelines: from a table with text and gaps to numbers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)

from wiggleroom._core.design import MAX_CATEGORIES, MAX_DENSE_CELLS, as_frame
from wiggleroom._core.types import Features, Model

_NUMBERS = ("boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float")
_DATES = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")


class Preparation:
    """Sorts the columns of X by kind. Each method gives a new, unfitted transformer."""

    def __init__(self, X: Features) -> None:
        self._is_sparse = sparse.issparse(X)
        if self._is_sparse and X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
            raise ValueError(
                f"The standard panel needs dense columns, and a sparse matrix of shape {X.shape} is too "
                "large for that. Pass compare your own models."
            )
        if len(shape := np.shape(X)) != 2 or not shape[1]:
            raise ValueError(f"X must be a table with at least one column; got shape {shape}.")
        frame = as_frame(X.toarray() if self._is_sparse else X)
        by_name = all(isinstance(name, str) for name in frame.columns)
        self._columns: dict[str, list[Any]] = {
            kind: [] for kind in ("numbers", "curved", "gaps", "text", "mixed")
        }
        for position, (name, column) in enumerate(frame.items()):
            for kind in _kinds(column):
                self._columns[kind].append(name if by_name else position)

    def unscaled(self) -> Model:
        return self._combine(numbers=_imputer())

    def scaled(self) -> Model:
        return self._combine(numbers=make_pipeline(_imputer(), StandardScaler()))

    def splines(self) -> Model:
        """The straight line stays beside the basis, so that a penalty shrinks the curves toward it.

        Both go flat beyond the training range. Under a weak penalty they partly cancel, so a line that went
        on alone would run wild.
        """
        return self._combine(
            numbers=make_pipeline(_imputer(), MinMaxScaler(clip=True), StandardScaler()),
            curved=make_pipeline(_imputer(), SplineTransformer(n_knots=5)),
        )

    def _combine(self, **steps: Model) -> Model:
        as_text = FunctionTransformer(np.asarray, kw_args={"dtype": "str"})
        steps |= {
            "gaps": MissingIndicator(features="all"),
            "text": _encoder(),
            "mixed": make_pipeline(as_text, _encoder()),
        }
        parts = [(kind, step, self._columns[kind]) for kind, step in steps.items() if self._columns[kind]]
        combined = ColumnTransformer(parts, sparse_threshold=0)
        if self._is_sparse:
            return make_pipeline(
                ColumnTransformer([("dense", "passthrough", slice(0, None))], sparse_threshold=0), combined
            )
        return combined


def _kinds(column: pd.Series) -> list[str]:
    content = pd.api.types.infer_dtype(column)
    if content in _DATES:
        raise ValueError(
            f"Column {column.name!r} holds dates or times. Turn it into numbers, such as elapsed days."
        )
    if content in _NUMBERS:
        # A cubic needs five values to be more than an indicator of each.
        return ["numbers", *["curved"] * (column.nunique() > 4), *["gaps"] * column.hasnans]
    # The encoder takes NaN as one more category, but it cannot sort pd.NA or a mixture of types.
    plain = content in ("string", "categorical") and not any(gap is pd.NA for gap in column[column.isna()])
    return ["text" if plain else "mixed"]


def _imputer() -> Model:
    return SimpleImputer(keep_empty_features=True)


def _encoder() -> Model:
    return OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        min_frequency=2,
        max_categories=MAX_CATEGORIES,
        sparse_output=False,
    )
