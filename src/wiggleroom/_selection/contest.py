"""Tunes all the candidates of a comparison side by side, and stops those that are clearly behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wiggleroom._core.diagnostics import Diagnostic
from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BaseLoss
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import OutOfTime, Plan, attempt, ready, together
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.error import score_settings
from wiggleroom._methods.held_out import after_attempt, try_shortcut
from wiggleroom._methods.leave_one_out import NoShortcut
from wiggleroom._methods.race import (
    COMPARISON,
    Course,
    Entrant,
    clearly_behind,
    race_settings,
    run_leg,
    survivors,
)
from wiggleroom._methods.small_forests import SmallForest, try_small_forest
from wiggleroom._selection.familiar import with_familiar
from wiggleroom._selection.tune import Depth, Tuned, tune

Results = dict[str, Tuned | Exception]

# These guards only say why folds were used. They cast no doubt on the error that the folds then gave.
_ANSWERED_BY_FOLDS = ("high-leverage", "learned-features")


@dataclass(eq=False)
class _Unfinished(OutOfTime):
    """Time ran out on some of a candidate's settings."""

    candidate: Candidate
    evaluation: Evaluation


@dataclass(frozen=True, kw_only=True, eq=False)
class _Lane:
    """Where one candidate stands. It is a `small` forest, an `entrant` on folds, or else `finished`."""

    candidate: Candidate
    small: SmallForest | None = None
    entrant: Entrant | None = None
    no_shortcut: NoShortcut | None = None
    finished: Evaluation | None = None


def tune_all(
    candidates: Sequence[Candidate], setup: Setup, loss: BaseLoss, depth: Depth, *, races: bool
) -> tuple[list[Tuned], dict[str, Exception]]:
    """Those that worked, in order, and by name why the others did not."""
    if races and setup.deadline is None and len(candidates) > 1:
        results = setup.run(_Race(setup, loss, depth).start(candidates))
        # A model may have stopped for one that failed later, or that did worse on the other rows.
        while due := _stopped_too_soon(results, candidates):
            results |= setup.run(_each_alone(due, setup, loss, depth, races=True))
    else:  # Under a time limit, a cheap model must not wait at each fold for a slow one.
        results = setup.run(_each_alone(candidates, setup, loss, depth, races=races))
    partial = [
        each
        for each in results.values()
        if isinstance(each, _Unfinished) and np.isfinite(each.evaluation.errors).any()
    ]
    if partial and not any(isinstance(each, Tuned) for each in results.values()):  # The best so far must do.
        best = min(partial, key=lambda each: np.nanmin(each.evaluation.errors))
        results[best.candidate.name] = setup.run(
            attempt(tune(best.candidate, setup, ready(best.evaluation), "error"))
        )
    in_order = {candidate.name: results[candidate.name] for candidate in candidates}
    failures = {name: each for name, each in in_order.items() if isinstance(each, Exception)}
    return [each for each in in_order.values() if isinstance(each, Tuned)], failures


def _each_alone(
    candidates: Sequence[Candidate], setup: Setup, loss: BaseLoss, depth: Depth, *, races: bool
) -> Plan[Results]:
    def score_whole(candidate: Candidate) -> Plan[Evaluation]:
        losses = with_familiar(loss, candidate, setup.data)
        scoring = (
            race_settings(candidate, setup, losses, COMPARISON)
            if races
            else score_settings(candidate, setup, losses)
        )
        evaluation = _without_answered_guards((yield from scoring))
        if evaluation.is_unfinished:
            raise _Unfinished(candidate, evaluation)
        return evaluation

    found = yield from together(
        *(attempt(tune(each, setup, score_whole(each), depth)) for each in candidates)
    )
    return {candidate.name: result for candidate, result in zip(candidates, found, strict=True)}


