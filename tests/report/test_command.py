"""The code in the command's report, run on the user's file, gives what --predict gives."""

import numpy as np
import pandas as pd
import pytest

from wiggleroom._cli.inputs import Inputs
from wiggleroom._cli.main import main


@pytest.fixture
def table(houses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = np.random.default_rng(1).integers(0, 60, len(houses))
    table = houses.assign(
        sold=pd.Timestamp("2024-01-13") + pd.to_timedelta(days, "D"),
        agent=np.array([*"qwertyuio"] * 10),
        weight=np.arange(len(houses)) % 4,
        dear=(houses["price"] > 350).astype(float),
    )
    table.loc[7, ["price", "dear"]] = np.nan
    return table


def report_and_predict(file, *flags):
    command = ["compare", file, "--models", "ridge", "--no-df", "--report", "out.html", *flags]
    assert main([*command, "--predict", file, "--output", "out.csv"]) == 0
    return pd.read_csv("out.csv")["prediction"]


SLOW = pytest.mark.slow
PRICE = ("--target", "price", "--drop", "dear")
GERMAN = {"sep": ";", "decimal": ",", "encoding": "cp1252", "date_format": "%d.%m.%Y"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "flags"),
    [
        ("it's.csv", {}, PRICE),
        pytest.param("a.csv", {"na_rep": "?"}, (*PRICE, "--drop", "town"), marks=SLOW),
        ("a.csv", GERMAN, PRICE),
        ("a.csv", GERMAN, (*PRICE, "--time", "SOLD", "--test-size", "0.2")),
        pytest.param(
            "a.csv",
            {},
            (*PRICE, "--groups", "agent", "--weights", "weight", "--test-size", "0.3"),
            marks=SLOW,
        ),
        pytest.param(
            "a.csv.gz",
            {},
            ("--target", "dear", "--drop", "price", "--test-size", "0.3", "--seed", "3"),
            marks=SLOW,
        ),
        pytest.param("a.csv", {}, ("--target", "town"), marks=SLOW),
        pytest.param("a.xlsx", {}, PRICE, marks=SLOW),
        pytest.param("a.parquet", {}, PRICE, marks=SLOW),
    ],
)
def test_the_code_reads_the_file_and_gives_the_predictions(table, tmp_path, code_in, file, options, flags):
    write = {"xlsx": table.to_excel, "parquet": table.to_parquet}.get(file.split(".")[-1], table.to_csv)
    write(file, index=False, **options)
    expected, names = report_and_predict(file, *flags), {}
    exec(code_in(tmp_path / "out.html"), names)
    predictions = pd.Series(names["model"].predict(names["X"]), names["X"].index)
    assert len(predictions) >= 88
    pd.testing.assert_series_equal(predictions, expected[predictions.index], check_names=False, rtol=1e-9)


@pytest.mark.slow
def test_the_code_skips_a_title_and_reads_thousands(table, tmp_path, code_in):
    text = table.assign(area=(100 * table["area"]).map("{:,.1f}".format, "ignore")).to_csv(index=False)
    (tmp_path / "a.csv").write_text(f"Sales\n\n{text}", "utf-8")
    expected, names = report_and_predict("a.csv", *PRICE), {}
    exec(code_in(tmp_path / "out.html"), names)
    np.testing.assert_allclose(names["model"].predict(names["X"]), expected.drop(7))


@pytest.mark.slow
def test_a_file_that_pandas_would_misread_is_described_instead(table, tmp_path, code_in):
    table.loc[::9, "town"] = "CORK "
    table.to_csv("a.csv", index=False)
    report_and_predict("a.csv", *PRICE)
    code, page = code_in(tmp_path / "out.html"), (tmp_path / "out.html").read_text("utf-8")
    assert "read_csv" not in code and "Define these first: X, y" in code
    assert "Plain pandas cannot read" in page and "dates in" in page


@pytest.mark.parametrize(
    "example", ["wine", pytest.param("diabetes", marks=SLOW), pytest.param("cancer", marks=SLOW)]
)
def test_the_code_loads_an_example(tmp_path, code_in, example):
    path, names = tmp_path / "out.html", {}
    assert main(["compare", "--example", example, "--models", "baseline", "--report", str(path)]) == 0
    exec(code_in(path), names)
    problem = Inputs(example=example).load()
    pd.testing.assert_frame_equal(names["X"], problem.X, check_column_type=False)
    assert list(names["y"]) == list(problem.y)
