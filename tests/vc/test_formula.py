import math
from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wiggleroom import vc
from wiggleroom._core import options


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "h"),
    [
        ("x1 - 3", 0),
        ("x1**2 + x2**2 - r", 1),
        ("θ0 + θ1*x1 + θ2*x2", 3),
        ("a*x1**2 + b*x2 - c", 3),
        ("(a + b)*x1 + c*(x1 + 1) + d", 2),
        ("(a + x1)**2 - a**2", 1),
        ("a/x1 + b >= 0", 2),
        ("a*max(x1 - 500, 0) + b*x1 + c", 3),
        ("s*(x1 - t)", 2),
        ("s*(x1**2 + x2**2 - r)", 2),
        ("a <= x1 <= b", 2),
        ("(a <= x1 <= b) == (s > 0)", 3),
        ("a < x1 < b and c < x2 < d", 4),
        ("r - (x1 - a)**2 - (x2 - b)**2", 3),
        ("max(abs(x1 - a), abs(x2 - b)) <= r", 3),
        ("1 - x1**2/a**2 - x2**2/b**2", 2),
    ],
)
def test_dimensions(formula, h):
    hypotheses = vc.Formula(formula)
    found = vc.dimension(hypotheses, time_limit=60)
    assert (found.lower, found.upper, len(found.points)) == (h, h, h)
    assert vc.count_labelings(hypotheses, found.points) == 2**h


def test_a_threshold_adds_a_level():
    assert vc.dimension(vc.Formula("a*x1 + level*x2", threshold=True)).lower == 3
    assert vc.dimension(vc.Formula("a*x1 + b*x2 + c", threshold=True)).upper == 3
    assert vc.dimension(vc.Formula("x1**2 + x2**2", threshold=True)).upper == 1


def test_a_hundred_parameters():
    hypotheses = vc.Formula(" + ".join(f"a{i}*x{i}" for i in range(1, 101)))
    assert vc.dimension(hypotheses).lower == 100
    assert vc.shatters(hypotheses, np.random.default_rng(0).normal(size=(100, 100))).shattered is True


def test_a_time_limit_gives_an_interval():
    found = vc.dimension(vc.Formula("a*x1 + b*x2 > c and d*x1 + e*x2 > f"), time_limit=0.3)
    assert found.lower <= 5 <= found.upper < math.inf


def test_an_irrational_solution_is_undecided():
    assert vc.realize(vc.Formula("a*a == x1"), [2], [1]).realizable is None
    assert vc.realize(vc.Formula("a*a == x1"), [-2], [1]).realizable is False
    with pytest.raises(ValueError, match="undecided"):
        vc.count_labelings(vc.Formula("a*a == x1"), [2])


def test_parameters_that_divide_by_zero_are_no_hypothesis():
    assert vc.realize(vc.Formula("x1 + 0/a"), [1], [0]).realizable is False
    assert vc.realize(vc.Formula("1/(x1 - a)**2"), [1, 2], [0, 1]).hypothesis.parameters == {"a": 1}


def test_decimals_are_exact():
    assert vc.realize(vc.Formula("0.1 + 0.2 > x1"), [Fraction(3, 10)], [1]).realizable is False


