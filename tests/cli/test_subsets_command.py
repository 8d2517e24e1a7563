import json

import numpy as np
import pandas as pd
import pytest

from wiggleroom import SubsetRegressor
from wiggleroom._cli.main import main


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["area", "[bold]age", "noise"])
    table["town"] = rng.choice(["Ayr", "Bath", "Cork"], 80)
    return table.assign(price=2 * table.area + 3 * (table.town == "Bath") + rng.normal(size=80))


@pytest.fixture
def run(tmp_path, capsys):
    def run(table, *flags):
        table.to_csv(tmp_path / "houses.csv", index=False)
        status = main(["subsets", str(tmp_path / "houses.csv"), "--target", "price", *flags])
        return status, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_the_table_has_a_row_a_size_and_fits_the_terminal(run, table):
    status, out, _ = run(table)
    assert status == 0
    assert max(map(len, out.splitlines())) <= 80
    assert [line.split()[:3] for line in out.splitlines() if line.startswith(" ") and "*" in line] == [
        ["*", "2", "4"]
    ]
    assert "Chosen by BIC: area, town" in out
    assert "area, [bold]age, noise, town" in out


def test_json_holds_the_estimators_numbers(run, table):
    result = json.loads(run(table, "--json", "--criterion", "aic", "--keep", "noise")[1])
    model = SubsetRegressor(criterion="aic", keep=["noise"]).fit(table.drop(columns="price"), table.price)
    assert (result["selected"], result["optimal"], result["n_rows"]) == (model.selected_, True, 80)
    assert [row["bic"] for row in result["table"]] == pytest.approx(model.path_.bic.tolist())
    assert result["coefficients"]["town=Bath"] == pytest.approx(model.coef_[3])


def test_gaps_are_filled_and_noted(run, table):
    table.loc[:2, ["area", "town"]] = np.nan
    status, out, err = run(table, "--json", "--size", "1")
    assert (status, len(json.loads(out)["selected"])) == (0, 1)
    assert "Filled the gaps in 'area' and 'town'" in err


def test_labels_get_logistic_regression(run, table):
    result = json.loads(run(table.assign(price=np.where(table.price > 1, "high", "low")), "--json")[1])
    assert (result["task"], result["classes"]) == ("classification", ["high", "low"])
    assert "area" in result["selected"]


def test_a_wide_table_falls_back_to_forward_search(run):
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(15, 30))).add_prefix("x").assign(price=range(15))
    )
    _, out, err = run(table, "--json", "--task", "regression")
    assert "Used forward search" in err
    assert json.loads(out)["table"][-1]["aic"] is None
    assert "change from the row above" in run(table, "--task", "regression")[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "9"], "--size must be from 0 to 4"),
        (["--keep", "colour"], "no column 'colour' for --keep"),
        (["--search", "all"], "exhaustive"),
        (["--family", "poisson"], "needs counts"),
    ],
)
def test_mistakes_exit_with_status_two(run, table, flags, message):
    status, out, err = run(table, *flags)
    assert (status, out) == (2, "")
    assert message in err
