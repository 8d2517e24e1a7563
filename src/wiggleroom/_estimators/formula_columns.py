"""The columns of a formula estimator that has no formula, and which columns any of them keeps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wiggleroom._core.types import Floats, Ints
from wiggleroom._estimators.coding import Coding
from wiggleroom._solvers.subset_fits import DEPENDENT


@dataclass(frozen=True, eq=False)
class AllColumns:
    """An intercept and these columns. No formula is built from their names, since it would be run as code."""

    coding: Coding
    learns_basis = False

    @classmethod
    def learn(cls, frame: pd.DataFrame, weight: Floats) -> "AllColumns":
        return cls(Coding.learn(frame, weight))

    @property
    def names(self) -> list[str]:
        return ["Intercept", *(name for names in self.coding.names for name in names)]

    def matrix(self, frame: pd.DataFrame) -> Floats:
        ones, labels = np.ones((len(frame), 1)), self.coding.labels
        return np.hstack([ones, self.coding.matrix(frame[labels])]) if labels else ones


def independent_columns(matrix: Floats) -> Ints:
    """The positions of the columns that are not combinations of earlier ones."""
    left = np.asarray(np.linalg.qr(matrix, mode="r"))
    sizes, kept = np.linalg.norm(left, axis=0), []
    for position, size in enumerate(sizes):
        column = left[:, position]
        if (length := np.linalg.norm(column)) > DEPENDENT * size:
            kept.append(position)
            left = left - np.outer(column / length, column / length @ left)
    if not kept:
        raise ValueError("The formula has no term to fit. For the mean alone, use '1'.")
    return np.array(kept)
