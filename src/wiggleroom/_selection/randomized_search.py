"""A drop-in for RandomizedSearchCV that stops scoring the settings which are clearly behind."""

from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from wiggleroom._core.fitting import draw_seed
from wiggleroom._core.options import check_count
from wiggleroom._core.types import Model, Setting
from wiggleroom._selection.search import Search


class RandomizedSearch(Search):
    """Try settings drawn at random, as `RandomizedSearchCV` does (Bergstra and Bengio 2012).

    With ``race=False``, and the same seed and folds, it draws the same settings and gives the same scores.
    Its other arguments, and its attributes, are those of `GridSearch`.

    Parameters
    ----------
    estimator, param_distributions, n_iter
        As in `RandomizedSearchCV`.
    race : bool
        After each fold, drop the settings that are clearly behind on the same rows.
    time_limit : float, optional
        Seconds, after which the best setting so far is refitted. At least one is always scored.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from wiggleroom import RandomizedSearch
    >>> search = RandomizedSearch(Ridge(), {"alpha": loguniform(1e-3, 100)}, n_iter=50)
    >>> round(float(search.fit(*load_diabetes(return_X_y=True)).best_score_), 2)
    0.49
    """

    def __init__(
        self,
        estimator: Model,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        race: bool = True,
        time_limit: float | None = None,
        criterion: str = "error",
        method: str = "auto",
        scoring: Any = None,
        cv: Any = None,
        one_standard_error: bool = False,
        refit: Any = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        noise_variance: float | None = None,
        n_resamples: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.criterion = criterion
        self.method = method
        self.scoring = scoring
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.noise_variance = noise_variance
        self.n_resamples = n_resamples
        self.race = race
        self.time_limit = time_limit

    def _settings(self) -> list[Setting]:
        is_legacy = isinstance(self.random_state, np.random.RandomState)
        seed = self.random_state if is_legacy else draw_seed(self.random_state)
        settings = list(
            ParameterSampler(self.param_distributions, check_count("n_iter", self.n_iter), random_state=seed)
        )
        if not settings:
            raise ValueError("param_distributions is an empty list, so there is nothing to try.")
        return settings
