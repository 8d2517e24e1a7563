"""Which kinds of model we can measure."""

from collections.abc import Sequence

from sklearn.utils import get_tags

from wiggleroom._core.fitting import kind_of, seeded_clone, will_offer
from wiggleroom._core.types import Model


def are_classifiers(models: Sequence[Model]) -> bool:
    """Whether the models classify. Refuses a mixture, and anything that is not a supervised model."""
    kinds = set()
    for model in models:
        kind = kind_of(seeded_clone(model, 0))
        name = type(model).__name__
        if kind not in ("classifier", "regressor", None) or not will_offer(model, "predict"):
            raise TypeError(f"{name} is not a regressor or a classifier that can predict.")
        if hasattr(model, "__sklearn_tags__") and not get_tags(model).target_tags.single_output:
            raise ValueError(f"{name} needs several columns of y. Use a model for one, on each in turn.")
        if is_pairwise(model):
            raise ValueError(
                f"{name} takes a precomputed kernel or distances. Give it the rows, and the kernel as a "
                "callable; or use GridSearch, which takes such a matrix."
            )
        kinds.add(kind == "classifier")
    if len(kinds) > 1:
        raise ValueError("The models mix regressors and classifiers, whose errors cannot be compared.")
    return kinds.pop()


def is_pairwise(model: Model) -> bool:
    """Whether X has a column for each training row."""
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise
