"""The flags of `wiggleroom compare` beyond its table, and what can be checked of them before any work."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from wiggleroom._cli.groups import COMMON, PREDICTIONS, RANKING, RUNNING, Flag
from wiggleroom._cli.inputs import FileName

Criterion = Literal["error", "aic", "aicc", "bic", "ric", "mdl", "dic", "cp", "gcv", "srm"]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What to make of the comparison.

    Parameters
    ----------
    report
        Write a report to this HTML file.
    predict
        A file of new rows for the winner to predict. Needs --output.
    output
        The CSV file to write the predictions to.
    save
        Save the winner to this file, for `wiggleroom predict`.
    json
        Print one JSON object instead of the table.
    blend
        Use the blend of the models, not the single winner, for the predictions, the saved file and the
        report's code.
    interval
        For regression: add the columns lower and upper to the predictions, to hold this share of new rows,
        such as 0.9.
    positive
        For two classes: the one to detect. It is predicted from the probability that gives the best F1.
    miss_cost
        With --positive: seek the least cost instead, where a miss costs as much as this many false alarms.
    """

    report: Annotated[str | None, COMMON] = None
    predict: Annotated[FileName, COMMON] = None
    output: Annotated[str | None, COMMON] = None
    save: Annotated[str | None, COMMON] = None
    json: Annotated[Flag, COMMON] = False
    blend: Annotated[Flag, PREDICTIONS] = False
    interval: Annotated[float | None, PREDICTIONS] = None
    positive: Annotated[str | None, PREDICTIONS, Parameter(allow_leading_hyphen=True)] = None
    miss_cost: Annotated[float | None, PREDICTIONS] = None

    def check(self) -> None:
        if (self.predict is None) != (self.output is None):
            raise ValueError("--predict NEW_FILE and --output FILE go together.")
        check_share("--interval", self.interval, like=0.9)
        if self.interval is not None and self.predict is None and self.save is None:
            raise ValueError("--interval adds to the predictions, so it needs --predict NEW_FILE.")
        if self.miss_cost is not None and (self.positive is None or not 0 < self.miss_cost < float("inf")):
            raise ValueError("--miss-cost must be a positive number, and needs --positive LABEL.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """How to compare.

    Parameters
    ----------
    time_limit
        Seconds for the comparison. The cheapest models go first, and those that are unfinished are left out.
    models
        Only these, with commas between them: baseline, linear, ridge, lasso, splines, neighbors, tree,
        forest, boosting, deep_boosting, kernel, log_splines, log_kernel, log_boosting.
    criterion
        What ranks the models.
    loss
        For regression: squared (the default), absolute, pinball:0.9, poisson, gamma or tweedie:1.5. For
        classification: brier (the default), zero_one, log_loss, roc_auc or average_precision.
    test_size
        Set this share of the rows aside first, and score the winner on them once.
    cv
        Score every model on this many shuffled folds, instead of by its own quickest method.
    no_df
        Skip the degrees of freedom, which saves refits.
    seed
        For the folds and the models.
    jobs
        Processes to use; -1 for all cores. By default, several for a large table.
    scheduler
        The address of a Dask scheduler. Refits run on all of its workers, unless --jobs limits them.
    """

    time_limit: Annotated[float | None, COMMON] = None
    models: Annotated[str | None, RANKING] = None
    criterion: Annotated[Criterion, RANKING] = "error"
    loss: Annotated[str | None, RANKING] = None
    test_size: Annotated[float | None, RANKING] = None
    cv: Annotated[int | None, RANKING] = None
    no_df: Annotated[Flag, RANKING] = False
    seed: Annotated[int, RUNNING] = 0
    jobs: Annotated[int | None, RUNNING, Parameter(allow_leading_hyphen=True)] = None
    scheduler: Annotated[str | None, RUNNING] = None

    def check(self, *, has_time: bool) -> None:
        check_share("--test-size", self.test_size, like=0.2)
        if self.cv is not None and (self.cv < 2 or has_time):
            raise ValueError("--cv must be at least 2, and cannot go with --time, which has its own folds.")
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"--seed must be from 0 to {2**31 - 1}; got {self.seed}.")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise ValueError(f"--time-limit must be a number of seconds; got {self.time_limit:g}.")
        if self.jobs == 0:
            raise ValueError("--jobs must be at least 1, or -1 for all cores.")


def check_share(flag: str, value: float | None, *, like: float) -> None:
    if value is not None and not 0 < value < 1:
        raise ValueError(f"{flag} must be a share between 0 and 1, such as {like}; got {value:g}.")
