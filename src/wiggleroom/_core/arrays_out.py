"""Keeps scikit-learn's global `transform_output` away from transformers that we build."""

from sklearn.base import TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from wiggleroom._core.types import Model


def with_array_output(transformer: Model) -> Model:
    """The same transformer, each part of which now gives arrays or sparse matrices, and never a frame."""
    for part in (transformer, *transformer.get_params().values()):
        # A container's own set_output refuses a member that has none, such as a vectorizer.
        if isinstance(part, ColumnTransformer | FeatureUnion):
            TransformerMixin.set_output(part, transform="default")
        elif hasattr(part, "set_output") and not isinstance(part, Pipeline | type):
            part.set_output(transform="default")
    return transformer
