"""What an older scikit-learn or pandas would get wrong in silence. These run on every version."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import classification_data, regression_data

import wiggleroom as wr
from wiggleroom._core.design import numeric_design
from wiggleroom._core.versions import l1_options


def test_the_panels_logistic_lasso_drops_columns():
    X, y = classification_data(p=8)
    model, grid = wr.default_models(X, y)["lasso"]
    ((name, values),) = grid.items()
    slopes = model.set_params(**{name: sorted(values)[2]}).fit(X, y)[-1].coef_
    assert 0 < np.count_nonzero(slopes) < slopes.size


def test_an_unpenalized_logistic_model_has_whole_df_and_no_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = wr.compare({"plain": LogisticRegression(C=np.inf)}, *classification_data(p=3))
    assert result.table["df"].item() == pytest.approx(4)
    assert not [each for each in caught if "penalty" in str(each.message)]


@pytest.mark.filterwarnings("ignore:.*(penalty|l1_ratio)")
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 1},
        {"penalty": "l1"},
        {"penalty": "l2", "l1_ratio": 1},
        {"penalty": "elasticnet", "l1_ratio": 0.5},
        {"penalty": None},
        l1_options(0.5),
    ],
    ids=str,
)
def test_a_penalty_means_what_the_installed_scikit_learn_takes_it_to(options):
    X, y = classification_data(n=60)
    model = LogisticRegression(C=0.5, solver="saga", tol=1e-8, max_iter=10_000, **options)
    theirs = -cross_val_score(model, X, y, cv=KFold(2), scoring="neg_log_loss").mean()
    ours = wr.prediction_error(model, X, y, cv=KFold(2), loss="log_loss")
    assert ours.value == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("degree", [4, 8])
def test_least_squares_keeps_the_directions_that_the_installed_scikit_learn_keeps(degree):
    x = np.random.default_rng(0).uniform(50, 230, 100)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x / 30)
    assert wr.assess(LinearRegression(), X, y).df.value == pytest.approx(
        LinearRegression().fit(X, y).rank_ + 1
    )


def test_a_step_that_writes_into_its_frame_leaves_the_users_alone():
    def double(frame):
        frame.loc[:, "a"] *= 2
        return frame

    X, y = regression_data(p=2)
    frame = pd.DataFrame(X.copy(), columns=["a", "b"])
    wr.compare({"ridge": make_pipeline(FunctionTransformer(double), Ridge())}, frame, y)
    np.testing.assert_array_equal(frame, X)


def test_the_pilots_tell_a_gap_from_the_labels_none_and_nan():
    labels = pd.Series(["None", "nan", None, np.nan], dtype=object)
    none, nan, gap, other_gap = map(tuple, numeric_design(labels.to_frame()))
    assert len({none, nan, gap}) == 3
    assert gap == other_gap
