"""Whether a table is a time series that was not declared as one."""

import math
import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._dataset import Dataset
from likely.tables import Features

_FEWEST_ROWS, _MOST_COLUMNS, _BLOCKS = 100, 60, 12
_CALENDAR = re.compile(
    r"(?i)(?:^|[\W_])(?:year|yr|quarter|month|week|day|date|hour|time|timestamp|period|t)(?:$|[\W_])"
)
_OTHER_TIME = re.compile(r"(?i)birth|born|dob|built|expir")
_PLACE = re.compile(r"(?i)^(?:lat|latitude|lon|long|lng|longitude)$")
# Blocks of rows must differ this many times more than by chance, and neighbouring blocks this much less than others.
_UNEVEN, _SMOOTH = 6.0, 0.5
_SMALL_GAP = 0.1
_MOST_CAUTION = 1000.0


class TimeOrder(NamedTuple):
    times: np.ndarray  # NaN where blank
    column: str | None  # None for the order of the file


@dataclass(eq=False)
class TimeCheck:
    """The scores on rows held out at random, beside those on rows later than the ones learned from."""

    column: str | None  # that gave the order; None for the order of the file
    shuffled: Assessment
    forward: Assessment
    is_headline: bool  # whether forward is so much worse that it is the model's `assessment_`

    @property
    def order(self) -> str:
        return "the file" if self.column is None else repr(self.column)


def caution_for(usual: Assessment, later: Assessment) -> float:
    """How many times less sharp a target's prediction for a later row must be, to claim only the skill seen forward."""
    if "brier" in later.scores:
        # Its gain over the base rate is the variance of calibrated probabilities.
        gains = [max(each.base_scores["brier"] - each.scores["brier"], 1e-12) for each in (usual, later)]
        ratio = math.sqrt(gains[0] / gains[1])
    else:
        ratio = later.scores["crps"] / max(usual.scores["crps"], 1e-300)
    return min(max(ratio, 1.0), _MOST_CAUTION)


def find_time_order(data: Dataset) -> TimeOrder | None:
    """The order of a date column or, if the rows drift along it, of the file."""
    features = data.features
    if len(features) < _FEWEST_ROWS:
        return None
    if dates := _clocks(features):
        j = max(dates, key=lambda j: _is_sorted(features.values[:, j]))
        return TimeOrder(features.values[:, j], features.sources[j])
    if any(_is_sorted(target.y) or _is_grouped(target.y) for target in data.targets):
        return None
    columns = dict(zip(features.sources[:_MOST_COLUMNS], features.values.T, strict=False))
    in_runs = {
        name: values for name, values in columns.items() if _is_sorted(values) or _has_long_runs(values)
    }
    for name, values in in_runs.items():
        if _CALENDAR.search(name) and not _OTHER_TIME.search(name):
            is_newest_first = _is_sorted(values) and values[0] > values[-1] and _is_number(features, name)
            return TimeOrder(np.arange(len(values)) * (-1.0 if is_newest_first else 1.0), None)
    is_sorted_by_group = any(_is_sorted(values) or _is_grouped(values) for values in in_runs.values()) or any(
        _PLACE.search(name) and _unevenness(values[:, None])[0][0] > _UNEVEN
        for name, values in columns.items()
    )
    if is_sorted_by_group or (data.groups is not None and _has_long_runs(data.groups)) or not _drifts(data):
        return None
    return TimeOrder(np.arange(len(features), dtype=float), None)


def _clocks(features: Features) -> list[int]:
    """The dates that could say when each row came."""
    return [
        j
        for j, part in enumerate(features.parts)
        if part == "time"
        and not _OTHER_TIME.search(features.sources[j])
        and np.mean(np.isnan(features.values[:, j])) < 0.1
    ]


def _is_number(features: Features, name: str) -> bool:
    return bool(features.n_levels[features.sources.index(name)] == 0)


def _steps(values: np.ndarray) -> np.ndarray:
    return np.sign(np.diff(values[~np.isnan(values)]))


