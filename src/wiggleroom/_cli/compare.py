"""`wiggleroom compare`: the standard models, ranked on a user's table."""

from contextlib import nullcontext
from typing import Annotated, Literal

from cyclopts import Parameter

from wiggleroom._cli.inputs import FileName, Inputs

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Criterion = Literal["error", "aic", "aicc", "bic", "ric", "mdl", "dic", "cp", "gcv", "srm"]


def compare(
    inputs: Inputs = Inputs(),  # noqa: B008
    *,
    models: str | None = None,
    criterion: Criterion = "error",
    loss: str | None = None,
    test_size: float | None = None,
    cv: int | None = None,
    no_df: Flag = False,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None,
    scheduler: str | None = None,
    report: str | None = None,
    predict: FileName = None,
    output: str | None = None,
    blend: Flag = False,
    interval: float | None = None,
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    miss_cost: float | None = None,
    json: Flag = False,
) -> None:
    """Rank the standard models on a table, and say which to pick and what error to expect.

    Parameters
    ----------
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
    time_limit
        Seconds for the comparison. The cheapest models go first, and those that are unfinished are left out.
    seed
        For the folds and the models.
    jobs
        Processes to use; -1 for all cores. By default, several for a large table.
    scheduler
        The address of a Dask scheduler. Refits run on all of its workers, unless --jobs limits them.
    report
        Write a report to this HTML file.
    predict
        A file of new rows for the winner to predict. Needs --output.
    output
        The CSV file to write the predictions to.
    blend
        Use the blend of the models, not the single winner, for the predictions and the report's code.
    interval
        For regression: add the columns lower and upper to the predictions, to hold this share of new rows,
        such as 0.9.
    positive
        For two classes: the one to detect. It is predicted from the probability that gives the best F1.
    miss_cost
        With --positive: seek the least cost instead, where a miss costs as much as this many false alarms.
    json
        Print one JSON object instead of the table.
    """
    if (predict is None) != (output is None):
        raise ValueError("--predict NEW_FILE and --output FILE go together.")
    if test_size is not None and not 0 < test_size < 1:
        raise ValueError(f"--test-size must be a share between 0 and 1, such as 0.2; got {test_size:g}.")
    if cv is not None and (cv < 2 or inputs.time is not None):
        raise ValueError("--cv must be at least 2, and cannot go with --time, which has its own folds.")
    if not 0 <= seed < 2**31:
        raise ValueError(f"--seed must be from 0 to {2**31 - 1}; got {seed}.")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"--time-limit must be a number of seconds; got {time_limit:g}.")
    if jobs == 0:
        raise ValueError("--jobs must be at least 1, or -1 for all cores.")
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must be a share between 0 and 1, such as 0.9; got {interval:g}.")
    if interval is not None and predict is None:
        raise ValueError("--interval adds to the predictions, so it needs --predict NEW_FILE.")
    if miss_cost is not None and (positive is None or not 0 < miss_cost < float("inf")):
        raise ValueError("--miss-cost must be a positive number, and needs --positive LABEL.")

    from wiggleroom._cli.connection import connect
    from wiggleroom._cli.panel_run import model_names, run_panel
    from wiggleroom._cli.predicting import check_interval, find_positive, predictor_of
    from wiggleroom._core.loss_options import read_loss
    from wiggleroom._parallel.progress import announce
    from wiggleroom._report.console import print_notes
    from wiggleroom._report.terminal import print_comparison, print_comparison_json
    from wiggleroom._tables.features import use_notes
    from wiggleroom._tables.output import check_outputs
    from wiggleroom._tables.predictions import read_new_rows, write_predictions

    names, likely_task = model_names(models), None if loss is None else read_loss(loss).task
    check_outputs([report, output], [inputs.file, predict])
    with nullcontext() if scheduler is None else connect(scheduler):
        problem = inputs.load(likely_task or (None if interval is None else "regression"), for_panel=True)
        label = None if positive is None else find_positive(positive, problem)
        if interval is not None:
            check_interval(problem)
        with announce("Reading the new rows"):
            new_rows = None if predict is None else read_new_rows(predict, problem)
        if new_rows is not None:
            problem = problem.keeping(list(new_rows.X))
        notes = list(dict.fromkeys([*problem.notes, *(new_rows.notes if new_rows else ())]))
        print_notes(notes)

        with announce("Comparing"):
            comparison = run_panel(
                problem,
                names,
                criterion=criterion,
                loss=loss,
                test_size=test_size,
                cv=cv,
                df=not no_df,
                seed=seed,
                time_limit=time_limit,
                for_report=report is not None,
                jobs=-1 if scheduler and jobs is None else jobs,
            )
    uses = use_notes(problem.kinds)
    threshold = None
    if blend and comparison.blend is None:
        blend = False
        uses.append("There is no blend of these models, so --blend uses the winner.")
    notes += uses
    try:  # Files come first, since printing ends the command if nobody is reading.
        if label is not None:
            threshold = comparison.tune_threshold(label, miss_cost=miss_cost, blend=blend)
        if report is not None:
            from wiggleroom._cli.origin import find_origin
            from wiggleroom._report.html import write_report

            origin = find_origin(problem, file=inputs.file, example=inputs.example)
            write_report(
                report,
                comparison,
                source=problem.source,
                target=problem.target,
                notes=notes,
                origin=origin,
                blend=blend,
                threshold=threshold,
            )
        if new_rows is not None and output is not None:
            with announce("Predicting"):
                write_predictions(
                    output, new_rows, predictor_of(comparison, threshold, blend=blend), interval
                )
    finally:
        afterwards = [doubt.message for doubt in comparison.diagnostics]
        print_notes(uses + afterwards)
        if json:
            n_rows = len(problem.y)
            print_comparison_json(
                comparison, threshold, n_rows=n_rows, features=problem.features, notes=notes + afterwards
            )
        else:
            print_comparison(comparison, threshold, source=problem.source, target=problem.target)
