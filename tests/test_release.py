"""Programs written for the release keep working, and so does what it saved."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass
from inspect import Parameter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import user_program
from sklearn.base import BaseEstimator, clone, is_classifier
from user_program import X, describe

import wiggleroom as wr
from wiggleroom.plots import ComplexityDisplay

pytestmark = pytest.mark.slow

RELEASE = "8fc8164"
ROOT = Path(__file__).resolve().parents[1]


def run_program(project, folder):
    """What the user's program finds in the package under `project`."""
    settings = {"PYTHONPATH": str(project / "src"), "OMP_NUM_THREADS": "1"}
    settings |= {
        "MPLBACKEND": "Agg",
        "COLUMNS": "1000",
        "TERM": "dumb",
        "PYTHONUTF8": "1",
        "TTY_COMPATIBLE": "0",
    }
    subprocess.run([sys.executable, user_program.__file__, folder], env=os.environ | settings, check=True)
    found = json.loads((folder / "found.json").read_text())
    assert Path(found["package"]).is_relative_to(project)
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The release, unpacked."""
    git = ["git", "-C", ROOT]
    if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", RELEASE]).returncode:
        pytest.skip(f"release {RELEASE} is not in this copy's git history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(
        [*git, "archive", "-o", folder / "release.zip", RELEASE, "src", "pyproject.toml"], check=True
    )
    shutil.unpack_archive(folder / "release.zip", folder)
    return folder


@pytest.fixture(scope="module")
def release(folder):
    return run_program(folder, folder)


@pytest.fixture(scope="module")
def today(release, tmp_path_factory):
    return run_program(ROOT, tmp_path_factory.mktemp("today"))


@pytest.fixture
def saved(release, folder):
    """What the release pickled, loaded by today's code."""
    return {name: pickle.loads((folder / f"{name}.pickle").read_bytes()) for name in release["values"]}


def leaves(value, path=()):
    """Each value in nested dicts and lists, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}


def keys(value):
    """The path to each key, whatever its position in a list."""
    paths = [tuple(key for key in path if isinstance(key, str)) for path in leaves(value)]
    return {path[:end] for path in paths for end in range(1, len(path) + 1)}


def test_every_function_and_method_takes_the_same_calls(release, today):
    assert release["signatures"].keys() <= today["signatures"].keys()
    for name, old in release["signatures"].items():
        new = today["signatures"][name]
        for position, (argument, (kind, default)) in enumerate(old.items()):
            assert argument in new, f"{name} lost {argument}"
            assert new[argument][0] in (kind, "POSITIONAL_OR_KEYWORD"), f"{name}: {argument}"
            assert default in (new[argument][1], repr(Parameter.empty)), f"{name}: default of {argument}"
            if kind.startswith("POSITIONAL"):
                assert list(new).index(argument) == position, f"{name} moved {argument}"
        for argument in new.keys() - old.keys():
            kind, default = new[argument]
            assert default != repr(Parameter.empty) or kind.startswith("VAR"), f"{name} needs {argument}"


@pytest.mark.parametrize("part", ["attributes", "panel", "json"])
def test_every_name_and_key_is_still_there(release, today, part):
    assert keys(release[part]) - keys(today[part]) == set()


def test_every_table_keeps_its_columns(release, today):
    tables = ("table", "settings", "familiar", "cv_results_", "path_", "criteria_")
    columns = {path for path in keys(release["values"]) if len(path) == 3 and path[1] in tables}
    assert ("comparison", "table", "difference_se") in columns
    assert columns - keys(today["values"]) == set()


def test_json_is_still_format_1(today):
    assert {output["format_version"] for output in today["json"].values()} == {1}


def test_every_flag_keeps_its_choices_and_default(release, today):
    assert release["flags"]["compare"]["--seed"] == {"default": "0"}
    for command, flags in release["flags"].items():
        assert flags.keys() <= today["flags"][command].keys(), command
        for flag, old in flags.items():
            new = today["flags"][command][flag]
            if "default" in old:
                assert new.get("default") == old["default"], flag
            if "choices" in new:
                assert set(old.get("choices", "any").split(", ")) <= set(new["choices"].split(", ")), flag


def test_pickles_give_the_same_numbers(release, saved):
    for name, thing in saved.items():
        old, new = leaves(release["values"][name]), leaves(describe(thing))
        for path, value in old.items():
            expected = pytest.approx(value, rel=1e-9, nan_ok=True) if isinstance(value, float) else value
            assert new.get(path, "lost") == expected, (name, *path)


def test_pickles_print_and_have_every_field(saved):
    for name, thing in saved.items():
        assert type(thing).__name__ in repr(thing)
        if not isinstance(thing, wr.Diagnostic):
            assert type(thing).__name__ in thing._repr_html_()
        if is_dataclass(thing):
            assert all(hasattr(thing, field.name) for field in fields(thing)), name
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)


def test_pickled_estimators_fit_again(saved):
    for name, model in saved.items():
        if isinstance(model, BaseEstimator):
            target = user_program.labels if is_classifier(model) else user_program.y
            assert clone(model).fit(X, target).score(X, target) > 0.5, name
    assert saved["perceptron"].margin_ is None
    assert saved["perceptron"].partial_fit(X, user_program.labels).n_iter_ == 4


def test_pickled_comparisons_and_searches_plot_and_report(saved, tmp_path):
    for name, comparison in saved.items():
        if isinstance(comparison, wr.Comparison):
            assert set(comparison.plot().names) == set(comparison.table.index)
            comparison.to_html(tmp_path / f"{name}.html")
            assert comparison.best in (tmp_path / f"{name}.html").read_text(encoding="utf-8")
    search = saved["search by shortcut"]
    assert ComplexityDisplay.from_estimator(search, X, user_program.y).best == search.best_index_
    plt.close("all")
