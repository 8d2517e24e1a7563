"""What each way of choosing makes of one split. Lists run over every setting of the panel, in order."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from selection_tables import Table
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from wiggleroom._measures.context import Context
from wiggleroom._measures.study import Study
from wiggleroom._measures.training import score_training
from wiggleroom._selection.candidates import read_entries

from wiggleroom import compare, default_models
from wiggleroom._core.fitting import seeded_clone
from wiggleroom._core.losses import LOSSES
from wiggleroom._measures.criteria import criteria_of
from wiggleroom._measures.df import estimate_df
from wiggleroom._measures.error import score_settings
from wiggleroom._measures.noise import Noise
from wiggleroom.vc._srm import srm_bound

N_RESAMPLES = 20  # The library's 200 would take longer than all the rest of the benchmark.
CRITERIA = {"GCV": "gcv", "Cp": "cp", "AIC": "aic", "BIC": "bic"}

Record = dict[str, Any]


class Split:
    """Each public method is one part of the work. `scores` in its record are what a method minimizes."""

    def __init__(self, table: Table, size: int, repeat: int) -> None:
        self.X, self.y, self.X_test, self.y_test = table.split(size, repeat)
        self.classify = table.task == "classification"
        self.panel = default_models(self.X, self.y, task=table.task)
        self.entries = read_entries(self.panel)
        self.loss = LOSSES["brier" if self.classify else "squared"]

    def default(self) -> Record:
        """Our pick, 10-fold's scores, and every setting's error on the test rows."""
        start = time.process_time()
        result = compare(self.panel, self.X, self.y, df=False)
        seconds = time.process_time() - start
        table, settings = result.table, result.settings
        ten_fold = [
            # A model without a shortcut has just been scored on these very folds.
            settings["error"][settings["name"] == name].tolist()
            if table["method"][name] == "kfold"
            else self._errors([name], self._context(cv=10))
            for name in self.panel
        ]
        return {
            "names": settings["name"].tolist(),
            "scores": {"default": settings["error"].tolist(), "10-fold": np.concatenate(ten_fold).tolist()},
            "seconds": {"default": seconds},
            "truth": self._test_errors(),
            "rows": {  # Best first.
                name: int(settings.index[(settings["name"] == name) & (settings["params"] == params)][0])
                for name, params in table["params"].dropna().items()
                if name in result.models
            },
            "tied": table.index[table["tied"]].tolist(),
            "methods": table["method"].to_dict(),
            "codes": {name: [doubt.code for doubt in row] for name, row in table["diagnostics"].items()},
            "own_error": table["error"].iloc[0],
            "selected_error": result.selected_error.value,
            "standard_error": result.selected_error.standard_error,
            "winner_error": self._test_error(result.best_model),
        }

    def five_fold(self) -> Record:
        return {"scores": {"5-fold": self._errors(self.panel, self._context(cv=5))}}

    def bootstrap(self) -> Record:
        start = time.process_time()
        errors = self._errors(self.panel, self._context(n_resamples=N_RESAMPLES), ".632+")
        return {"scores": {".632+": errors}, "seconds": {".632+": time.process_time() - start}}

    def criteria(self) -> Record:
        """As `compare(criterion=...)` ranks, but all from one simulation of the df, which each is charged."""
        start, context = time.process_time(), self._context()
        noise = Noise(context)
        values = pd.concat(self._judge(Study(context, *entry), noise) for entry in self.entries.values())
        seconds = time.process_time() - start
        return {"scores": values.to_dict("list"), "seconds": dict.fromkeys(values, seconds)}

    def grid_search(self) -> Record:
        """scikit-learn's own search, on the folds that `default` and `five_fold` use."""
        record: Record = {"scores": {}, "seconds": {}}
        scoring = "neg_brier_score" if self.classify else "neg_mean_squared_error"
        for count in (10, 5):
            cv = (StratifiedKFold if self.classify else KFold)(count, shuffle=True, random_state=0)
            start, name = time.process_time(), f"{count}-fold GridSearchCV"
            with warnings.catch_warnings(action="ignore"):
                searches = [
                    GridSearchCV(seeded_clone(model, 0), grid, scoring=scoring, cv=cv).fit(self.X, self.y)
                    for model, grid in self.panel.values()
                ]
            record["seconds"][name] = time.process_time() - start
            record["scores"][name] = [-s for each in searches for s in each.cv_results_["mean_test_score"]]
        return record

    def _context(self, X: Any = None, y: Any = None, **options: Any) -> Context:
        return Context.check(
            self.X if X is None else X,
            self.y if y is None else y,
            classify=self.classify,
            sample_weight=None,
            groups=None,
            random_state=0,
            n_jobs=None,
            progress=False,
            **options,
        )

    def _errors(self, names: Any, context: Context, method: str = "auto") -> list[float]:
        """What `compare` would put in `settings`, without its refit of each model on all rows."""
        studies = (Study(context, *self.entries[name]) for name in names)
        scores = (score_settings(study, [self.loss], method, Noise(context)) for study in studies)
        return np.concatenate([each.matrices[0].means for each in scores]).tolist()

    def _test_errors(self) -> list[float]:
        X, y = pd.concat([self.X, self.X_test]), np.concatenate([self.y, self.y_test])
        return self._errors(self.panel, self._context(X, y, cv=[np.split(np.arange(len(y)), [len(self.y)])]))

    def _test_error(self, model: Any) -> float:
        """Of a fitted model, by scikit-learn alone."""
        if self.classify:
            return brier_score_loss(self.y_test, model.predict_proba(self.X_test), labels=model.classes_)
        return mean_squared_error(self.y_test, model.predict(self.X_test))

    def _judge(self, study: Study, noise: Noise) -> pd.DataFrame:
        study.inspect()
        estimates = estimate_df(study, range(len(study)), noise)
        df = {position: each for position, each in estimates.items() if not isinstance(each, Exception)}
        values = pd.DataFrame(np.nan, index=range(len(study)), columns=[*CRITERIA, "SRM"])

        def apply_criteria(positions: list[int], fits: Any) -> None:
            for index, position in enumerate(positions):
                if position in df:
                    found = criteria_of(study, position, fits[[index]], df[position], noise)
                    for label, name in CRITERIA.items():
                        values.loc[position, label] = getattr(found, name)

        training = score_training(study, [LOSSES["zero_one"] if self.classify else self.loss], apply_criteria)
        n_settings = sum(len(settings) for _, settings in self.entries.values())
        for position, each in df.items():
            error = training.matrices[0].means[position]
            bound = srm_bound(study.at(position), study.data, error, each.value, n_settings)
            values.loc[position, "SRM"] = bound.value
        return values
