"""One model, at one or many settings, on one set of rows. It remembers its fits on all of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wiggleroom._core.data import Dataset, take_rows
from wiggleroom._core.design import count_columns
from wiggleroom._core.diagnostics import Diagnostic, merge
from wiggleroom._core.fitting import STOPPED_EARLY, falls_short, fit_in_place, weight_keyword, will_offer
from wiggleroom._core.losses import Loss
from wiggleroom._core.predictions import Predictions
from wiggleroom._core.types import Features, Floats, Model, Setting
from wiggleroom._families.small_weights import small_weight_diagnostics
from wiggleroom._measures.branches import Branch, plan_branches
from wiggleroom._measures.context import Context
from wiggleroom._measures.fits import Outcome, predict_branch, predict_model
from wiggleroom._measures.survey import Survey, audit_rows, survey_branch
from wiggleroom._parallel.isolation import limit_threads

WEIGHTS_IGNORED = Diagnostic(
    "weights-ignored", "The model takes no sample weights. It was fitted without them, and scored with them."
)


@dataclass(frozen=True, eq=False)
class Refit:
    """The user's own model, fitted on all rows."""

    model: Model
    doubts: tuple[Diagnostic, ...]


class Study:
    """Settings are known by their position in `settings`. `label` names the study in progress bars."""

    def __init__(
        self, context: Context, model: Model, settings: Sequence[Setting] = ({},), label: str = ""
    ) -> None:
        self.context, self.data, self.model, self.settings = context, context.data, model, list(settings)
        self.branches = plan_branches(model, self.settings, context.seed)
        self.label = label or self.branches[0].name
        self._places = {
            position: (branch, index)
            for branch in self.branches
            for index, position in enumerate(branch.positions)
        }
        self._surveys: dict[Branch, Survey] = {}
        self._refits: dict[int, Refit] = {}

    def __len__(self) -> int:
        return len(self.settings)

    def offers(self, method: str) -> bool:
        """Whether the model has this method at every setting."""
        return all(will_offer(branch.model, method) for branch in self.branches)

    def branch_of(self, position: int) -> Branch:
        return self._places[position][0]

    def at(self, position: int) -> Model:
        """An unfitted copy of the model at one setting."""
        branch, index = self._places[position]
        return branch.at(index)

    def branches_for(self, positions: Collection[int]) -> list[Branch]:
        """The branches, cut down to these settings."""
        cuts = (b.only([i for i, p in enumerate(b.positions) if p in positions]) for b in self.branches)
        return [branch for branch in cuts if branch.positions]

    def survey(self, branches: Sequence[Branch], losses: Sequence[Loss] = ()) -> list[Survey]:
        """Fit these branches' paths on all rows. Without losses, an earlier survey will do."""
        due = [branch for branch in branches if losses or branch not in self._surveys]
        tasks = [(branch, losses) for branch in due]
        surveys = self.context.runner.map(survey_branch, self.data, tasks, f"{self.label}: all rows")
        self._surveys.update(zip(due, surveys, strict=True))
        return [self._surveys[branch] for branch in branches]

    def inspect(self) -> None:
        """Gather the families' doubts about the fits, also behind steps that see y."""
        covered = [branch for branch in self.branches if branch.covered]
        self.survey([b for b in covered if b.family.has_df or b.family.prior(b.anatomy.last) == "flat"])

    def count_columns(self, position: int) -> int:
        """The columns offered to the model: after any encoding or expansion, and before any selection."""
        branch = self.branch_of(position)
        survey = self._surveys.get(branch, Survey())
        return survey.n_columns if branch.sees_through and survey.n_columns else count_columns(self.data.X)

    def formula_df(self, precise: Collection[int] = ()) -> Floats:
        """Each setting's df, NaN where there is no formula. Only those in `precise` are never rough."""
        df = np.full(len(self), np.nan)
        branches = [branch for branch in self.branches if branch.sees_through and branch.family.has_df]
        for branch, survey in zip(branches, self.survey(branches), strict=True):
            if survey.df is not None:
                df[branch.positions] = survey.df
            if survey.df_is_rough:
                alone = [
                    branch.only([i]) for i, position in enumerate(branch.positions) if position in precise
                ]
                for single, found in zip(alone, self.survey(alone), strict=True):
                    df[single.positions] = np.nan if found.df is None else found.df
        return df

    def doubts(self, position: int) -> tuple[Diagnostic, ...]:
        """What the fits so far have shown about one setting."""
        branch, index = self._places[position]
        ignored = self.data.weight is not None and weight_keyword(branch.model) is None
        return merge(
            [WEIGHTS_IGNORED] if ignored else small_weight_diagnostics(branch.model, self.data.weight),
            self._surveys[branch].doubts.get(index, ()) if branch in self._surveys else (),
            self._refits[position].doubts if position in self._refits else (),
        )

    def audit(self, position: int) -> None:
        """Where formulas described the optimum, check that the model's own solver reaches it."""
        branch = self.branch_of(position)
        if branch in self._surveys and self._surveys[branch].audit is not None:
            self.refit(position)

    def refit(self, position: int) -> Refit:
        if position not in self._refits:
            branch, index = self._places[position]
            survey = self._surveys.get(branch, Survey())
            model = survey.estimators.get(index)
            doubts: tuple[Diagnostic, ...] = ()
            if model is None:
                label = f"{self.label}: final fit"
                [(model, doubts)] = self.context.runner.map(_fit, self.data, [branch.at(index)], label)
                if survey.audit is not None:
                    doubts = self._compare_with_optimum(model, survey.audit[[index]])
            if any(doubt.code == "separation" for doubt in survey.doubts.get(index, ())):
                doubts = ()  # There is no optimum to converge to.
            self._refits[position] = Refit(model, doubts)
        return self._refits[position]

    def predict(self, position: int, X: Features, needs: Collection[str]) -> Predictions:
        """What the model's own fit on all rows predicts."""
        with limit_threads(self.context.runner.one_thread):
            return predict_model(self.refit(position).model, X, self.data.classes, self.data.classes, needs)

    def fitted(self, needs: Collection[str]) -> Iterator[Outcome]:
        """Every setting's predictions for the rows that it was fitted on."""
        if len(self) == 1:
            yield Outcome(served=[0], predictions=[self.predict(0, self.data.X, needs)], n_fits=1)
        else:
            tasks = [(branch, needs) for branch in self.branches]
            yield from self.context.runner.map(_predict_own_rows, self.data, tasks, f"{self.label}: fitting")

    def _compare_with_optimum(self, model: Model, optimum: Predictions) -> tuple[Diagnostic, ...]:
        rows, classes = audit_rows(self.data.n), self.data.classes
        needs = ["values" if optimum.proba is None else "proba"]
        own = predict_model(model, take_rows(self.data.X, rows), classes, classes, needs)
        y, reached, best = self.data.target[rows], own.values[0], optimum.values[0]
        if own.proba is not None and optimum.proba is not None:
            y, reached, best = np.eye(self.data.n_classes)[y], own.proba[0], optimum.proba[0]
        return (STOPPED_EARLY,) if falls_short(reached, best, y) else ()


def raise_first(failures: Iterable[Exception]) -> None:
    """Raise a failure of the user's model as it came."""
    for failure in failures:
        raise failure


def _fit(data: Dataset, model: Model) -> tuple[Model, tuple[Diagnostic, ...]]:
    return model, fit_in_place(model, data)


def _predict_own_rows(data: Dataset, task: tuple[Branch, Collection[str]]) -> Outcome:
    branch, needs = task
    return predict_branch(branch, data, [data.X], data.classes, needs)
