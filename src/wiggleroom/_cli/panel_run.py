"""The standard panel, run on a user's table. `compare` loads this only once it has work to do."""

import sys
from dataclasses import replace
from functools import partial

from joblib import cpu_count

from wiggleroom._core.data import Dataset
from wiggleroom._core.options import check_choice
from wiggleroom._core.splits import make_folds
from wiggleroom._measures.context import Context
from wiggleroom._panel.panel import NAMES, standard_panel
from wiggleroom._selection.candidates import Entry, read_entries
from wiggleroom._selection.compare import compare_in
from wiggleroom._selection.comparison import Comparison
from wiggleroom._selection.time_order import ExpandingFolds, count_latest
from wiggleroom._tables.limits import MIN_ROWS
from wiggleroom._tables.problem import Problem

# From this many cells on, more processes save more time than it takes to start them.
PARALLEL_CELLS = 100_000
MAX_DEFAULT_JOBS = 8


def model_names(models: str | None) -> list[str]:
    """The names that `--models` gives."""
    if models is None:
        return list(NAMES)
    names = [name.strip().lower() for name in models.strip(", ").split(",")]
    for name in names:
        check_choice("Each of --models", name, NAMES)
    return names


def run_panel(
    problem: Problem,
    names: list[str],
    *,
    criterion: str,
    loss: str | None,
    test_size: float | None,
    cv: int | None,
    df: bool,
    seed: int,
    jobs: int | None,
) -> Comparison:
    """The arguments are the flags of `wiggleroom compare`."""
    if jobs is None and problem.X.size > PARALLEL_CELLS:
        jobs = min(cpu_count(), MAX_DEFAULT_JOBS)
    context = Context.check(
        problem.X,
        problem.y,
        classify=problem.task == "classification",
        sample_weight=problem.weights,
        groups=problem.groups,
        random_state=seed,
        n_jobs=jobs,
        progress=sys.stderr.isatty(),
        cv=cv if problem.times is None else ExpandingFolds(problem.times),
    )
    if test_size is not None and round(context.data.n * (1 - test_size)) < MIN_ROWS:
        raise ValueError(
            f"--test-size {test_size:g} leaves under {MIN_ROWS} of the {context.data.n} rows to learn from."
        )
    if test_size is not None and problem.times is not None:
        test_size = count_latest(problem.times[context.data.rows], test_size)
    return compare_in(
        replace(context, file_rows=problem.file_rows),
        partial(_entries, names, context),
        criterion=criterion,
        df=df,
        test_size=test_size,
        loss=loss,
    )


def _entries(names: list[str], context: Context, data: Dataset) -> dict[str, Entry]:
    """The models that were asked for, with no more neighbors than every fold has rows to offer."""
    panel = standard_panel(data)
    if not context.leaves_out_rows:
        folds = make_folds(data, context.cv or context.n_folds, context.seed)
        fewest = min(len(fold.training_rows(data.n)) for fold in folds)
        grid = panel["neighbors"][1]
        grid["model__n_neighbors"] = [k for k in grid["model__n_neighbors"] if k <= fewest]
    return read_entries({name: entry for name, entry in panel.items() if name in names})
