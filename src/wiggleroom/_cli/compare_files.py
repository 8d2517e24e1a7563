"""The files that `wiggleroom compare` writes. What each one needs is imported only if it was asked for."""

from collections.abc import Sequence

from wiggleroom._cli.compare_flags import Outputs
from wiggleroom._cli.inputs import Inputs
from wiggleroom._cli.predicting import predictor_of
from wiggleroom._parallel.progress import announce
from wiggleroom._selection.comparison import Comparison
from wiggleroom._selection.threshold import Threshold
from wiggleroom._tables.predictions import NewRows, write_predictions
from wiggleroom._tables.problem import Problem


def write_files(
    outputs: Outputs,
    inputs: Inputs,
    problem: Problem,
    comparison: Comparison,
    *,
    threshold: Threshold | None,
    new_rows: NewRows | None,
    notes: Sequence[str],
) -> None:
    """The model is saved before the predictions, so that if they are refused, no refit is needed."""
    if outputs.report is not None:
        from wiggleroom._cli.origin import find_origin
        from wiggleroom._report.html import write_report

        write_report(
            outputs.report,
            comparison,
            source=problem.source,
            target=problem.target,
            notes=notes,
            origin=find_origin(problem, file=inputs.file, example=inputs.example),
            blend=outputs.blend,
            threshold=threshold,
        )
    if outputs.save is None and outputs.output is None:
        return
    predictor = predictor_of(comparison, threshold, blend=outputs.blend)
    if outputs.save is not None:
        with announce("Saving"):
            from wiggleroom._saved.archive import save

            save(outputs.save, predictor, "the blend" if outputs.blend else comparison.best, problem)
    if new_rows is not None and outputs.output is not None:
        with announce("Predicting"):
            write_predictions(outputs.output, new_rows, predictor, outputs.interval)
