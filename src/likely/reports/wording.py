"""Numbers, scores and tasks in plain words, for pages and for the commands' summaries."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from likely.errors import counted as counted
from likely.errors import listed

if TYPE_CHECKING:
    from likely.auto import Assessment

# Control characters, lone surrogates, and marks that reverse the direction of what follows.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_SCORES = {
    "log_loss": ("Log loss", "How surprised the model is by what happened. Lower is better."),
    "accuracy": ("Accuracy", "How often the likeliest answer is the right one."),
    "brier": ("Brier score", "The squared error of the probabilities. Lower is better."),
    "crps": (
        "CRPS",
        "Like an average error, but of the whole range predicted. Lower is better.",
    ),
    "absolute_error": ("Average error", "How far the predicted median is from the true value."),
    "rmse": ("RMSE", "Like the average error, but of the predicted mean, and large misses count for more."),
    "coverage": ("In 90% interval", "How often the true value is inside the 90% interval. 90% is ideal."),
    "calibration_error": (
        "Calibration gap",
        "How far stated chances are from how often things happen. Chance alone leaves a small gap.",
    ),
}
_SHARES = ("accuracy", "coverage", "calibration_error")
_VISIBLE_GAIN = 0.02


class Score(NamedTuple):
    """One score, ready to print. `error` and `base` are empty where there is none."""

    title: str
    value: str
    error: str
    base: str
    meaning: str
    is_main: bool


def scores(assessment: "Assessment") -> list[Score]:
    """Every score of an assessment, the headline first."""
    main = {assessment.headline, "accuracy", "absolute_error", "coverage"}
    if assessment.classes is not None:
        main.add("calibration_error")
    described = []
    for name in assessment.scores:
        show = percent if name in _SHARES else number
        sources = assessment.scores, assessment.errors, assessment.base_scores
        value, error, base = (show(source[name]) if name in source else "" for source in sources)
        if assessment.n_rows < 2:  # one row shows no spread
            error = ""
        elif error and name not in _SHARES:
            error = _to_digits_of(value, assessment.errors[name])
        title, meaning = _SCORES[name]
        described.append(Score(title, value, error, base, meaning, name in main))
    return described


def _to_digits_of(value: str, error: float) -> str:
    """An error to as many decimals as the value that it belongs to, unless that would make it zero."""
    decimals = value.partition(".")[2]
    if not value[-1].isdigit() or "e" in value or not math.isfinite(error) or not round(error, len(decimals)):
        return number(error)
    return f"{error:,.{len(decimals)}f}"


def verdict(assessment: "Assessment") -> str:
    """The scores as a sentence or two that need no glossary."""
    own, base = assessment.scores, assessment.base_scores
    if "accuracy" in own:
        what = "labels" if assessment.classes is None else "rows"
        right = (
            f"The model's likeliest answer is right for {percent(own['accuracy'])} of {what}. "
            f"Always giving the commonest answer is right for {percent(base['accuracy'])}."
        )
        if not assessment.beats_base_rate:
            return right
        # With a rare class, accuracy can stand still while the probabilities improve a great deal.
        removed = percent(1 - own["log_loss"] / base["log_loss"])
        return f"{right} Judged by log loss, the model's probabilities remove {removed} of the uncertainty."
    held = f"Its 90% intervals hold {percent(own['coverage'])} of the true values."
    if "absolute_error" not in own:
        return f"The model predicts the targets together, allowing for how they move with each other. {held}"
    return (
        f"The model is off by {number(own['absolute_error'])} on average. "
        f"Always guessing the typical value is off by {number(base['absolute_error'])}. {held}"
    )


def shortfall(model: Any) -> tuple[str, str] | None:
    """A heading and a sentence for a model whose headline score does not beat the base rate's."""
    if model.assessment_.beats_base_rate:
        return None
    if model.time_check_ is not None:
        return (
            "It does not hold for later rows",
            "The model beats the base rate on rows held out at random, but on later rows by no more than chance.",
        )
    if not any(target.leaderboard for target in model.targets_):
        return "No model was fitted", "Every row gets the base rate."
    return "Nothing was found", "The model does not beat the base rate by more than chance."


