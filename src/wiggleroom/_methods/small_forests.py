"""A forest's first trees, which show whether the rest are worth growing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wiggleroom._core.loss_matrix import LossMatrix
from wiggleroom._core.losses import BRIER, SQUARED, BaseLoss
from wiggleroom._engine.candidate import Candidate
from wiggleroom._engine.evaluation import Evaluation
from wiggleroom._engine.scheduler import Plan
from wiggleroom._engine.setup import Setup
from wiggleroom._methods.leave_one_out import score_by_shortcut
from wiggleroom._methods.race import Course, Entrant, run_leg

MIN_ROWS = 1000  # A smaller table's forest is cheap, and seldom clearly behind.
SMALL_SIZE = 24  # Half of it leaves out all but one row in 250.


@dataclass(frozen=True, kw_only=True, eq=False)
class SmallForest:
    """A candidate cut down to its first trees, with its own evaluation.

    Attributes
    ----------
    at_full_size
        Its losses as they would be with endless trees. A squared error of m trees exceeds that by a multiple
        of 1 / m, which two sizes reveal.
    size
        How far it has grown, in words.
    """

    candidate: Candidate
    evaluation: Evaluation
    at_full_size: LossMatrix
    size: str


def try_small_forest(
    candidate: Candidate, setup: Setup, losses: Sequence[BaseLoss], course: Course
) -> Plan[SmallForest | None]:
    """Out of bag, or else on the first leg. None unless every setting is a large forest that works."""
    sizes = [branch.n_averaged for branch in candidate.branches]
    if setup.data.n < MIN_ROWS or losses[0] not in (SQUARED, BRIER) or min(sizes) < 3 * SMALL_SIZE:
        return None
    count, both = len(candidate), candidate.averaging([SMALL_SIZE, SMALL_SIZE // 2])
    if setup.leaves_out_rows and candidate.has_shortcut:
        found = yield from score_by_shortcut(
            both, replace(setup, method="oob"), [each for each in losses if each.per_row]
        )
    else:
        entrant = Entrant(candidate=both, losses=losses, live=frozenset(range(len(both))))
        found = (yield from run_leg(entrant, course, setup)).evaluation(course, setup)
    if (
        not isinstance(found, Evaluation)
        or found.failures
        or any(each.code != "few-trees" for each in found.guards.values())
    ):
        return None
    larger, smaller = found.matrices[0].losses[:count], found.matrices[0].losses[count:]
    evaluation = replace(found, matrices=[matrix[range(count)] for matrix in found.matrices], guards={})
    return SmallForest(
        candidate=candidate.averaging([SMALL_SIZE]),
        evaluation=evaluation,
        at_full_size=replace(found.matrices[0], losses=2 * larger - smaller),
        size=f"{SMALL_SIZE} of {max(sizes)} trees",
    )