def test_z3_is_needed_only_for_nonlinear_formulas(monkeypatch):
    monkeypatch.setattr(options, "find_spec", lambda name: None)
    assert vc.dimension(vc.Formula("a*x1 + b")).upper == 2
    with pytest.raises(ImportError, match="solver"):
        vc.dimension(vc.Formula("a < x1 < b"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        *[
            (text, "not allowed")
            for text in (
                "print(x1)", "x1.real", "x1[0]", "sin(a*x1)", "lambda: x1", "x1 if a else b", "x1 % 2",
                "'a' * x1", "1j*x1", "True + x1", "(a := x1)", "x1 in a", "max(*x1, a)", "max(x1, a, key=b)",
                "__builtins__ + x1", "abs + x1", "x1, a", "f'{x1}'", "~x1", "x1 // a",
            )
        ],
        ("", "cannot be read"),
        ("x1; a", "cannot be read"),
        ("x1 # a", "'#'"),
        ("x1^2", r"\*\*"),
        ("a*x + b", "no coordinates"),
        ("x0 + a", "from x1"),
        ("x99999999 + a", "from x1"),
        ("x1 and a", "comparisons"),
        ("min(x1)", "two or more"),
        ("x1/(2 - 2)", "divides by zero"),
        ("x1**a", "exponent"),
        ("x1**0.5", "exponent"),
        ("x1**999999999", "exponent"),
        ("x1 + 9**9**9", "exponent"),
        ("x1 + ((9**20)**20)**20", "Nested exponents"),
        ("x1 + 1e999999999", "between"),
        ("(x1 + x2 + x3 + a + b + c)**20", "terms"),
        ("x1 + " * 500 + "a", "too long"),
        ("-" * 1500 + "x1", "nested"),
        ("abs(" * 40 + "x1" + ")" * 40, "nested"),
        ("(" * 900 + "x1" + ")" * 900, "nested"),
        ("a < (b < x1 < c) < d", "nested"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_refusals(formula, message):
    with pytest.raises(ValueError, match=message):
        vc.Formula(formula)


def test_too_many_points():
    with pytest.raises(ValueError, match="Too many points"):
        vc.shatters(vc.Formula("a < x1 < b"), np.arange(40))


TOKENS = [
    *"+-*/()<>,.[]{}'\"\\\0 a2θ",
    "**",
    "x1",
    "x2",
    "1e9",
    "0x1f",
    "==",
    " not ",
    " and ",
    "abs(",
    "min(",
]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.text(max_size=20) | st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_text_is_a_formula_or_a_value_error(text):
    with suppress(ValueError):
        assert vc.Formula(text).d >= 1


FORMS = [
    *("({} + {})", "{}*{}", "{}/({})", "({})**0", "({})**-20", "({})**{}", "sign({})", "max({}, {})"),
    *("abs({}, {})", "min({})"),
    *("({} > {})", "(0 < {} <= {})", "({} != {})", "(not {})", "({} or {})", "-{}", "{}({})", "{}[{}]"),
]  # fmt: skip
LEAVES = [
    "x1",
    "x2",
    "x1000",
    "a",
    "level",
    "sign",
    "ｘ1",
    "0",
    "1_0.5",
    "1e100",
    "1e-100",
    "0e999",
    "0b1",
    "...",
]


@settings(max_examples=200)
@given(
    st.recursive(
        st.sampled_from(LEAVES),
        lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
        max_leaves=8,
    ),
    st.booleans(),
)
def test_any_expression_is_a_formula_or_is_refused_in_our_words(text, threshold):
    try:
        formula = vc.Formula(text, threshold)
    except ValueError as error:
        causes = ("formula", "exponent", "argument", "comparison", "Numbers must", "not allowed")
        assert any(cause in str(error) for cause in causes)
    else:
        assert formula.d in (1, 2, 1000)


NUMBERS = st.recursive(
    st.sampled_from(["x1", "x2", "a", "b", "2", "0"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} + {})",
                "({} - {})",
                "{}*{}",
                "-({})**2",
                "abs({})",
                "min({}, {})",
                "max({}, {})",
                "({} > {})",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)
CONDITIONS = st.builds(
    str.format,
    st.sampled_from(
        ["x2 + {} > {}", "not {} < x2*{}", "{} <= x2 < {}", "{} != x2 or {} == 2", "{}/x2 >= {}"]
    ),
    NUMBERS,
    NUMBERS,
)


def python_labels(formula, points, parameters):
    def label(x1, x2):
        with suppress(ZeroDivisionError):
            return int(eval(formula, {"x1": Fraction(x1), "x2": Fraction(x2), **parameters}))  # Our own text.
        return 0

    return tuple(label(*point) for point in points)


@given(CONDITIONS, st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=3))
def test_a_formula_means_what_python_means(formula, points):
    try:
        hypotheses = vc.Formula(formula)
    except ValueError as error:
        assert "Nested exponents" in str(error)
        return
    seen = {python_labels(formula, points, {"a": a, "b": b}) for a, b in product(range(-3, 4), repeat=2)}
    for labels in product((0, 1), repeat=len(points)):
        answer = vc.realize(hypotheses, points, labels)
        if answer.realizable:
            assert python_labels(formula, points, answer.hypothesis.parameters) == labels
        else:
            assert labels not in seen


@pytest.mark.parametrize(
    ("formula", "h"),
    [
        ("a + b*x1 + c*max(x1 - 100, 0) + d*max(x1 - 101, 0) + e*max(x1 - 102, 0)", 5),
        ("a*(x1 > 1000) + b*(x1 > 1000.1) + c*(x2 == 0.75) + d", 4),
    ],
)
def test_shattered_points_are_found_between_close_hinges_and_steps(formula, h):
    found = vc.dimension(vc.Formula(formula))
    assert found.lower == found.upper == h
    assert vc.shatters(vc.Formula(formula), found.points).shattered


@pytest.mark.parametrize(
    ("formula", "h"),
    [("sign(θ0 + θ1*x1 + θ2*x2)", 3), ("sign(x1**2 + x2**2 - θ) > 0", 1), ("sign*x1 + b", 2)],
)
def test_the_lectures_formulas_are_read_as_printed(formula, h):
    found = vc.dimension(vc.Formula(formula))
    assert (found.lower, found.upper) == (h, h)
    assert "linear in its parameters" in found.reason


def test_sign_is_one_above_zero_and_otherwise_minus_one():
    points = [(1, 1), (1, 0), (0, -1), (-1, 2), (-1, -1)]
    agreeing = vc.Formula("sign(x1) * sign(x2)")
    assert vc.realize(agreeing, points, [1, 0, 1, 0, 1]).realizable
    assert vc.count_labelings(vc.Formula("sign(x1)", threshold=True), [-2, -1, 1, 2]) == 3
    with pytest.raises(ValueError, match="one argument"):
        vc.Formula("sign(x1, a)")


@pytest.mark.parametrize("formula", ["sin(a*x1)", "sign(sin(a*x1))", "ceil[sin(ax)]"])
def test_a_sine_is_pointed_to_its_class(formula):
    with pytest.raises(ValueError, match="Sine"):
        vc.Formula(formula)


def test_a_search_that_was_cut_short_says_so():
    assert "ran out of time" in vc.dimension(vc.Formula("a < x1 < b"), time_limit=0).reason
    assert "time" not in vc.dimension(vc.Formula("a < x1 < b"), time_limit=60).reason
