"""A search under a time limit, which takes its branches a few at a time, so that some are always finished."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from wiggleroom._core.losses import BaseLoss
from wiggleroom._core.predictions import Predictions
from wiggleroom._engine.candidate import Branch, Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, result_in_hand
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.held_out import try_shortcut

BRANCHES_AT_ONCE = 4


def heats(candidate: Candidate, setup: Setup) -> list[list[Branch]]:
    """The branches that are scored together: all, unless there is a time limit."""
    branches = candidate.branches
    if setup.deadline is None:
        return [branches]
    size = max(BRANCHES_AT_ONCE, setup.n_workers)
    return [branches[:1], *(branches[start : start + size] for start in range(1, len(branches), size))]


def shortcut_by_heats(
    candidate: Candidate, setup: Setup, losses: Sequence[BaseLoss]
) -> Plan[tuple[Evaluation | None, bool]]:
    """What the shortcut has scored, if anything; and whether it was refused, so that all need folds."""
    done: list[tuple[list[int], Evaluation]] = []
    is_refused = False
    with suppress(OutOfTime):
        for heat in heats(candidate, setup):
            found = yield from try_shortcut(replace(candidate, branches=heat), setup, losses)
            if not isinstance(found, Evaluation) or (done and not _are_alike(found, done[0][1])):
                is_refused = True
                break
            done.append(([position for branch in heat for position in branch.positions], found))
            yield from result_in_hand()
    return _merged(done, len(candidate)) if done else None, is_refused


def _are_alike(one: Evaluation, other: Evaluation) -> bool:
    same_rows = np.array_equal(one.matrices[0].columns, other.matrices[0].columns)
    return same_rows and (one.method == "oob") == (other.method == "oob")


def _merged(parts: Sequence[tuple[list[int], Evaluation]], n_settings: int) -> Evaluation:
    """Each part has arrays for all settings, of which its own positions count."""

    def joined(arrays: Sequence[Any]) -> Any:
        if any(array is None for array in arrays):
            return None
        whole = arrays[0].copy()
        for (positions, _), array in zip(parts, arrays, strict=True):
            whole[positions] = array[positions]
        return whole

    def united(name: str) -> dict[int, Any]:
        return {position: value for each in found for position, value in getattr(each, name).items()}

    found = [evaluation for _, evaluation in parts]
    predictions = [each.predictions for each in found if each.predictions is not None]
    unfinished = set(range(n_settings)).difference(*(positions for positions, _ in parts))
    return replace(
        found[0],
        method=min(each.method for each in found),  # "alo" if any is.
        matrices=[
            replace(matrices[0], losses=joined([matrix.losses for matrix in matrices]))
            for matrices in zip(*(each.matrices for each in found), strict=True)
        ],
        exact=all(each.exact for each in found),
        n_fits=sum(each.n_fits for each in found),
        predictions=Predictions(
            joined([each.values for each in predictions]), joined([each.proba for each in predictions])
        ),
        paths=united("paths"),
        failures=united("failures") | dict.fromkeys(unfinished, OutOfTime()),
        diagnostics=united("diagnostics"),
        guards=united("guards"),
    )