def time_check(check: Any) -> list[str]:
    """The lines that introduce the scores which are not the headline."""
    if not check.is_headline:
        return [f"Forward in time, in the order of {check.order}:"]
    return [
        f"Those scores are forward in time, in the order of {check.order}, since later rows are much harder.",
        "On rows held out at random:",
    ]


def time_table(check: Any) -> list[list[str]]:
    """A heading, then each main score at random and forward in time."""
    pairs = zip(scores(check.shuffled), scores(check.forward), strict=True)
    return [
        ["", "At random", "Forward"],
        *([one.title, one.value, other.value] for one, other in pairs if one.is_main),
    ]


def more_rows(learning: Any) -> str:
    """What a learning curve says."""
    if learning.more_would_help:
        return (
            f"More rows would probably help: the last doubling of them cut the loss by {learning.gain:.0%}."
        )
    if learning.gain >= _VISIBLE_GAIN:
        return (
            f"More rows may help: the last doubling of them cut the loss by {learning.gain:.0%}, "
            "though that could be chance."
        )
    return "More rows would probably help little: the last doubling of them brought no clear gain."


def group_table(by_group: dict[str, "Assessment"], column: str | None = None) -> list[list[str]]:
    """A heading, then the rows and main scores of each group of `column`."""
    calibration, rows = _SCORES["calibration_error"][0], []
    for name, each in by_group.items():
        head, *rest = (score for score in scores(each) if score.is_main or score.title == calibration)
        figures = [f"{each.n_rows:,}", head.value, head.error, head.base, *(score.value for score in rest)]
        rows.append([clipped(name), *figures])
    heading = ["Rows", head.title, "+/-", "Base rate", *(score.title for score in rest)]
    return [[clipped(column or ""), *heading], *rows]


def trade_table(trade: Any) -> list[list[str]]:
    """A heading, then each share of rows abstained on, up to half, and the loss on the others."""
    titles = {"errors": "Wrong answers", "cost": "Average cost", "absolute_error": "Average error"}
    show = percent if trade.loss_name == "errors" else number
    pairs = zip(trade.abstained, trade.loss, strict=True)
    rows = [[f"{share:.0%}", show(loss)] for share, loss in pairs if share <= 0.5]
    return [["Abstaining on", f"{titles[trade.loss_name]} on the rest"], *rows]


def task(model: Any) -> str:
    """The task by the name that `--task` takes, then what it means: "class (3 classes)"."""
    n_targets, classes = len(model.targets_), model.assessment_.classes
    if model.task_ == "multilabel":
        meaning = counted(n_targets, "yes-or-no label")
    elif classes is None:
        noun = {"real": "number", "count": "whole number"}.get(model.task_, "target")
        meaning = f"a {noun}" if n_targets == 1 else counted(n_targets, noun)
    elif model.task_ == "ordinal":
        meaning = some(classes.tolist(), 8, " < ")
    else:
        meaning = counted(len(classes), "class", "classes")
    return f"{model.task_} ({meaning})"


def set_aside(model: Any) -> dict[str, list[str]]:
    """The names of the columns that were not used, under each reason."""
    reasons = {column.name: column.reason for column in model.schema_.set_aside} | model.left_out_
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(name)
    return grouped


def number(value: float) -> str:
    """At least three significant digits, and no exponent unless the number is tiny or huge."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def percent(share: float) -> str:
    """A share, to a tenth of a percent. Only exactly none is "0%", and only exactly all is "100%"."""
    if not math.isfinite(share):
        return "n/a"
    text = f"{share:.1%}"
    if text in ("0.0%", "-0.0%"):
        return "<0.1%" if share > 1e-12 else "0%"
    if text == "100.0%" and share <= 1 + 1e-12:
        return ">99.9%" if share < 1 - 1e-12 else "100%"
    return text


def showable(text: str) -> str:
    """`text` with a replacement mark for each character that would disturb a page or a plot."""
    return _UNSHOWABLE.sub("\ufffd", text)


def clipped(name: Any, length: int = 40) -> str:
    """A name cut to `length` characters. The cut is in the middle, as long names often differ at their ends."""
    text = str(name)
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


def some(names: Sequence[Any], most: int = 4, between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    return listed(map(clipped, names), most + (len(names) == most + 1), between)


def about_family(name: str) -> str:
    from likely.auto import FAMILIES

    return next((family.about for family in FAMILIES if family.name == name), "your own estimator")
