"""One `fit` of a search: its checked inputs, and the choice between our measures and plain refits."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.utils import indexable
from sklearn.utils.multiclass import type_of_target

from wiggleroom._core.data import check_data, check_features, count_rows
from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.fitting import (
    draw_seed,
    fit_arguments,
    kind_of,
    seeded_clone,
    seeded_grid,
    seeded_splitter,
    solver_diagnostics,
    weight_keyword,
    without_routing,
)
from wiggleroom._core.routing import requested, route_search
from wiggleroom._core.splits import make_folds
from wiggleroom._core.types import Features, Floats, Model, Setting
from wiggleroom._families.zero_weights import ignores_zero_weights
from wiggleroom._measures.branches import configure, variants
from wiggleroom._measures.context import Context, is_pairwise
from wiggleroom._measures.noise import Noise
from wiggleroom._measures.study import WEIGHTS_IGNORED, Study
from wiggleroom._selection.scoring import Metric, list_scorers, metric_for, name_scorers
from wiggleroom._selection.trials import Trial, try_by_criterion, try_by_measures, try_by_refits

N_FOLDS = 5


class SearchRun:
    """`study` is None without a single y, and with a precomputed kernel or fit parameters."""

    def __init__(
        self,
        search: Any,
        settings: list[Setting],
        X: Features,
        y: Any,
        groups: Any,
        sample_weight: Any,
        params: dict[str, Any],
    ) -> None:
        self._search, self._settings = search, settings
        self._X, self._y, self._groups = check_features(X), y, groups
        self.seed = draw_seed(search.random_state)
        self._model = seeded_clone(search.estimator, self.seed)
        scorers = list_scorers(self._model, search.scoring)
        self._routed = route_search(self._model, scorers, search.cv, groups, sample_weight, params)
        self._params, self._weight = self._routed.params, self._routed.weight
        self._cv = search.cv
        if not (self._cv is None or isinstance(self._cv, Integral | str)):
            self._cv = seeded_splitter(self._cv, self.seed)
            if hasattr(self._cv, "split"):  # On all rows, so that the folds are those of GridSearchCV.
                others = dict(self._routed.split)
                self._cv = self._cv.split(*indexable(self._X, y, others.pop("groups")), **others)
        self.study = self._plan() if self._is_measurable() else None
        self._scored = self.study  # The study whose fits were scored, or None after plain refits.

    @cached_property
    def noise(self) -> Noise:
        return Noise(self.require_study("This option").context, self._search.noise_variance)

    def require_study(self, option: str) -> Study:
        if self.study is None:
            raise ValueError(
                f"{option} needs a regressor or a classifier with one column of y, no precomputed kernel "
                "and no fit parameters but sample_weight."
            )
        return self.study

    def try_settings(self) -> Trial:
        search = self._search
        if search.criterion != "error":
            return try_by_criterion(self.require_study("A criterion"), search.criterion, self.noise)
        if self.study is not None:
            scorers = sorted(name_scorers(search.scoring).items(), key=lambda item: item[0] != search.refit)
            classify = self.study.data.n_classes > 0
            branches, y = self.study.branches, self._y
            found = {name: metric_for(scorer, branches, classify, y) for name, scorer in scorers}
            if len(metrics := {name: metric for name, metric in found.items() if metric}) == len(found):
                error_score = np.nan if search.error_score == "raise" else search.error_score
                self._scored = self._with_zero_weights(self.study, metrics)
                return try_by_measures(
                    self._scored,
                    metrics,
                    search.method if self._scored is self.study else "kfold",
                    self.noise,
                    with_training=search.return_train_score,
                    error_score=error_score,
                )
        if search.method not in ("auto", "kfold"):
            raise ValueError(
                f"This scorer or these inputs need refits on folds, not method={search.method!r}."
            )
        if self.study is not None and self.study.data.n < self.study.context.n_input:
            self._scored = None
        return self._try_plainly()

    def free_df(self, trial: Trial) -> Floats:
        """Each setting's df where it has a formula or was simulated anyway, else NaN."""
        df = np.full(len(self._settings), np.nan) if self.study is None else self.study.formula_df()
        df[list(trial.df)] = list(trial.df.values())
        return df

    def refit(self, position: int) -> tuple[Model, tuple[Diagnostic, ...]]:
        """The user's estimator at one setting, fitted on all rows."""
        if self._scored is not None and np.asarray(self._y).ndim == 1:
            refit = self._scored.refit(position)
            return refit.model, refit.doubts
        model = seeded_clone(configure(self._model, self._settings[position]), self.seed)
        arguments, by_step_name = fit_arguments(model, self._weight, None if self._params else self._groups)
        with solver_diagnostics() as doubts, without_routing(by_step_name):
            model.fit(self._X, *([] if self._y is None else [self._y]), **(self._routed.fit | arguments))
        return model, tuple(doubts)

    @cached_property
    def _kind(self) -> str | None:
        """``"classifier"`` or ``"regressor"``, if every setting is known to be one."""
        search, kinds = self._search, {kind_of(model) for model in variants(self._model, self._settings)}
        needs_measures = search.one_standard_error or search.criterion != "error"
        if kinds == {None} and (needs_measures or search.method not in ("auto", "kfold")):
            return "regressor" if hasattr(self._model, "predict") else None  # As `assess` takes it.
        return kinds.pop() if kinds in ({"classifier"}, {"regressor"}) else None

    def _is_measurable(self) -> bool:
        if self._params or self._kind is None:
            return False
        kernels = (
            value == "precomputed" for s in self._settings for value in s.values() if isinstance(value, str)
        )
        return (
            np.asarray(self._y).shape[1:] in ((), (1,)) and not is_pairwise(self._model) and not any(kernels)
        )

    def _plan(self) -> Study:
        search = self._search
        context = Context.check(
            self._X,
            self._y,
            classify=self._kind == "classifier",
            sample_weight=self._weight,
            groups=self._groups,
            random_state=self.seed,
            n_jobs=search.n_jobs,
            progress=search.verbose > 0,
            cv=self._cv,
            n_resamples=search.n_resamples,
        )
        self._cv = context.cv
        runner = replace(context.runner, pre_dispatch=search.pre_dispatch)
        return Study(replace(context, runner=runner, n_folds=N_FOLDS), self._model, self._settings)

    def _with_zero_weights(self, study: Study, metrics: dict[str, Metric]) -> Study:
        """The study on all rows, as `GridSearchCV` has them, wherever those of weight zero could matter."""
        context = study.context
        if study.data.n == context.n_input or self._search.method not in ("auto", "kfold"):
            return study
        data = check_data(self._X, self._y, classify=study.data.n_classes > 0, groups=self._groups)
        data = replace(data, weight=np.asarray(self._weight, dtype=np.float64).ravel())
        by_row = all(metric.loss.per_row for metric in metrics.values())
        if by_row and all(ignores_zero_weights(branch.model, data) for branch in study.branches):
            return study
        return Study(replace(context, data=data), self._model, self._settings)

    def _try_plainly(self) -> Trial:
        search = self._search
        plain = GridSearchCV(
            _with_tags(self._model),
            seeded_grid([{name: [value] for name, value in s.items()} for s in self._settings], self.seed),
            scoring=search.scoring,
            cv=self._plain_folds(),
            refit=False,
            n_jobs=search.n_jobs,
            verbose=search.verbose,
            pre_dispatch=search.pre_dispatch,
            error_score=search.error_score,
            return_train_score=search.return_train_score,
        )
        with without_routing(self._weight is not None and not self._routed.follows_requests):
            trial = try_by_refits(plain, self._X, self._y, self._plain_params())
        if self.study is not None:
            trial.notes += self.study.context.duplicates
        if self._weight is not None and "sample_weight" not in self._plain_params():
            used = "the fit only" if weight_keyword(self._model) else "nothing"
            message = f"With this scorer and this model, sample_weight is used for {used}."
            trial.notes += (replace(WEIGHTS_IGNORED, message=message),)
        return trial

    def _plain_folds(self) -> list[Any]:
        if not (self._cv is None or isinstance(self._cv, Integral | str)):
            return list(self._cv)
        rows = np.arange(count_rows(self._X))
        stratify = (
            self._y is not None
            and self._kind == "classifier"
            and type_of_target(self._y) in ("binary", "multiclass")
        )
        data = check_data(rows, self._y if stratify else rows, classify=stratify, groups=self._groups)
        folds = make_folds(data, N_FOLDS if self._cv is None else self._cv, self.seed)
        return [(fold.training_rows(data.n), fold.test) for fold in folds]

    def _plain_params(self) -> dict[str, Any]:
        keyword = "sample_weight" if self._routed.follows_requests else weight_keyword(self._model)
        params = self._params | requested(self._model, "fit", {"groups": self._groups})
        return params if self._weight is None or keyword is None else params | {keyword: self._weight}


def _with_tags(model: Model) -> Model:
    """`GridSearchCV` refuses a model that has no tags, so it is shown a subclass with the default ones."""
    if hasattr(model, "__sklearn_tags__"):
        return model
    return type(type(model).__name__, (type(model), BaseEstimator), {})(**model.get_params(deep=False))
