import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from wiggleroom import SubsetClassifier, SubsetRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(50, 9, 150), "noise": RNG.normal(size=150)})
X["site"] = RNG.choice(["a", "b", "c"], 150)
SCORE = ((X.dose - 50) / 9 + 1.5 * (X.site == "b")).to_numpy()
DESIGN = sm.add_constant(pd.get_dummies(X[["dose", "site"]], drop_first=True, dtype=float))
WEIGHT = RNG.integers(1, 4, 150)
AMOUNT, COUNT = SCORE + RNG.normal(size=150), RNG.poisson(np.exp(SCORE))
LABEL = (SCORE + RNG.logistic(size=150) > 0).astype(int)


def tables(model):
    """Each table of the summary, as {name: [coefficient, standard error]}."""
    blocks = [block.splitlines() for block in model.summary().split("\n\n")]
    return [
        {name: numbers for name, *numbers in (line.rsplit(maxsplit=2) for line in block[1:])}
        for block in blocks
        if block[0].endswith("standard error")
    ]


@pytest.mark.parametrize(
    ("model", "y", "theirs"),
    [
        (SubsetRegressor(), AMOUNT, sm.WLS(AMOUNT, DESIGN, WEIGHT)),
        (
            SubsetRegressor(family="poisson"),
            COUNT,
            sm.GLM(COUNT, DESIGN, sm.families.Poisson(), freq_weights=WEIGHT),
        ),
        (SubsetClassifier(), LABEL, sm.GLM(LABEL, DESIGN, sm.families.Binomial(), freq_weights=WEIGHT)),
    ],
)
def test_it_gives_the_usual_standard_errors_and_says_that_they_are_too_small(model, y, theirs):
    (table,), expected = tables(model.set_params(n_features_to_select=2).fit(X, y, WEIGHT)), theirs.fit()
    assert list(table) == ["(intercept)", "dose", "site=b", "site=c"]
    assert np.array(list(table.values()), float) == pytest.approx(
        np.c_[expected.params, expected.bse], rel=1e-4
    )
    assert "Selection on these same rows makes them too small" in " ".join(model.summary().split())


def test_several_classes_get_a_table_each():
    y = (np.outer(SCORE, [-1, 0, 1]) + np.random.default_rng(1).gumbel(size=(150, 3))).argmax(axis=1)
    found = [float(table["dose"][1]) for table in tables(SubsetClassifier(2).fit(X, y))]
    against_first = np.asarray(sm.MNLogit(y, DESIGN).fit(disp=0).cov_params())[1::4, 1::4]
    to_centered = (np.eye(3) - 1 / 3)[:, 1:]
    assert found == pytest.approx(np.sqrt(np.diag(to_centered @ against_first @ to_centered.T)), rel=1e-4)


def test_separation_has_no_standard_errors_and_names_stay_text():
    model = SubsetClassifier(1).fit(X.rename(columns={"dose": "do\x1b[2Jse"}), X.dose > 50)
    assert [error for _, error in tables(model)[0].values()] == ["-", "-"]
    assert "[separation]" in model.summary() and "\x1b" not in model.summary()


def test_the_intercept_alone():
    (table,) = tables(SubsetRegressor(0).fit(X, AMOUNT))
    assert float(table["(intercept)"][1]) == pytest.approx(AMOUNT.std(ddof=1) / np.sqrt(150), rel=1e-4)
