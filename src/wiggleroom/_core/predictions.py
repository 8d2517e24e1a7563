"""What several settings of a model predict for the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiggleroom._core.types import Floats


@dataclass(frozen=True, eq=False)
class Predictions:
    """The first axis is the setting and the second the row. Classes are positions in `Dataset.classes`.

    Attributes
    ----------
    values
        What `predict` gives: numbers, or classes.
    proba
        What `predict_proba` gives, with one entry a class on the last axis; None if the model has none.
    scores
        What `decision_function` gives (no third axis for two classes); None if the model has none.
    """

    values: NDArray[Any]
    proba: Floats | None = None
    scores: Floats | None = None

    @classmethod
    def from_proba(cls, proba: Floats, scores: Floats | None = None) -> "Predictions":
        """For a classifier that predicts its likeliest class, the first one on a tie."""
        if proba.shape[2] == 2:  # Much faster than argmax over so short an axis.
            return cls((proba[..., 1] > proba[..., 0]).astype(np.intp), proba, scores)
        return cls(proba.argmax(axis=2), proba, scores)

    @classmethod
    def from_scores(cls, scores: Floats) -> "Predictions":
        """For a classifier that predicts by the sign of one score, or by the largest of several."""
        return cls((scores > 0).astype(np.intp) if scores.ndim == 2 else scores.argmax(axis=2), None, scores)

    @classmethod
    def stack(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """The settings of all `parts`, in order."""

        def join(arrays: list[Any]) -> Any:
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        return cls(*(join([getattr(part, name) for part in parts]) for name in ("values", "proba", "scores")))

    @property
    def outputs(self) -> NDArray[Any]:
        """`proba` where the model has any, and otherwise `values`."""
        return self.values if self.proba is None else self.proba

    @property
    def ranking(self) -> Floats | None:
        """What orders the rows for AUC: `proba` where the model has any, and otherwise `scores`."""
        return self.scores if self.proba is None else self.proba

    def __getitem__(self, index: Any) -> "Predictions":
        """Index the first two axes of all three arrays. Use lists or slices, so that both axes stay."""
        return Predictions(
            self.values[index],
            None if self.proba is None else self.proba[index],
            None if self.scores is None else self.scores[index],
        )

    def among(self, known: NDArray[Any] | None, classes: NDArray[Any] | None) -> "Predictions":
        """Restate predictions of a model that saw only the `known` labels in terms of all `classes`."""
        if known is None or classes is None or len(known) == len(classes):
            return self
        places = np.searchsorted(classes, known)
        proba = None
        if self.proba is not None:
            proba = np.zeros((*self.values.shape, len(classes)))
            proba[..., places] = self.proba[..., : len(places)]
        return Predictions(places[self.values], proba)
