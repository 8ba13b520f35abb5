"""How well a model does, what it relies on, and how it chose its complexity."""

from typing import Any

from matplotlib.axes import Axes

from likely import reports
from likely.auto import Assessment, Evaluation
from likely.errors import InputError
from likely.selection import Curve


def calibration(result: Any, *, target: str | None = None, ax: Axes | None = None) -> Axes:
    """Stated chances against how often things happened, in the band where chance keeps a perfect model.

    `result` is a model from `likely.fit`, whose held-out rows are shown, or what its `evaluate` returns.
    Each target gets a line, unless `target` names one.
    """
    found = _assessments(result)
    return reports.plot_calibration(list(found.values()) if target is None else _one(found, target), ax)


def predictions(result: Any, *, target: str | None = None, ax: Axes | None = None) -> Axes:
    """Up to 300 rows' true numbers against their predicted means, each on its 90% interval.

    `result` is as for `calibration`. Of several targets, `target` names one.
    """
    return reports.plot_predictions(_one(_assessments(result), target), ax)


def confusion(result: Any, *, target: str | None = None, ax: Axes | None = None) -> Axes:
    """For each true class, the share of its rows that went to each predicted class.

    `result` is as for `calibration`. Of several targets, `target` names one.
    """
    return reports.plot_confusion(_one(_assessments(result), target), ax)


def effect(
    model: Any, column: str | None = None, *, target: str | None = None, ax: Axes | None = None
) -> Axes:
    """The mean prediction of a model from `likely.fit` as one column is varied.

    `column` is one of the four that matter most, and by default the first of them.
    """
    fitted = _one(_targets(model), target)
    effects = {each.column: each for each in fitted.effects}
    if not effects:
        raise InputError(f"The model kept no column's effect on {fitted.name!r}. Use model.explain(table).")
    if column is not None and column not in effects:
        raise InputError(f"The model kept no effect of {column!r}. Use one of: {', '.join(effects)}.")
    return reports.plot_effect(effects[column or next(iter(effects))], fitted.assessment.classes, ax)


def curve(source: Any, *, ax: Axes | None = None) -> Axes:
    """A score for each value of a parameter, with a band of one standard error and the chosen value marked.

    `source` is an estimator that chose its own complexity, or what `likely.validation_curve` returns.
    """
    found = getattr(source, "selection_", source)
    if not isinstance(found, Curve):
        raise InputError(
            f'This {type(source).__name__} holds no curve. Give an estimator fitted with its complexity "auto", '
            "or the result of likely.validation_curve."
        )
    return reports.plot_curve(found, ax)


def _targets(model: Any) -> dict[str, Any]:
    if not hasattr(model, "targets_"):
        raise InputError(f"This plot is of a model fitted by likely.fit, not of a {type(model).__name__}.")
    return {target.name: target for target in model.targets_}


def _assessments(result: Any) -> dict[str, Assessment]:
    if isinstance(result, Evaluation):
        return result.by_target
    return {name: target.assessment for name, target in _targets(result).items()}


def _one(by_target: dict[str, Any], target: str | None) -> Any:
    if target is None and len(by_target) == 1:
        return next(iter(by_target.values()))
    if target is None or target not in by_target:
        raise InputError(f"Name the target to plot, by target=. The model has: {', '.join(by_target)}.")
    return by_target[target]
