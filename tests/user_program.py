"""A user's program, which runs against any version of the package and records what it finds there.

``python user_program.py FOLDER`` writes ``found.json``, and a pickle of each estimator, search and result.
It uses only what release 8fc8164 made public.
"""

import contextlib
import inspect
import io
import json
import pickle
import re
import sys
import tomllib
from fractions import Fraction
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

import wiggleroom as wr
from wiggleroom import plots, vc

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
y = X["a"].to_numpy() * 2 + rng.normal(size=40)
labels = np.where(y > 0, "yes", "no")
three_labels = np.digitize(y, [-1, 1])
POINTS = [[0, 0], [1, 0], [0, 1], [1, 1]]

COMMANDS = {
    "compare": "compare TABLE --target y --models baseline,ridge --test-size 0.2",
    "compare by bic": "compare TABLE --target y --models baseline,linear --criterion bic",
    "compare classes": "compare TABLE --target label --drop y --models baseline,linear --no-df",
    "subsets": "subsets TABLE --target y --drop label",
    "subsets of classes": "subsets TABLE --target label --drop y",
    "vc dimension": "vc dimension halfspaces",
    "vc shatter": "vc shatter thresholds --points 1;2",
    "vc bound": "vc bound --error 0.1 --rows 50 --dimension 30",
    "vc game": "vc game thresholds",
}


def signed_rows(X, label):
    return X if label == "yes" else -X


def make_estimators():
    return {
        "feature map": wr.FeatureMapClassifier(signed_rows, max_iter=3).fit(X, labels),
        "softmax feature map": wr.FeatureMapClassifier(signed_rows, "log_loss", alpha=1).fit(X, labels),
        "kernel smoother": wr.KernelSmoother().fit(X, y),
        "logistic": wr.LogisticClassifier(alpha=1).fit(X, three_labels),
        "perceptron": wr.PerceptronClassifier(max_iter=3, average=True).fit(X, labels),
        "spline": wr.SmoothingSpline(df=4).fit(X, y),
        "subset classifier": wr.SubsetClassifier().fit(X, labels),
        "subset regressor": wr.SubsetRegressor().fit(X, y),
        "search by shortcut": wr.GridSearch(Ridge(), {"alpha": [0.1, 1, 10]}).fit(X, y),
        "search by criterion": wr.GridSearch(Lasso(), {"alpha": [0.1, 1]}, criterion="bic").fit(X, y),
        "search by folds": wr.GridSearch(
            LogisticRegression(), {"C": [0.1, 1]}, cv=3, scoring=["accuracy", "roc_auc"], refit="accuracy"
        ).fit(X, labels),
    }


def make_results():
    regressors = {"ridge": (Ridge(), {"alpha": [0.1, 10]}), "tree": DecisionTreeRegressor(max_depth=2)}
    classifiers = {"logistic": wr.LogisticClassifier(alpha=1), "neighbors": KNeighborsClassifier()}
    panel = {name: pipeline for name, (pipeline, _) in wr.default_models(X, y).items()}
    return {
        "comparison": wr.compare(regressors, X, y, test_size=0.2, n_resamples=5),
        "comparison of classifiers": wr.compare(classifiers, X, labels, cv=3, df=False),
        "comparison by criterion": wr.compare({"ridge": regressors["ridge"]}, X, y, criterion="aic"),
        "comparison of the panel": wr.compare(panel, X, y, cv=2, df=False),
        "assessment": wr.assess(Ridge(), X, y),
        "criteria": wr.information_criteria(Ridge(), X, y),
        "estimate": wr.prediction_error(Ridge(), X, y),
        "diagnostic": wr.Diagnostic("separation", "The classes are separable."),
        "bound": vc.bound(0.1, 50, 30),
        "certificate": vc.certify(LogisticRegression(), X, labels, method="holdout"),
        "dimension": vc.dimension(vc.HalfSpaces(2)),
        "shattering": vc.shatters(vc.HalfSpaces(2), POINTS),
        "realization": vc.realize(vc.HalfSpaces(2), POINTS, [0, 1, 0, 1]),
        "realization of a formula": vc.realize(vc.Formula("a*x1*x2 + b*x1 + c"), POINTS, [0, 1, 0, 0]),
    }


