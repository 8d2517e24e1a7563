"""The flags that shape predictions: --blend, --interval, --positive and --miss-cost."""

from typing import Any

import numpy as np

from wiggleroom._selection.comparison import Comparison
from wiggleroom._selection.predictor import Predictor
from wiggleroom._selection.threshold import Threshold
from wiggleroom._tables.problem import Problem
from wiggleroom._tables.schema import Schema
from wiggleroom._tables.wording import listing, quote


def check_interval(schema: Schema) -> None:
    if schema.task != "regression":
        raise ValueError(
            f"--interval is for regression, and {quote(schema.target)} holds classes. The predictions give "
            "each class's probability instead."
        )


def find_positive(text: str, problem: Problem) -> Any:
    """The class that --positive names. Its case, and how a number is written, need not match."""
    classes = np.unique(problem.y).tolist()
    if problem.task != "classification" or len(classes) != 2:
        found = f"has {len(classes)}" if problem.task == "classification" else "holds amounts"
        raise ValueError(f"--positive is for a target of two classes, and {quote(problem.target)} {found}.")
    matches = [label for label in classes if str(label) == text]
    matches = matches or [label for label in classes if _loosely(str(label)) == _loosely(text)]
    if len(matches) != 1:
        raise ValueError(f"--positive must be {listing(classes, 'or')}; got {quote(text)}.")
    return matches[0]


def predictor_of(comparison: Comparison, threshold: Threshold | None, *, blend: bool) -> Predictor:
    """The winner or the blend, with the threshold that was tuned for it or the rule for its intervals."""
    if threshold is not None:
        return Predictor(model=threshold.model)
    if comparison.task == "regression":
        return comparison._with_intervals(blend)
    return Predictor(model=comparison.blend.model if blend and comparison.blend else comparison.best_model)


def _loosely(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.strip().casefold()
