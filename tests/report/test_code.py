from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from wiggleroom import SubsetRegressor, compare, default_models
from wiggleroom._report.code import winner_code
from wiggleroom._report.literals import Printer

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "c"])
y = 10 + X["a"] + rng.normal(size=60)
QUICK = {"df": False, "method": "holdout"}


def run(code, **given):
    exec(code, given)
    return given["model"]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_code_rebuilds_every_standard_model(houses, task):
    X, y = houses.drop(columns="price"), houses["price"]
    y = y if task == "regression" else np.where(y > 350, "dear", "cheap")
    panel = default_models(X, y)
    models = {
        name: (model, {key: values[1::8] for key, values in grid.items()})
        for name, (model, grid) in panel.items()
    }
    comparison = compare(models, X, y, random_state=7, **QUICK)
    assert len(comparison.models) == len(panel)
    for name, fitted in comparison.models.items():
        code = winner_code(replace(comparison, best=name))
        assert "wiggleroom" not in code.text and not code.caveats
        predict = "predict" if task == "regression" else "predict_proba"
        np.testing.assert_allclose(getattr(run(code.text, X=X, y=y), predict)(X), getattr(fitted, predict)(X))


@pytest.mark.parametrize(
    "model",
    [
        TransformedTargetRegressor(Ridge(np.float64(2)), func=np.log, inverse_func=np.exp),
        make_pipeline(
            FunctionTransformer(expit), SelectKBest(partial(f_regression, center=False), k=2), Ridge()
        ),
        make_pipeline(ColumnTransformer([("s", StandardScaler(), make_column_selector("a|b"))]), Ridge()),
        RidgeCV(np.geomspace(0.1, 100, 5), cv=KFold(3, shuffle=True)),
        GaussianProcessRegressor(2 * RBF([1.0, 2, 3]) + WhiteKernel(), optimizer=None),
        VotingRegressor([("1 t", DecisionTreeRegressor(max_features=1, max_depth=3, min_samples_leaf=2))]),
        SubsetRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_code_rebuilds_a_users_own_model(model):
    comparison = compare({"mine": model}, X, y, **QUICK)
    code = winner_code(comparison)
    assert not code.caveats and "._" not in code.text
    np.testing.assert_allclose(run(code.text, X=X, y=y).predict(X), comparison.best_model.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(("package", "name"), [("xgboost", "XGBRegressor"), ("lightgbm", "LGBMRegressor")])
def test_the_code_rebuilds_other_libraries_models(package, name):
    model = getattr(pytest.importorskip(package), name)(n_estimators=5, subsample=0.7, max_bin=9, n_jobs=1)
    comparison = compare({"mine": model}, X, y, **QUICK)
    code = winner_code(comparison)
    assert not code.caveats and "None" not in code.text
    np.testing.assert_array_equal(run(code.text, X=X, y=y).predict(X), comparison.best_model.predict(X))


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"test_size": 0.3},
        {"test_size": 0.2, "cv": TimeSeriesSplit(2)},
        {"sample_weight": np.arange(60) % 3},
        {"test_size": 0.3, "sample_weight": np.arange(60) % 3, "groups": np.array([*"zyxwvutsrq"] * 6)},
    ],
    ids=lambda options: "+".join(options),
)
def test_the_code_fits_on_the_same_rows_with_the_same_weights(options, container):
    table, labels = container(X), np.where(y > 10, "up", "down")
    model = Pipeline(
        [("scale it", StandardScaler(with_mean=False)), ("a tree", DecisionTreeClassifier(max_depth=2))]
    )
    comparison = compare({"tree": model}, table, labels, df=False, **{"cv": 2, **options})
    code = winner_code(comparison)
    given = {"X": table, "y": labels, **options}
    rebuilt = run(code.text, **{name: given[name] for name in code.inputs})
    np.testing.assert_array_equal(rebuilt.predict_proba(table), comparison.best_model.predict_proba(table))


def local_function():
    def double(X):
        return 2 * X

    return double


@pytest.mark.parametrize(
    ("step", "caveat"),
    [
        (FunctionTransformer(lambda X: X), "A lambda cannot be printed"),
        (FunctionTransformer(local_function()), "double is your own"),
        (StandardScaler().set_output(transform="pandas"), "set_output"),
        (FrozenEstimator(StandardScaler().fit(X)), "already fitted"),
        (DecisionTreeRegressor(random_state=np.random.RandomState(0)), "RandomState cannot be printed"),
    ],
)
def test_what_cannot_be_printed_is_said(step, caveat):
    printer = Printer()
    compile(printer.line("model = ", make_pipeline(step)), "the report", "exec")
    assert [caveat in each for each in printer.caveats] == [True]


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=60),
        lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
        max_leaves=12,
    )
)
def test_a_printed_value_reads_back(value):
    printer = Printer()
    line = printer.line("model = ", value)
    assert repr(run("\n".join([*printer.imports(), line]))) == repr(value)


@pytest.mark.filterwarnings("error")
def test_types_and_ufuncs_are_named_without_a_warning():
    printer, named = Printer(), [str, object, np.log, expit]
    line = printer.line("model = ", named)
    assert run("\n".join([*printer.imports(), line])) == named
