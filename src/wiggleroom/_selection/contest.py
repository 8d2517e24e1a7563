"""Tunes all the candidates of a comparison side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wiggleroom._core.losses import BaseLoss
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, attempt, ready, together
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.error import score_settings
from wiggleroom._selection.familiar import with_familiar
from wiggleroom._selection.tune import Depth, Tuned, tune


@dataclass(eq=False)
class _Unfinished(OutOfTime):
    """Time ran out on some of a candidate's settings."""

    candidate: Candidate
    evaluation: Evaluation


def tune_all(
    candidates: Sequence[Candidate], setup: Setup, loss: BaseLoss, depth: Depth
) -> tuple[list[Tuned], dict[str, Exception]]:
    """Those that worked, in order, and by name why the others did not."""

    def tune_one(candidate: Candidate) -> Plan[Tuned | Exception]:
        scoring = score_settings(candidate, setup, with_familiar(loss, candidate, setup.data))
        return attempt(tune(candidate, setup, _only_whole(candidate, scoring), depth))

    found = setup.run(together(*map(tune_one, candidates)))
    results = {candidate.name: result for candidate, result in zip(candidates, found, strict=True)}
    partial = [
        each for each in found if isinstance(each, _Unfinished) and np.isfinite(each.evaluation.errors).any()
    ]
    if partial and not any(isinstance(each, Tuned) for each in found):  # The best setting so far must do.
        best = min(partial, key=lambda each: np.nanmin(each.evaluation.errors))
        results[best.candidate.name] = setup.run(
            attempt(tune(best.candidate, setup, ready(best.evaluation), "error"))
        )
    failures = {name: each for name, each in results.items() if isinstance(each, Exception)}
    return [each for each in results.values() if isinstance(each, Tuned)], failures


def _only_whole(candidate: Candidate, scoring: Plan[Evaluation]) -> Plan[Evaluation]:
    evaluation = yield from scoring
    if evaluation.is_unfinished:
        raise _Unfinished(candidate, evaluation)
    return evaluation
