"""The checked arguments that every measure shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import get_tags

from wiggleroom._core.data import Dataset, check_data, check_features, count_rows
from wiggleroom._core.design import count_columns, numeric_design
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.duplicates import duplicate_diagnostics
from wiggleroom._core.fitting import draw_seed, kind_of, seeded_clone, will_offer
from wiggleroom._core.splits import check_splits
from wiggleroom._core.types import Features, Floats, Ints, Model
from wiggleroom._parallel.runner import Runner

SMALL_TABLE_CELLS = 100_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """The rows, and how to resample them.

    Attributes
    ----------
    n_input
        Rows in the user's input, of which `data` may hold fewer.
    cv
        As the user gave it, or None.
    n_folds
        The folds to use without `cv`.
    file_rows
        If the input came from a file, each row's number there.
    """

    data: Dataset
    n_input: int
    seed: int
    runner: Runner
    cv: Any = None
    n_folds: int = 10
    n_resamples: int | None = None
    test_size: float = 0.25
    file_rows: Ints | None = None

    @classmethod
    def check(
        cls,
        X: Features,
        y: ArrayLike,
        *,
        classify: bool,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        random_state: Any,
        n_jobs: int | None,
        progress: bool,
        cv: Any = None,
        n_resamples: int | None = None,
    ) -> "Context":
        X = check_features(X)
        data = check_data(X, y, classify=classify, sample_weight=sample_weight, groups=groups)
        if n_resamples is not None and not (isinstance(n_resamples, Integral) and n_resamples >= 2):
            raise ValueError(f"n_resamples must be a whole number of at least 2; got {n_resamples!r}.")
        if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
            raise ValueError(f"n_jobs must be a number of processes, or -1 for all cores; got {n_jobs!r}.")
        return cls(
            data=data,
            n_input=count_rows(X),
            seed=draw_seed(random_state),
            runner=Runner(n_jobs, progress, one_thread=data.n * count_columns(X) <= SMALL_TABLE_CELLS),
            cv=check_splits(cv, count_rows(X)),
            n_resamples=n_resamples,
        )

    @property
    def leaves_out_rows(self) -> bool:
        """Whether shortcuts that leave out single rows are allowed."""
        return self.cv is None and self.data.groups is None

    def name_row(self, position: int) -> str:
        """Where the user finds this row of the input."""
        if self.file_rows is None:
            return f"position {position}, counting from 0"
        return f"data row {self.file_rows[position]}"

    @cached_property
    def design(self) -> Floats:
        return numeric_design(self.data.X)

    @cached_property
    def duplicates(self) -> tuple[Diagnostic, ...]:
        return duplicate_diagnostics(self.data)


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
