"""Columns that seem to give the target away."""

import shlex
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from likely.auto._assessment import Assessment
from likely.auto._dataset import Dataset
from likely.auto._targets import Target
from likely.errors import listed
from likely.selection import row_keys
from likely.tables import Features

_FEWEST_ROWS, _MOST_ROWS, _MOST_FORMULA_COLUMNS = 50, 4000, 100
_NEARLY_NONE = 0.06  # of the errors that chance would make
_CHANCE = 1e-8
# A column that predicts almost perfectly is honest if the others do nearly as well without it.
_MUCH_WORSE = 3.0

_FILLED = "is filled in for one outcome only"
_BLANK = "is blank for one outcome only"
_PERFECT = "predicts the target almost perfectly by itself"
_FORMULA = "is a term of an exact formula for the target"
_TITLES = {"accuracy": "accuracy", "absolute_error": "average error", "log_loss": "log loss", "crps": "CRPS"}


@dataclass(eq=False)
class Leak:
    """Why each column is suspected, and the scores of a fit without them all; None if a budget left no time."""

    columns: dict[str, str]
    without: Assessment | None

    @property
    def flags(self) -> str:
        return " ".join(f"--drop {shlex.quote(name)}" for name in self.columns)


def suspects(data: Dataset, clock: str | None) -> dict[str, str]:
    """Each suspected column, and why. There are none where that would leave nothing to predict from.

    `clock` is the column that orders the rows in time. A target that follows it closely is a trend, and no leak.
    """
    rows = np.random.default_rng(0).permutation(len(data.features))
    if data.groups is not None:  # rows of one group with one outcome would make any column look perfect
        cases = row_keys(np.column_stack([data.groups, *(target.y for target in data.targets)]).astype(float))
        rows = rows[np.sort(np.unique(cases[rows], return_index=True)[1])]
    if len(rows) < _FEWEST_ROWS:
        return {}
    rows = rows[:_MOST_ROWS]
    features = data.features.take(rows)
    tests = {
        _FORMULA: _in_formula,
        _PERFECT: _perfect,
        _BLANK: _blank_for_one_outcome,
        _FILLED: _filled_for_one_outcome,
    }
    found: dict[str, str] = {}
    for target in data.targets:
        for why, test in tests.items():
            found |= dict.fromkeys(test(features, target, target.y[rows]), why)
    found = {name: why for name, why in found.items() if name != clock or why in (_BLANK, _FILLED)}
    columns = dict.fromkeys([*features.sources, *features.texts])
    return {name: found[name] for name in columns if name in found} if len(found) < len(columns) else {}


def confirmed(columns: dict[str, str], loss_ratio: float | None, without: Assessment | None) -> Leak | None:
    """`loss_ratio` is the loss without the suspects over that with them, if it was measured."""
    least_ratio = 1 if {_FILLED, _BLANK} & set(columns.values()) else _MUCH_WORSE
    is_honest = loss_ratio is not None and loss_ratio < least_ratio
    return None if is_honest else Leak(columns, without)


def leak_finding(leak: Leak, assessment: Assessment, is_headline: bool) -> str:
    """`assessment` is that of the same folds with the columns, and may not be the model's headline."""
    reasons = listed((f"{name!r} {why}" for name, why in leak.columns.items()), 8, "; ")
    them, they = ("it", "it is") if len(leak.columns) == 1 else ("them", "they are")
    finding = f"Possible leak: {reasons}. "
    if leak.without is not None:
        scores = assessment.scores
        name = next((name for name in ("accuracy", "absolute_error") if name in scores), assessment.headline)
        style = ".1%" if name == "accuracy" else ".4g"
        if f"{leak.without.scores[name]:{style}}" == f"{scores[name]:{style}}":
            name, style = assessment.headline, ".4g"
        title = _TITLES[name] + ("" if is_headline else " on rows held out at random")
        finding += (
            f"Without {them}, the {title} is {leak.without.scores[name]:{style}}, "
            f"not {scores[name]:{style}}. "
        )
    return finding + f"Unless {they} known before the outcome is, fit again with {leak.flags}."


def _filled_for_one_outcome(features: Features, target: Target, y: np.ndarray) -> list[str]:
    """Columns recorded only after an outcome, such as the reason for leaving. For numbers, 0 may be such an outcome."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    found = []
    for name, rows in _partly_filled(features).items():
        counts = np.bincount(codes[rows])
        share = sizes[counts.argmax()] / len(y)
        # Of a pile such as 0, the telling side may be all the other values.
        outcomes = [(counts.max(), share)]
        if target.classes is None:
            outcomes.append((np.sum(codes[rows] != sizes.argmax()), 1 - sizes.max() / len(y)))
        if any(_nearly_all(int(hits), rows.sum(), p) for hits, p in outcomes):
            found.append(name)
    return found


def _blank_for_one_outcome(features: Features, target: Target, y: np.ndarray) -> list[str]:
    """Columns erased after the rarer of two outcomes. Blanks that go with the usual one are mostly tests not made."""
    if target.classes is None or len(target.classes) != 2:
        return []
    is_rare = y == np.bincount(y, minlength=2).argmin()
    return [
        name
        for name, rows in _partly_filled(features).items()
        if _nearly_all(is_rare[~rows].sum(), np.sum(~rows), is_rare.mean())
    ]


def _partly_filled(features: Features) -> dict[str, np.ndarray]:
    """The rows that have a value, of each column in which only some do."""
    filled = dict(zip(features.sources, ~np.isnan(features.values.T), strict=True))
    filled |= {name: strings != "" for name, strings in features.texts.items()}
    return {name: rows for name, rows in filled.items() if rows.any() and not rows.all()}


def _nearly_all(hits: int, n_rows: int, share: float) -> bool:
    """Whether an outcome that has this share of all rows has nearly all of these, beyond all chance."""
    return n_rows - hits <= _NEARLY_NONE * (1 - share) * n_rows and share**hits < _CHANCE


def _perfect(features: Features, target: Target, y: np.ndarray) -> list[str]:
    """Columns along whose order the target hardly ever changes. The rows come shuffled, which breaks ties."""

    def roughness(ordered: np.ndarray) -> np.ndarray:
        steps = np.abs(np.diff(ordered))
        return np.mean(steps if target.classes is None else steps > 0, axis=-1)

    is_smooth = roughness(y[np.argsort(features.values.T, kind="stable")]) < _NEARLY_NONE * roughness(y)
    return [features.sources[j] for j in np.flatnonzero(is_smooth)]


def _in_formula(features: Features, target: Target, y: np.ndarray) -> list[str]:
    """The numbers of which the target is a weighted sum, as a total is of its parts."""
    columns = np.flatnonzero((features.n_levels == 0) & ~np.isnan(features.values).any(axis=0))
    if target.classes is not None or not 0 < len(columns) <= min(_MOST_FORMULA_COLUMNS, len(y) / 5):
        return []
    block = np.column_stack([features.values[:, columns], y])
    block = block / np.maximum(np.abs(block).max(axis=0), 1e-300)
    block -= block.mean(axis=0)
    block /= np.maximum(block.std(axis=0), 1e-300)
    coef = linalg.lstsq(block[:, :-1], block[:, -1], cond=1e-8)[0]
    if np.mean(np.abs(block[:, :-1] @ coef - block[:, -1])) > 1e-3:
        return []
    return [features.sources[j] for j in columns[np.abs(coef) > 1e-2]]
