"""Rows of weight zero, which a search keeps. They still count in class weights, leaves and resamples."""

import numpy as np
from sklearn import linear_model

from wiggleroom._core.data import Dataset
from wiggleroom._core.types import Model
from wiggleroom._families.base import Declined

# Each minimizes a weighted sum over the rows, and learns nothing else from them.
_WEIGHTED_SUMS = (
    linear_model.ElasticNet,
    linear_model.Lasso,
    linear_model.LinearRegression,
    linear_model.LogisticRegression,
    linear_model.PoissonRegressor,
    linear_model.Ridge,
    linear_model.RidgeClassifier,
)


def ignores_zero_weights(model: Model, data: Dataset) -> bool:
    """Whether the model's fit is the same without the rows of weight zero."""
    keeps_classes = not data.n_classes or bool(np.bincount(data.target, data.weight).all())
    return type(model) in _WEIGHTED_SUMS and getattr(model, "class_weight", None) is None and keeps_classes


def with_positive_weights(model: Model, data: Dataset) -> Dataset:
    """The rows that a path of `model` is fitted on, since a path takes only positive weights."""
    if data.weight is None or data.weight.all():
        return data
    if not data.weight.any() or not ignores_zero_weights(model, data):
        raise Declined("rows of weight zero may change its fit")
    return data.take(np.flatnonzero(data.weight))
