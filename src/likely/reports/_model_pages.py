"""The pages about a model that `likely.fit` made: its report, and its evaluation on another table."""

import os
from collections import Counter
from typing import Any

from likely.reports import wording
from likely.reports._assessment_view import AssessmentView
from likely.reports._figures import svg
from likely.reports._page import render_page, write_page
from likely.reports._plots import plot_calibration, plot_curve, plot_effect


def render_report(model: Any) -> str:
    """The report of a fitted model, as one self-contained HTML page."""
    used: dict[str, list[str]] = {}
    for column in model.schema_.used:
        used.setdefault(column.kind, []).append(column.name)
    return render_page(
        "report.html",
        model=model,
        task=wording.task(model),
        wording=wording,
        **_assessed(model.assessment_, {target.name: target.assessment for target in model.targets_}),
        targets={target.name: target for target in model.targets_},
        importance=_mean_importance(model.targets_),
        **_one_targets_plots(model.targets_),
        used=used,
        set_aside=wording.set_aside(model),
    )


def write_report(model: Any, path: str | os.PathLike[str]) -> None:
    """Write the report of a fitted model to `path`, whole or not at all."""
    write_page(render_report(model), path)


def render_evaluation(model: Any, evaluation: Any, source: str | None = None, by: str | None = None) -> str:
    """The result of `model.evaluate` on the table named `source`, grouped `by` a column, as an HTML page."""
    return render_page(
        "evaluation.html",
        model=model,
        evaluation=evaluation,
        source=source,
        group_table=evaluation.by_group and wording.group_table(evaluation.by_group, by),
        trade_table=evaluation.trade and wording.trade_table(evaluation.trade),
        expected=wording.scores(model.assessment_)[0],
        **_assessed(evaluation.assessment, evaluation.by_target),
    )


def _assessed(overall: Any, by_target: dict[str, Any]) -> dict[str, Any]:
    """What the macros of assessment.html are called with."""
    return {
        "overall": AssessmentView(overall),
        "views": {name: AssessmentView(assessment) for name, assessment in by_target.items()},
        "calibration_plot": svg(plot_calibration, list(by_target.values())),
    }


def _one_targets_plots(targets: list[Any]) -> dict[str, Any]:
    """With several targets there would be too many to draw."""
    if len(targets) > 1:
        return {"effect_plots": [], "learning_plot": None}
    (target,) = targets
    classes, learning = target.assessment.classes, target.learning_curve
    return {
        "effect_plots": [svg(plot_effect, effect, classes, size=(4.6, 3.2)) for effect in target.effects],
        "learning_plot": learning and svg(plot_curve, learning.curve, size=(4.6, 3.2)),
    }


def _mean_importance(targets: list[Any]) -> dict[str, float]:
    """Each column's importance averaged over the targets, largest first."""
    total: Counter[str] = Counter()
    for target in targets:
        total.update(target.importance)
    return {name: rise / len(targets) for name, rise in total.most_common()}