def _stopped_too_soon(results: Results, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The candidates that stopped, and yet are not behind the winner on the rows that they scored."""
    tuned = [each for each in results.values() if isinstance(each, Tuned)]
    winner = min(
        (each for each in tuned if not each.evaluation.is_stopped), key=lambda each: each.value, default=None
    )
    names = [
        each.name
        for each in tuned
        if each.evaluation.is_stopped and (winner is None or not each.gap_to(winner).means[0] > 0)
    ]
    return [candidate for candidate in candidates if candidate.name in names]


class _Race:
    """All candidates run each leg together. One that is done goes on to its last fits meanwhile."""

    def __init__(self, setup: Setup, loss: BaseLoss, depth: Depth) -> None:
        self._setup, self._loss, self._depth = setup, loss, depth
        self._course = Course.plan(setup, loss, COMPARISON)

    def start(self, candidates: Sequence[Candidate]) -> Plan[Results]:
        return self._round({each.name: self._first_leg(each, may_be_small=True) for each in candidates}, [])

    def _round(self, moves: Mapping[str, Plan[_Lane]], rivals: list[LossMatrix]) -> Plan[Results]:
        """`rivals` are the losses of the best settings of the candidates that have finished."""
        lanes = dict(zip(moves, (yield from together(*map(attempt, moves.values()))), strict=True))
        results: Results = {name: lane for name, lane in lanes.items() if isinstance(lane, Exception)}
        done, moves, rivals = self._decide(
            [lane for lane in lanes.values() if isinstance(lane, _Lane)], rivals
        )
        del lanes  # They hold every setting's predictions.
        *tuned, later = yield from together(
            *done.values(), self._round(moves, rivals) if moves else ready({})
        )
        return results | dict(zip(done, tuned, strict=True)) | later

    def _decide(
        self, lanes: Sequence[_Lane], rivals: list[LossMatrix]
    ) -> tuple[dict[str, Plan[Tuned | Exception]], dict[str, Plan[_Lane]], list[LossMatrix]]:
        """By name, the plans of those that are done and of those that go on; and the rivals from now on."""
        done, moves = {}, {}
        for lane in lanes:
            if lane.finished is not None:
                done[lane.candidate.name] = self._tune(lane.candidate, lane.finished)
                if np.isfinite(errors := lane.finished.errors).any():
                    rivals = [*rivals, lane.finished.matrices[0][[int(np.nanargmin(errors))]]]
        running = [
            (lane, lane.entrant.evaluation(self._course, self._setup)) for lane in lanes if lane.entrant
        ]
        field = [*(evaluation.matrices[0] for _, evaluation in running), *rivals]
        for (lane, evaluation), behind in zip(
            running, clearly_behind(field, COMPARISON) if running else (), strict=False
        ):
            assert lane.entrant is not None and lane.no_shortcut is not None
            if live := survivors(lane.entrant, behind, COMPARISON):
                moves[lane.candidate.name] = self._next_leg(
                    replace(lane, entrant=replace(lane.entrant, live=live))
                )
            else:
                how = f"{len(self._course.so_far(lane.entrant.n_legs))} of {len(self._course.folds)} folds"
                stopped = _stopped(after_attempt(evaluation, lane.no_shortcut), how)
                done[lane.candidate.name] = self._tune(lane.candidate, stopped)
        for lane in lanes:
            if (small := lane.small) is None:
                continue
            behind, *_ = clearly_behind([small.at_full_size, *field], COMPARISON)
            if behind.all():
                done[lane.candidate.name] = self._tune(
                    small.candidate, _stopped(small.evaluation, small.size)
                )
            else:
                moves[lane.candidate.name] = self._first_leg(lane.candidate, may_be_small=False)
        return done, moves, rivals

    def _first_leg(self, candidate: Candidate, *, may_be_small: bool) -> Plan[_Lane]:
        losses = with_familiar(self._loss, candidate, self._setup.data)
        if may_be_small and (
            small := (yield from try_small_forest(candidate, self._setup, losses, self._course))
        ):
            return _Lane(candidate=candidate, small=small)
        found = yield from try_shortcut(candidate, self._setup, losses)
        if isinstance(found, Evaluation):
            return _Lane(candidate=candidate, finished=found)
        entrant = Entrant(candidate=candidate, losses=losses, live=frozenset(range(len(candidate))))
        return (yield from self._next_leg(_Lane(candidate=candidate, entrant=entrant, no_shortcut=found)))

    def _next_leg(self, lane: _Lane) -> Plan[_Lane]:
        assert lane.entrant is not None and lane.no_shortcut is not None
        entrant = yield from run_leg(lane.entrant, self._course, self._setup)
        if entrant.live and entrant.n_legs < len(self._course.legs):
            return replace(lane, entrant=entrant)
        evaluation = entrant.evaluation(self._course, self._setup)
        return _Lane(candidate=lane.candidate, finished=after_attempt(evaluation, lane.no_shortcut))

    def _tune(self, candidate: Candidate, evaluation: Evaluation) -> Plan[Tuned | Exception]:
        scoring = ready(_without_answered_guards(evaluation))
        return attempt(tune(candidate, self._setup, scoring, self._depth))


def _without_answered_guards(evaluation: Evaluation) -> Evaluation:
    if evaluation.by_fold is None:
        return evaluation
    guards = {
        each: guard for each, guard in evaluation.guards.items() if guard.code not in _ANSWERED_BY_FOLDS
    }
    return replace(evaluation, guards=guards)


def _stopped(evaluation: Evaluation, after: str) -> Evaluation:
    message = f"It stopped after {after}, clearly behind. Its error is that of the rows scored until then."
    return replace(evaluation, is_stopped=True, common=(*evaluation.common, Diagnostic("stopped", message)))