def _is_sorted(values: np.ndarray) -> bool:
    """Whether the values only rise or only fall, perhaps starting again now and then."""
    steps = _steps(values)
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    return bool(min(rises, falls) < 0.2 * max(rises, falls))


def _has_long_runs(values: np.ndarray) -> bool:
    """Whether the values change far less often than they would in a shuffled file."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    expected = (1 - shares @ shares) * len(values)
    return bool(0 < np.count_nonzero(_steps(values)) < 0.2 * expected - 2)


def _is_grouped(values: np.ndarray) -> bool:
    """Whether each value has its rows in one run, or two."""
    return _has_long_runs(values) and int(np.count_nonzero(_steps(values))) < 2 * len(np.unique(values))


def _drifts(data: Dataset) -> bool:
    """Whether the target, or how it moves with some column, changes gradually along the file."""
    target = data.targets[0]
    y = target.y if target.classes is None else target.y == np.bincount(target.y).argmax()
    rows = slice(None, None, -(-len(y) // 50_000))
    Z = _standardised(np.column_stack([y[rows], data.features.values[rows, :_MOST_COLUMNS]]))
    unevenness, roughness = _unevenness(np.hstack([Z, Z[:, :1] * Z]))
    # Pooled, since among many signals that jump from batch to batch one will look gradual by chance.
    uneven = np.where(unevenness > _UNEVEN, unevenness, 0)
    return bool(uneven @ roughness < _SMOOTH * uneven.sum())


def _standardised(columns: np.ndarray) -> np.ndarray:
    """By ranks, so that no outlier counts. Equal values share a rank, and blanks are the highest."""
    ordered = np.sort(columns, axis=0).T
    ranks = [np.searchsorted(*pair) for pair in zip(ordered, columns.T, strict=True)]
    centred = np.transpose(ranks) - np.mean(ranks, axis=1)
    return centred / np.maximum(centred.std(axis=0), 1e-9)


def _unevenness(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the blocks' means, and von Neumann's ratio of them. By chance, both are 1."""
    signals = _standardised(signals)
    means = np.array([block.mean(axis=0) for block in np.array_split(signals, _BLOCKS)])
    variance = np.maximum(means.var(axis=0, ddof=1), 1e-12)
    return variance * len(signals) / _BLOCKS, np.mean(np.diff(means, axis=0) ** 2, axis=0) / (2 * variance)


def time_finding(check: TimeCheck) -> str:
    name = check.forward.headline
    forward, shuffled = check.forward.scores[name], check.shuffled.scores[name]
    title = "CRPS" if name == "crps" else "log loss"
    scores = f"the {title} on later rows is {forward:.4g}, against {shuffled:.4g} on rows held out at random"
    if not check.is_headline:
        verdict = (
            "Time does not change the picture much"
            if forward - shuffled <= _SMALL_GAP * abs(shuffled)
            else "Chance, fewer rows to learn from, or later rows being harder anyway can explain that gap"
        )
        return f"{_why(check.column)}, so the model was also scored forward in time: {scores}. {verdict}."
    outlook = (
        "The model cannot tell which rows are later, and will be too sure of them. To predict those"
        if check.column is None
        else "The model is that much less sure of rows after the last date. For one that is fitted to predict those"
    )
    return (
        f"{_why(check.column)}, and the past predicts the future much less well: {scores}. The headline score is "
        f"therefore the one forward in time. {outlook}, {_remedy(check.column)}."
    )


def unchecked_findings(features: Features, order: TimeOrder | None) -> list[str]:
    """For rows that may be in time order, but were too few or too many to score forward, or got no time for it."""
    columns = [order.column] if order else [features.sources[j] for j in _clocks(features)]
    return [
        f"{_why(column)}, but rows were held out at random. If you will predict later rows from earlier ones, the "
        f"score may be too good: {_remedy(column)}."
        for column in columns[:1]
    ]


def _why(column: str | None) -> str:
    return "The file seems to be in time order" if column is None else f"{column!r} holds dates"


def _remedy(column: str | None) -> str:
    if column is None:
        return "add a column for the time, and name it with --time"
    return f"fit with --time {shlex.quote(column)}"
