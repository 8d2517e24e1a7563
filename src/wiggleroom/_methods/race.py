"""Scores settings fold by fold, and gives no more folds to those that are clearly behind.

Who stops depends on the losses alone, never on a clock, so results stay repeatable.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import t as student

from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BaseLoss, Truth
from wiggleroom._core.splits import Fold, is_ordered
from wiggleroom._core.types import Mask
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, result_in_hand
from wiggleroom._engine.setup import Setup
from wiggleroom._engine.task import FitResult
from wiggleroom._methods.folds import Scored, fit_folds, pool_folds
from wiggleroom._methods.heats import heats
from wiggleroom._methods.held_out import after_attempt, folds_for, name_folds, try_shortcut
from wiggleroom._parallel.isolation import recorded_warnings

CONFIDENCE = 0.9938  # 2.5 standard errors, and more where they rest on few rows, groups or folds.
MIN_ROWS_TO_TURN = 200  # On a smaller fold, a curve turns by chance.
BLOCK_ROWS, MAX_BLOCKS = 40, 8


@dataclass(frozen=True, kw_only=True)
class Rules:
    """When a setting stops.

    Attributes
    ----------
    margin
        It must be clearly behind by more than this share of the leader's error.
    min_rows
        Nothing stops before this many rows have been scored.
    looks
        The shares of the folds after which to decide. None means after each.
    by_branch
        Whether a path's settings stop only together, so that its curve stays whole. The first fold then
        also sets how far a booster runs.
    """

    margin: float
    min_rows: int
    looks: tuple[float, ...] | None
    by_branch: bool


# A search wants only its winner. A comparison wants the near misses too, for its ties and its blend.
SEARCH = Rules(margin=0.0, min_rows=20, looks=None, by_branch=False)
COMPARISON = Rules(margin=0.05, min_rows=60, looks=(0.2, 0.4), by_branch=True)


@dataclass(frozen=True, eq=False)
class Course:
    """The folds, and their numbers in the order in which they are run: a `leg` between each two decisions."""

    folds: Sequence[Fold]
    legs: Sequence[Sequence[int]]
    rules: Rules

    @classmethod
    def plan(cls, setup: Setup, loss: BaseLoss, rules: Rules) -> "Course":
        folds = folds_for(setup, loss)
        order, ordered = list(range(len(folds))), is_ordered(folds, setup.data.n)
        if ordered:  # The latest fold trains on the most rows, and is most like the final fit.
            order.sort(key=lambda number: -folds[number].test.min())
        looks = (
            range(1, len(folds)) if rules.looks is None else [round(len(folds) * at) for at in rules.looks]
        )
        rows = np.cumsum([0, *(len(folds[number].test) for number in order)])
        ends = sorted({end for end in looks if rows[end] >= rules.min_rows} | {len(folds)})
        return cls(folds, [order[start:end] for start, end in zip([0, *ends], ends, strict=False)], rules)

    def so_far(self, n_legs: int) -> list[int]:
        return sorted(number for leg in self.legs[:n_legs] for number in leg)


@dataclass(frozen=True, kw_only=True, eq=False)
class Entrant:
    """A candidate in a race, whose `live` settings have run the first `n_legs`."""

    candidate: Candidate
    losses: Sequence[BaseLoss]
    live: frozenset[int]
    scored: tuple[Scored, ...] = ()
    n_legs: int = 0

    def evaluation(self, course: Course, setup: Setup) -> Evaluation:
        """On the folds run so far. A setting that lacks some of them has no error."""
        numbers = course.so_far(self.n_legs)
        scored = [(numbers.index(number), result) for number, result in self.scored if number in numbers]
        folds, count = [course.folds[number] for number in numbers], len(self.candidate)
        found = pool_folds(scored, count, setup.data, self.losses, folds, name_folds(course.folds))
        n_scored = np.bincount([each for _, result in scored for each in result.served], minlength=count)
        stopped = frozenset(np.flatnonzero(n_scored < len(numbers)).tolist()) - found.failures.keys()
        return replace(
            found, stopped=stopped, matrices=[each.without(list(stopped)) for each in found.matrices]
        )


def run_leg(entrant: Entrant, course: Course, setup: Setup) -> Plan[Entrant]:
    """`entrant` after its next leg, less the settings that failed or that lie past a booster's turn."""
    candidate, numbers = entrant.candidate, course.legs[entrant.n_legs]
    folds = [(number, course.folds[number]) for number in numbers]
    is_first, is_large = entrant.n_legs == 0, min(len(fold.test) for _, fold in folds) >= MIN_ROWS_TO_TURN
    can_turn = any(branch.family.finds_turn(branch.anatomy.last) for branch in candidate.branches)
    turns = course.rules.by_branch and is_first and is_large and can_turn
    live, scored = entrant.live, entrant.scored
    for batch, until_turned in [(folds[:1], True), (folds[1:], False)] if turns else [(folds, False)]:
        branches, label = candidate.branches_for(live), f"{candidate.name}: folds"
        found = yield from fit_folds(branches, setup, entrant.losses, batch, label, until_turned=until_turned)
        counts = np.bincount(
            [each for _, result in found for each in result.served], minlength=len(candidate)
        )
        live, scored = frozenset(each for each in live if counts[each] == len(batch)), (*scored, *found)
    return replace(entrant, live=live, scored=scored, n_legs=entrant.n_legs + 1)