def make_others(comparison):
    """Public objects whose pickles are not promised."""
    classes = [vc.Balls(2), vc.Boxes(2), vc.HalfSpaces(2), vc.Intervals(), vc.Polynomials(2, 2), vc.Sine()]
    classes += [vc.Stumps(2), vc.Thresholds(), vc.Formula("a*x1"), vc.SetSystem([[0, 1]])]
    classes += [vc.Learner(LogisticRegression(), 2), vc.Game(vc.Thresholds())]
    displays = [
        comparison.plot(),
        plots.ShatteringDisplay.from_hypotheses(vc.HalfSpaces(2), POINTS[:1]),
        plots.SurrogateLossDisplay.from_losses(),
    ]
    return {type(thing).__name__: thing for thing in classes + displays}


def describe(value):
    """Everything public in a value, as JSON. An estimator's predictions are part of it."""
    if isinstance(value, pd.DataFrame):
        return describe(value.reset_index().to_dict("list"))
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return describe(value.tolist())
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, Fraction):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    found = {"class": type(value).__name__}
    if type(value).__module__.startswith("wiggleroom"):
        found |= {name: describe(getattr(value, name)) for name in public_names(value)}
    if isinstance(value, vc.Hypothesis):
        found["predict()"] = describe(value.predict(POINTS))
    if isinstance(value, BaseEstimator) and hasattr(value, "n_features_in_"):
        methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(value, name)]
        found |= {f"{name}()": describe(getattr(value, name)(X)) for name in methods}
    return found


def public_names(thing):
    return [name for name in dir(thing) if not name.startswith("_") and hasattr(thing, name)]


def signatures():
    """The arguments of each public function, class and method, as {name: [kind, default]}."""
    callables = {}
    for module in (wr, vc, plots):
        for name in module.__all__:
            thing = callables[f"{module.__name__}.{name}"] = getattr(module, name)
            for member in public_names(thing) if inspect.isclass(thing) else ():
                method = getattr(thing, member)
                if inspect.isroutine(method) and method.__module__.startswith("wiggleroom"):
                    callables[f"{module.__name__}.{name}.{member}"] = method
    return {
        name: {
            argument.name: [argument.kind.name, repr(argument.default)]
            for argument in inspect.signature(thing).parameters.values()
            if not argument.name.startswith("_")
        }
        for name, thing in callables.items()
    }


def panel_keys(target):
    """Each standard model's step names and grid keys."""
    return {
        name: {"steps": dict.fromkeys(pipeline.named_steps), "grid": dict.fromkeys(grid)}
        for name, (pipeline, grid) in wr.default_models(X, target).items()
    }


def run(arguments):
    """What the command prints."""
    project = tomllib.loads((Path(wr.__file__).parents[2] / "pyproject.toml").read_text())
    main = resolve_name(project["project"]["scripts"]["wiggleroom"])
    with contextlib.redirect_stdout(io.StringIO()) as out, patch("sys.stdin", io.StringIO("1\n1 2\n")):
        assert main(arguments) == 0, arguments
    return out.getvalue()


def flags(command):
    """Each flag in a command's help, with the choices and the default that it lists."""
    found = {}
    for names, text in re.findall(r"^│[ *]+((?:\S+ )+) (.*)", run([*command, "--help"]), re.MULTILINE):
        listed = dict(re.findall(r"\[(choices|default): (.*?)\]", text))
        found |= dict.fromkeys(re.findall(r"(?<!\S)--?[\w-]+", names), listed)
    return found


def uncompiled(loop=None, **options):
    """Stands in for `njit`: on 40 rows, compiling takes far longer than it saves."""
    if loop is None:
        return uncompiled
    loop.signatures = ["any"]
    return loop


@patch("numba.njit", uncompiled)
def main(folder):
    table = folder / "table.csv"
    X.assign(y=y, label=labels).to_csv(table, index=False)
    saved = make_estimators() | make_results()
    for name, thing in saved.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))
    others = make_others(saved["comparison"])
    commands = ["", "compare", "subsets", "vc dimension", "vc shatter", "vc bound", "vc game"]
    found = {
        "package": wr.__file__,
        "signatures": signatures(),
        "attributes": {name: dict.fromkeys(public_names(thing)) for name, thing in (saved | others).items()},
        "values": describe(saved),
        "panel": {"regression": panel_keys(y), "classification": panel_keys(labels)},
        "flags": {command: flags(command.split()) for command in commands},
        "json": {
            name: json.loads(
                run([str(table) if word == "TABLE" else word for word in line.split()] + ["--json"])
            )
            for name, line in COMMANDS.items()
        },
    }
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    import user_program  # Under this name, a pickle can find `signed_rows` again.

    user_program.main(Path(sys.argv[1]))
