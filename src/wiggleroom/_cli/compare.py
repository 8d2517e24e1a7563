"""`wiggleroom compare`: the standard models, ranked on a user's table."""

from contextlib import nullcontext
from dataclasses import replace

from wiggleroom._cli.compare_flags import Options, Outputs
from wiggleroom._cli.inputs import Inputs


def compare(
    inputs: Inputs = Inputs(),  # noqa: B008
    *,
    outputs: Outputs = Outputs(),  # noqa: B008
    options: Options = Options(),  # noqa: B008
) -> None:
    """Rank the standard models on a table, and say which to pick and what error to expect."""
    outputs.check()
    options.check(has_time=inputs.time is not None)

    from wiggleroom._cli.compare_files import write_files
    from wiggleroom._cli.connection import connect
    from wiggleroom._cli.panel_run import model_names, run_panel
    from wiggleroom._cli.predicting import check_interval, find_positive
    from wiggleroom._core.loss_options import read_loss
    from wiggleroom._parallel.progress import announce
    from wiggleroom._report.console import print_notes
    from wiggleroom._report.terminal import print_comparison, print_comparison_json
    from wiggleroom._tables.features import use_notes
    from wiggleroom._tables.output import check_outputs
    from wiggleroom._tables.predictions import read_new_rows

    names = model_names(options.models)
    likely_task = None if outputs.interval is None else "regression"
    if options.loss is not None:
        likely_task = read_loss(options.loss).task
    check_outputs([outputs.report, outputs.output], [inputs.file, outputs.predict], saved=outputs.save)
    with nullcontext() if options.scheduler is None else connect(options.scheduler):
        problem = inputs.load(likely_task, for_panel=True)
        label = None if outputs.positive is None else find_positive(outputs.positive, problem)
        if outputs.interval is not None:
            check_interval(problem)
        with announce("Reading the new rows"):
            new_rows = None if outputs.predict is None else read_new_rows(outputs.predict, problem)
        if new_rows is not None:
            problem = problem.keeping(list(new_rows.X))
        notes = list(dict.fromkeys([*problem.notes, *(new_rows.notes if new_rows else ())]))
        print_notes(notes)

        with announce("Comparing"):
            comparison = run_panel(problem, names, options, for_report=outputs.report is not None)
    uses, threshold = use_notes(problem.kinds), None
    if outputs.blend and comparison.blend is None:
        outputs = replace(outputs, blend=False)
        uses.append("There is no blend of these models, so --blend uses the winner.")
    if outputs.interval is not None and outputs.save is not None:
        uses.append("A saved file holds every level, so give --interval to wiggleroom predict too.")
    notes += uses
    try:  # Files come first, since printing ends the command if nobody is reading.
        if label is not None:
            threshold = comparison.tune_threshold(label, miss_cost=outputs.miss_cost, blend=outputs.blend)
        write_files(outputs, inputs, problem, comparison, threshold=threshold, new_rows=new_rows, notes=notes)
    finally:
        afterwards = [each.message for each in comparison.diagnostics]
        print_notes(uses + afterwards)
        if outputs.json:
            n_rows = len(problem.y)
            print_comparison_json(
                comparison, threshold, n_rows=n_rows, features=problem.features, notes=notes + afterwards
            )
        else:
            print_comparison(comparison, threshold, source=problem.source, target=problem.target)
