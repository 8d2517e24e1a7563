"""What to expect of a search's pick."""

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.results import Estimate, number_or_none
from wiggleroom._core.uncertainty import Uncertainty
from wiggleroom._methods.uncertainty import FLEXIBLE_SHARE, df_share, follows_time, uncertainty_of
from wiggleroom._selection.picking import after_picking, correct_for_picking
from wiggleroom._selection.search_results import shortfalls
from wiggleroom._selection.search_run import SearchRun
from wiggleroom._selection.search_scores import SearchScores


def search_error(
    run: SearchRun, scores: SearchScores, name: str, best: int, df: float, diagnostics: tuple[Diagnostic, ...]
) -> Estimate:
    """A pick that is not the winner, as under the one-standard-error rule, can expect no better than it."""
    matrix, winner = scores.errors[name], int(shortfalls(scores, name).argmin())
    own = float(matrix.means[best])
    value = max(correct_for_picking(matrix, winner, matrix, run.seed), own)
    return Estimate(
        value=value,
        standard_error=number_or_none(matrix.standard_errors[best]),
        method="bias_corrected",
        exact=False,
        n_fits=scores.evaluation.n_fits,
        diagnostics=diagnostics,
        _uncertainty=after_picking(
            _uncertainty(run, scores, name, best, df), value - own, len(matrix.losses)
        ),
    )


def _uncertainty(run: SearchRun, scores: SearchScores, name: str, best: int, df: float) -> Uncertainty | None:
    matrix, evaluation, setup = scores.errors[name][[best]], scores.evaluation, run.scored
    if setup is None or not evaluation.losses:  # scikit-learn's own search scored it.
        n_classes = 0 if run.measured is None else run.measured.setup.data.n_classes
        return uncertainty_of(matrix, None, n_classes, FLEXIBLE_SHARE)
    loss, share = evaluation.losses[list(scores.errors).index(name)], df_share(evaluation, best, setup, df)
    return uncertainty_of(matrix, loss, setup.data.n_classes, share, ordered=follows_time(evaluation, setup))
