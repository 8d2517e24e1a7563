"""A saved file: a ZIP archive of the description, and of the model in skops's format."""

import io
import warnings
import zipfile
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import skops.io
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import FixedThresholdClassifier
from skops.io.exceptions import UntrustedTypesFoundException

from wiggleroom._core.files import write_whole
from wiggleroom._core.types import Model
from wiggleroom._saved.description import Cut, Description, LaterFormat, read_description, write_description
from wiggleroom._saved.fields import BadField
from wiggleroom._saved.trusted import trusted_types
from wiggleroom._selection.predictor import Predictor
from wiggleroom._selection.threshold import with_threshold
from wiggleroom._tables.files import read_bytes
from wiggleroom._tables.problem import Problem
from wiggleroom._tables.wording import listing

_DESCRIPTION, _MODEL = "wiggleroom.json", "model.skops"
_PACKAGES = ("wiggleroom", "scikit-learn", "numpy", "scipy", "pandas", "skops", "skrub")
_N_TRIED = 200  # The rows that a new file must predict as the model does.


class Saved(NamedTuple):
    """What a saved file holds."""

    description: Description
    predictor: Predictor


def save(path: str | Path, predictor: Predictor, model_name: str, problem: Problem) -> None:
    """Write the file, but only once it has been seen to open and to predict as `predictor` does."""
    model, cut = predictor.model, None
    if isinstance(model, FixedThresholdClassifier):
        model, cut = model.estimator_, Cut(model.pos_label, model.threshold)
    description = Description(
        versions={name: version(name) for name in _PACKAGES},
        model_name=model_name,
        schema=problem,
        threshold=cut,
        intervals=predictor.interval_rule,
    )
    tried = problem.X.iloc[:: len(problem.X) // _N_TRIED + 1]
    try:
        content = _pack(description, model)
        reopened = _open("the new file", content).predictor
        pd.testing.assert_frame_equal(reopened.predict(tried), predictor.predict(tried), atol=0)
    except Exception as failure:  # skops may raise anything on a part that it does not know.
        raise ValueError(f"{path} was not written, since it would not have worked: {failure}") from None
    write_whole(path, content)


def load(path: str | Path) -> Saved:
    """Nothing is unpickled. A file that cannot be used raises `ValueError` or `OSError`, with the reason."""
    source = "standard input" if str(path) == "-" else Path(path).name
    return _open(source, read_bytes(source, path))


def _pack(description: Description, model: Model) -> bytes:
    # skops cannot rebuild pd.NA, by which an imputer finds every kind of gap. A file's gaps are all NaN.
    model = deepcopy(model, memo={id(pd.NA): np.nan})
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DESCRIPTION, write_description(description))
        archive.writestr(_MODEL, skops.io.dumps(model))
    return content.getvalue()


def _open(source: str, content: bytes) -> Saved:
    # The name of the first member stands at the start, so it is there even if the file is cut short.
    if not content.startswith(b"PK") or _DESCRIPTION.encode() not in content:
        raise ValueError(f"{source} is not a file that wiggleroom compare --save wrote.")
    try:
        description = read_description(_unpack(source, content, _DESCRIPTION))
    except LaterFormat as failure:
        raise ValueError(f"{source} {failure}. Upgrade wiggleroom to open it.") from None
    except BadField as failure:
        raise _damaged(source, str(failure)) from None
    _check_scikit_learn(source, description.versions["scikit-learn"])
    model = _load_model(source, _unpack(source, content, _MODEL), description)
    _check_match(source, model, description)
    if (cut := description.threshold) is not None:
        model = with_threshold(model, cut.value, cut.positive)
    return Saved(
        description=description, predictor=Predictor(model=model, interval_rule=description.intervals)
    )


def _unpack(source: str, content: bytes, name: str) -> bytes:
    try:
        return zipfile.ZipFile(io.BytesIO(content)).read(name)
    except MemoryError:
        raise
    except Exception:  # Which one depends on the byte that is wrong.
        raise _damaged(source, f"its {name} cannot be unpacked, so it may have been cut short") from None


def _check_scikit_learn(source: str, saved_with: str) -> None:
    installed = version("scikit-learn")
    if saved_with.split(".")[:2] != installed.split(".")[:2]:
        minor = ".".join(saved_with.split(".")[:2])
        raise ValueError(
            f"{source} was saved with scikit-learn {saved_with}, and {installed} might predict otherwise. "
            f"Install that version, with pip install 'scikit-learn=={minor}.*', or save the model again."
        )


def _load_model(source: str, content: bytes, description: Description) -> Model:
    trusted = trusted_types()
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            return skops.io.loads(content, trusted=trusted)
    except UntrustedTypesFoundException:
        others = sorted(set(skops.io.get_untrusted_types(data=content)) - set(trusted))
        reason = f"it holds {listing(others)}, which this version does not trust"
    except MemoryError:
        raise
    except Exception as failure:  # skops hands on whatever the classes raise.
        reason = f"{type(failure).__name__}: {failure}"
    changed = [
        f"{name} {description.versions[name]}"
        for name in _PACKAGES
        if description.versions.get(name) not in (None, version(name))
    ]
    advice = f"It was saved with {', '.join(changed)}: install those, or save" if changed else "Save"
    raise ValueError(f"The model in {source} was not opened: {reason}. {advice} the model again.")


def _check_match(source: str, model: Model, description: Description) -> None:
    """The baseline has no names of columns, since it looks at none."""
    names, cut = list(description.schema.parsers), description.threshold
    is_classifier = description.schema.task == "classification"
    if (
        not hasattr(model, "predict")
        or hasattr(model, "classes_") != is_classifier
        or list(getattr(model, "feature_names_in_", names)) != names
        or (cut is not None and cut.positive not in np.asarray(model.classes_).tolist())
    ):
        raise _damaged(source, "its model and its description do not belong together")


def _damaged(source: str, reason: str) -> ValueError:
    return ValueError(f"{source} is damaged: {reason}. Use another copy, or save the model again.")
