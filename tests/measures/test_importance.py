import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from support import classification_data, codes, regression_data

import wiggleroom as wr


def test_a_linear_model_loses_twice_each_term_s_variance():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    table = wr.column_importance(LinearRegression(), X, X @ [1, 0, 2] + rng.standard_normal(2000))
    assert table.index.tolist() == [2, 0, 1]
    assert list(table) == ["increase", "increase_se"]
    assert (abs(table["increase"] - [8, 2, 0]) < 2.5 * table["increase_se"]).all()


def test_a_model_that_memorizes_noise_gets_no_credit():
    rng = np.random.default_rng(0)
    table = wr.column_importance(DecisionTreeRegressor(), rng.random((300, 4)), rng.standard_normal(300))
    assert (table["increase"].abs() < 2.5 * table["increase_se"]).all()


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_every_container_gives_the_same(container):
    X, y = regression_data()
    model = Ridge(tol=1e-12)
    expected, table = wr.column_importance(model, X, y), wr.column_importance(model, container(X), y)
    np.testing.assert_allclose(table, expected, rtol=1e-6)


def test_categories_and_texts_are_whole_columns():
    rng = np.random.default_rng(0)
    kind, word = rng.integers(4, size=(2, 100))
    texts = [f"some word{each}" for each in word]
    X = pd.DataFrame({"same": 1, "kind": pd.Categorical(kind), "text": texts}, index=[7] * 100)
    prepare = make_column_transformer((OneHotEncoder(), ["kind"]), (CountVectorizer(), "text"))
    table = wr.column_importance(make_pipeline(prepare, Ridge()), X, kind + 3 * word)
    assert table.index.tolist() == ["text", "kind", "same"]
    assert table.loc["same"].tolist() == [0, 0]
    alone = wr.column_importance(make_pipeline(CountVectorizer(), Ridge()), texts, 3 * word)
    assert alone["increase"].tolist() == pytest.approx([18 * word.var()], rel=0.25)


def test_rows_of_little_weight_neither_count_nor_lend_their_values():
    X, y = regression_data(400, 2)
    weight = np.where(np.arange(400) % 4, 1, 1e-12)
    X[::4] = 1000
    table = wr.column_importance(LinearRegression(), X, y, sample_weight=weight)
    expected = wr.column_importance(LinearRegression(), X[weight == 1], y[weight == 1])
    assert (abs(table - expected)["increase"] < 2 * expected["increase_se"]).all()


def test_a_column_of_the_group_is_shuffled_between_groups_or_has_no_value():
    rng, groups = np.random.default_rng(0), np.arange(200) // 20
    X = np.column_stack([rng.standard_normal(10)[groups], rng.standard_normal(200)])
    y = X.sum(axis=1)
    table = wr.column_importance(LinearRegression(), X, y, groups=groups)
    assert table.loc[0, "increase"] > 0.3
    assert table.loc[0, "increase_se"] > wr.column_importance(LinearRegression(), X, y).loc[0, "increase_se"]
    table = wr.column_importance(LinearRegression(), X, y, groups=groups, cv=LeaveOneGroupOut())
    assert table.loc[0].isna().all() and table.loc[1].notna().all()
    assert "not-shuffled" in codes(table.attrs["diagnostics"])
    with pytest.raises(ValueError, match="nothing to shuffle"):
        wr.column_importance(LinearRegression(), X, y, cv=LeaveOneOut())


@pytest.mark.parametrize("options", [{"loss": "roc_auc"}, {"loss": "log_loss"}, {"cv": TimeSeriesSplit(3)}])
def test_a_classifier_s_one_real_column_comes_first(options):
    X, _ = classification_data()
    table = wr.column_importance(LogisticRegression(), X, np.where(X[:, 1] > 0, "yes", "no"), **options)
    assert table.index[0] == 1
    assert table["increase"].iloc[0] > 3 * table["increase_se"].iloc[0]


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0.1, 100))
def test_the_units_of_y_scale_the_table(seed, scale):
    X, y = regression_data(20, 2, seed)
    table = wr.column_importance(Ridge(), X, y, cv=2)
    np.testing.assert_allclose(wr.column_importance(Ridge(), X, scale * y, cv=2), scale**2 * table, rtol=1e-6)
