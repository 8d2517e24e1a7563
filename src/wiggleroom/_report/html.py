"""A comparison as one self-contained page."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wiggleroom._core.files import write_whole
from wiggleroom._core.loss_options import loss_title
from wiggleroom._core.names import capital, criterion_name, setting_text
from wiggleroom._core.rounding import df_text, number, with_spread
from wiggleroom._report import explanations
from wiggleroom._report.charts import complexity_charts, tuning_charts
from wiggleroom._report.code import Origin, winner_code
from wiggleroom._report.winner import winner_sections
from wiggleroom._report.wording import criterion_cells, criterion_scale, why_absent
from wiggleroom._selection.comparison import Comparison
from wiggleroom._selection.shared_diagnostics import models_by_diagnostic
from wiggleroom._selection.threshold import Threshold
from wiggleroom._selection.verdict import verdict

# Control characters other than tabs and line ends, and the marks that reverse the text after them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TITLES = {"name": "Model", "df": "df", "training_error": "Training error", "error": "Test error"}


def write_report(
    path: str | Path,
    comparison: Comparison,
    *,
    source: str | None = None,
    target: str | None = None,
    notes: Sequence[str] = (),
    origin: Origin | None = None,
    blend: bool = False,
    threshold: Threshold | None = None,
) -> None:
    """`source` and `target` name the file and its column, and `notes` say what was assumed in reading it."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    table, criterion = comparison.table, comparison.criterion
    columns, doubts = _columns(comparison), _doubts(comparison)
    page = templates.get_template("report.html").render(
        comparison=comparison,
        source=source,
        target=target,
        notes=notes,
        origin=origin,
        threshold=threshold,
        loss=loss_title(comparison.loss),
        criterion_scale=criterion_scale(comparison),
        ranked_by="test error" if criterion == "error" else criterion_name(criterion),
        n_set_aside=comparison._training.n_set_aside,
        has_df=table["df"].notna().any(),
        verdict=verdict(comparison, threshold),
        charts=complexity_charts(comparison),
        rows=_rows(comparison, [doubt["code"] for doubt in doubts]),
        columns=columns,
        methods={name: explanations.METHODS.get(name, "") for name in table["method"].dropna()},
        measures={
            capital(loss_title(key)): explanations.MEASURES[key]
            for key in (comparison.loss, *comparison.familiar)
            if key in explanations.MEASURES
        },
        versions={name: version(name) for name in ("wiggleroom", "scikit-learn")},
        tuning=tuning_charts(comparison),
        doubts=doubts,
        code=winner_code(comparison, origin, blend=blend, threshold=threshold),
        codes_blend=blend and comparison.blend is not None,
        **winner_sections(comparison, target, threshold),
    )
    page = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], page)
    # A file's name may hold bytes that are not text.
    write_whole(path, page.encode(errors="replace"))


def _columns(comparison: Comparison) -> dict[str, dict[str, Any]]:
    """The title, meaning and cells of each column of the ranked table that is not empty."""
    table, criterion = comparison.table, comparison.criterion
    rows, like = table.to_dict("records"), table["error"].iloc[0]
    cells = {
        "name": [str(name) for name in table.index],
        "df": [df_text(row["df"]) + f" ± {df_text(row['df_se'])}" * (row["df_se"] > 0) for row in rows],
        "training_error": [number(row["training_error"], like) for row in rows],
        "error": [with_spread(row["error"], row["error_se"], like) for row in rows],
        "difference": ["", *(with_spread(row["difference"], row["difference_se"], like) for row in rows[1:])],
    }
    titles, meanings = dict(_TITLES), dict(explanations.COLUMNS)
    if criterion != "error":
        cells[criterion] = criterion_cells(comparison)
        for key, scale in {"delta": 100, "weight": 10}.items():
            cells[key] = [number(row[key], scale) for row in rows]
        titles[criterion] = criterion_name(criterion)
        meanings[criterion] = f"{explanations.CRITERIA[criterion]} Lower is better."
    cells["method"] = list(table["method"].fillna(""))
    return {
        key: {"title": titles.get(key, key.capitalize()), "meaning": meanings[key], "cells": texts}
        for key, texts in cells.items()
        if any(texts) or key == "name"
    }


def _rows(comparison: Comparison, codes: list[str]) -> list[dict[str, Any]]:
    """What stands beside each model's name. Its doubts are numbered by their place in `codes`, from 1."""
    rows = []
    for place, (name, row) in enumerate(comparison.table.iterrows()):
        standing = {
            "best": place == 0,
            "tied": place > 0 and bool(row["tied"]),
            "simplest": name == comparison.simplest and comparison.table["tied"].iloc[1:].any(),
            why_absent(row["diagnostics"]): name not in comparison.models,
        }
        rows.append(
            {
                "setting": setting_text(row["params"]),
                "badges": [badge for badge, holds in standing.items() if holds],
                "doubts": sorted({codes.index(doubt.code) + 1 for doubt in row["diagnostics"]}),
            }
        )
    return rows


def _doubts(comparison: Comparison) -> list[dict[str, Any]]:
    """One entry for each kind of doubt, the winner's first."""
    kinds: dict[str, dict[str, Any]] = {}
    whole: dict[Any, list[str]] = {doubt: [] for doubt in comparison.diagnostics}
    for doubt, names in [*models_by_diagnostic(comparison).items(), *whole.items()]:
        heading, advice = explanations.advice(doubt.code)
        new: dict[str, Any] = {
            "code": doubt.code,
            "heading": heading,
            "advice": advice,
            "cases": [],
            "of_winner": False,
        }
        kind = kinds.setdefault(doubt.code, new)
        everyone = not names or len(names) == len(comparison.table) > 1
        kind["cases"].append(("all models" if everyone else ", ".join(map(str, names)), doubt.message))
        kind["of_winner"] |= comparison.best in names
    return list(kinds.values())
