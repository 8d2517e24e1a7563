"""The game that defines the VC dimension."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wiggleroom._core.types import Ints
from wiggleroom.vc._base import HypothesisClass
from wiggleroom.vc._exact import Exact
from wiggleroom.vc._questions import check_class, realize, shatters
from wiggleroom.vc._results import Realization


class Game:
    """Player 1 places points, player 2 labels them, and player 1 wins if a hypothesis gives those labels.

    Player 1 can force a win exactly if there are no more points than the VC dimension. To be player 1, place
    your points and respond to `adversary_labels`. To be player 2, place ``dimension(hypotheses).points``, or
    any others, and pass your labels to `respond`.

    Parameters
    ----------
    hypotheses : hypothesis class

    Examples
    --------
    >>> from wiggleroom import vc
    >>> game = vc.Game(vc.HalfSpaces(2)).place([(0, 0), (1, 0), (0, 1), (1, 1)])
    >>> game.respond(game.adversary_labels()).realizable
    False
    """

    def __init__(self, hypotheses: HypothesisClass) -> None:
        self.hypotheses = check_class(hypotheses)
        self._points: Exact | None = None

    def __repr__(self) -> str:
        return f"Game({self.hypotheses!r})"

    def place(self, points: ArrayLike) -> Self:
        """Make player 1's first move, which starts a new round."""
        rows = self.hypotheses._read(points)
        if not len(rows):
            raise ValueError("Place at least one point.")
        self._points = rows
        return self

    def adversary_labels(self) -> Ints:
        """Player 2's best move: labels that no hypothesis gives, or alternating ones if none are found."""
        labels = shatters(self.hypotheses, self._placed()).counterexample
        return (np.arange(len(self._placed())) + 1) % self.hypotheses.n_classes if labels is None else labels

    def respond(self, labels: ArrayLike) -> Realization:
        """Player 1's best answer to the labels. Player 1 wins if they are `realizable`."""
        return realize(self.hypotheses, self._placed(), labels)

    def _placed(self) -> Exact:
        if self._points is None:
            raise ValueError("There are no points yet: call place(points) first.")
        return self._points
