"""The standard panel, run on a user's table. `compare` loads this only once it has work to do."""

import sys

import numpy as np
from joblib import cpu_count

from wiggleroom._cli.compare_flags import Options
from wiggleroom._core.options import check_choice
from wiggleroom._panel.panel import NAMES
from wiggleroom._panel.standard_run import compare_standard
from wiggleroom._selection.comparison import Comparison
from wiggleroom._tables.limits import MIN_ROWS
from wiggleroom._tables.problem import Problem

# From this many cells on, more processes save more time than it takes to start them.
PARALLEL_CELLS = 100_000
MAX_DEFAULT_JOBS = 8


def model_names(models: str | None) -> list[str] | None:
    """The names that `--models` gives. None leaves the choice to the panel."""
    if models is None:
        return None
    names = [name.strip().lower() for name in models.strip(", ").split(",")]
    for name in names:
        check_choice("Each of --models", name, NAMES)
    return names


def run_panel(problem: Problem, names: list[str] | None, options: Options, *, for_report: bool) -> Comparison:
    jobs, test_size = options.jobs, options.test_size
    if jobs is None and options.scheduler is not None:
        jobs = -1
    elif jobs is None and problem.X.size > PARALLEL_CELLS:
        jobs = min(cpu_count(), MAX_DEFAULT_JOBS)
    n_rows = len(problem.y) if problem.weights is None else np.count_nonzero(problem.weights)
    if test_size is not None and round(n_rows * (1 - test_size)) < MIN_ROWS:
        raise ValueError(
            f"--test-size {test_size:g} leaves under {MIN_ROWS} of the {n_rows} rows to learn from."
        )
    return compare_standard(
        problem.X,
        problem.y,
        names=names,
        times=problem.times,
        file_rows=problem.file_rows,
        cv=options.cv,
        test_size=test_size,
        loss=options.loss,
        df=not options.no_df,
        follows_up=for_report,
        classify=problem.task == "classification",
        sample_weight=problem.weights,
        groups=problem.groups,
        criterion=options.criterion,
        random_state=options.seed,
        n_jobs=jobs,
        progress=sys.stderr.isatty(),
        time_limit=options.time_limit,
    )