def clearly_behind(matrices: Sequence[LossMatrix], rules: Rules) -> list[Mask]:
    """For each matrix's settings, whether they are clearly behind the best of all, on the rows of all."""
    joined = LossMatrix.join(matrices)
    behind, n_units = (
        np.zeros(len(joined.losses), dtype=bool),
        len(joined.totals()[1]) if joined.columns.size else 0,
    )
    if n_units > 1 and np.isfinite(joined.means).any():
        leader = int(np.nanargmin(joined.means))
        gaps = joined.minus(leader)
        least = gaps.means - student.ppf(CONFIDENCE, n_units - 1) * gaps.standard_errors
        behind = least > (rules.margin + 1e-9) * abs(joined.means[leader])
    return np.split(behind, np.cumsum([len(matrix.losses) for matrix in matrices])[:-1])


def survivors(entrant: Entrant, behind: Mask, rules: Rules) -> frozenset[int]:
    ahead = frozenset(position for position in entrant.live if not behind[position])
    if not rules.by_branch:
        return ahead
    branches = entrant.candidate.branches_for(entrant.live)
    return frozenset(
        each for branch in branches if ahead & set(branch.positions) for each in branch.positions
    )


def race_settings(
    candidate: Candidate, setup: Setup, losses: Sequence[BaseLoss], rules: Rules
) -> Plan[Evaluation]:
    """One candidate's settings against each other, unless a shortcut scores them all at once."""
    attempt = yield from try_shortcut(candidate, setup, losses)
    if isinstance(attempt, Evaluation):
        return attempt
    course, failed = Course.plan(setup, losses[0], rules), FitResult()
    while True:
        evaluation = yield from _race(candidate, setup, losses, course, failed)
        # Settings may have stopped for one that failed on a later fold. They then race again without it.
        if not evaluation.stopped or not _has_late_failure(evaluation, course) or setup.is_late:
            return after_attempt(evaluation, attempt)
        failed = FitResult(failures=evaluation.failures, n_fits=evaluation.n_fits)
        candidate = replace(
            candidate, branches=candidate.branches_for(set(range(len(candidate))) - set(failed.failures))
        )


def _has_late_failure(evaluation: Evaluation, course: Course) -> bool:
    assert evaluation.by_fold is not None
    of_failed = evaluation.by_fold.test[0][list(evaluation.real_failures)]
    return bool(np.isfinite(of_failed[:, course.legs[0]]).all(axis=1).any())


def _race(
    candidate: Candidate, setup: Setup, losses: Sequence[BaseLoss], course: Course, failed: FitResult
) -> Plan[Evaluation]:
    """`failed` holds the settings that are already out."""
    rules, scored = course.rules, tuple[Scored, ...]([(0, failed)])
    for heat in heats(candidate, setup):
        live = frozenset(position for branch in heat for position in branch.positions)
        entrant = Entrant(candidate=candidate, losses=losses, live=live, scored=scored)
        try:
            while entrant.live and entrant.n_legs < len(course.legs):
                if entrant.n_legs:  # The settings of earlier heats are among the rivals.
                    [behind] = clearly_behind([_standings(entrant, course, setup)], rules)
                    entrant = replace(entrant, live=survivors(entrant, behind, rules))
                entrant = yield from run_leg(entrant, course, setup)
            scored = entrant.scored
        except OutOfTime as failure:
            scored = (*entrant.scored, (0, FitResult(failures=dict.fromkeys(entrant.live, failure))))
        else:
            if (
                setup.deadline is not None
                and entrant.live
                and np.isfinite(entrant.evaluation(course, setup).errors).any()
            ):
                yield from result_in_hand()
    whole = Entrant(
        candidate=candidate, losses=losses, live=frozenset(), scored=scored, n_legs=len(course.legs)
    )
    return whole.evaluation(course, setup)


def _standings(entrant: Entrant, course: Course, setup: Setup) -> LossMatrix:
    """The deciding loss on the folds run so far.

    A loss with no value per row is taken on blocks of each fold's rows, since a few folds could tell nothing
    apart. Blocks hold whole groups, or else each class in its share.
    """
    matrix, loss, data = entrant.evaluation(course, setup).matrices[0], entrant.losses[0], setup.data
    if loss.per_row or loss.needs == "model":
        return matrix
    rivals, columns = np.isfinite(matrix.means), []
    for number in course.so_far(entrant.n_legs):
        rows = course.folds[number].test
        units = (
            np.argsort(np.argsort(data.target[rows], kind="stable"))
            if data.groups is None
            else data.groups[rows]
        )
        blocks = units % np.clip(len(rows) // BLOCK_ROWS, 1, MAX_BLOCKS)
        for block in np.unique(blocks):
            own, column = np.flatnonzero(blocks == block), np.full(len(rivals), np.nan)
            for result in (result for scored, result in entrant.scored if scored == number):
                kept = np.flatnonzero(rivals[list(result.served)])
                if result.predictions is not None and kept.size:
                    # A user's scorer may object to a block. That decides nothing, and is not their concern.
                    with suppress(Exception), recorded_warnings():
                        column[np.array(result.served)[kept]] = loss(
                            result.predictions[kept][:, own], Truth.of(data, rows[own])
                        )
            if np.isfinite(column[rivals]).all():
                columns.append(column)
    return LossMatrix.of_folds(np.column_stack(columns)) if columns else matrix
