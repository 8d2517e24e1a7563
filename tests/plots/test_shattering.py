import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier

from wiggleroom import vc
from wiggleroom.plots.shattering import ShatteringDisplay

SQUARE = [(0, 0), (1, 0), (0, 1), (1, 1)]


def test_each_labeling_has_its_separator_or_its_reason():
    display = ShatteringDisplay.from_hypotheses(vc.HalfSpaces(2), SQUARE, ax=Figure().add_subplot())
    assert display.ax_.get_title() == "Not shattered: 14 of 16 labelings realized"
    failed = [
        labels.tolist()
        for labels, ax in zip(display.labelings, display.axes_, strict=True)
        if "No choice" in ax.get_xlabel()
    ]
    assert failed == [[0, 1, 1, 0], [1, 0, 0, 1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "hypotheses",
    [
        vc.Balls(2),
        vc.Boxes(2),
        vc.Stumps(2),
        vc.Polynomials(2, 2),
        vc.Formula("abs(x1 - a) + abs(x2 - b)/2 < r"),
        vc.Learner(DecisionTreeClassifier(), 2),
    ],
    ids=str,
)
def test_the_shading_holds_just_the_positive_points(hypotheses):
    points = np.array([(0, 0), (2, 1)])
    display = ShatteringDisplay.from_hypotheses(hypotheses, points, ax=Figure().add_subplot())
    for labels, ax in zip(display.labelings[1:3], display.axes_[1:3], strict=True):
        region = ax.collections[0].get_paths()[0]
        assert region.contains_points(points).tolist() == labels.astype(bool).tolist()


@pytest.mark.parametrize(
    ("hypotheses", "n_realized"),
    [(vc.Intervals(), 7), (vc.Sine(), 8), (vc.Formula("sign(a*x1 + b)"), 6)],
    ids=str,
)
def test_on_a_line_the_shading_holds_just_the_positive_points(hypotheses, n_realized):
    x = [1 / 8, 1 / 4, 1 / 2]
    display = ShatteringDisplay.from_hypotheses(hypotheses, x, ax=Figure().add_subplot())
    assert f"{n_realized} of 8" in display.ax_.get_title()
    for labels, answer, ax in zip(display.labelings, display.realizations, display.axes_, strict=True):
        if answer.realizable:
            shaded = [path for region in ax.collections[:-1] for path in region.get_paths()]
            assert [any(path.contains_point((at, 0)) for path in shaded) for at in x] == labels.tolist()
        if isinstance(hypotheses, vc.Sine):
            assert (np.interp(x, *ax.lines[0].get_data()) * (2 * labels - 1) > 0.01).all()


@pytest.mark.parametrize(
    ("hypotheses", "points"),
    [(vc.SetSystem([[0, 1]]), [0]), (vc.Boxes(3), np.eye(3)), (vc.Boxes(2), np.eye(7, 2))],
)
def test_refusals(hypotheses, points):
    with pytest.raises(ValueError, match=r"plane|at most"):
        ShatteringDisplay.from_hypotheses(hypotheses, points)
