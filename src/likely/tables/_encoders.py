"""Features to model inputs. Each encoder learns only from the rows that it is fitted on."""

import string
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from likely.compute import row_blocks
from likely.tables._features import Features
from likely.tables._scaling import Scaling, column_quantiles, extremes

_SUMMARIES = ("length", "words", "share of digits", "share of capitals", "share of punctuation")
_PERIODS = {"month": 12, "weekday": 7, "hour": 24}
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FEWEST_ROWS = 2  # for a level to be learned from
_MOST_TREE_LEVELS = 250
_MOST_INDICATORS = 2000
_CACHED_CELLS, _FEWEST_BLOCK_ROWS = 100_000, 64


def _summarise(strings: np.ndarray) -> np.ndarray:
    groups = [group.encode() for group in (" ", string.digits, string.ascii_uppercase, string.punctuation)]
    encoded = [text[:100_000].encode(errors="replace") for text in strings.tolist()]
    length = np.array([len(text) for text in encoded], float)
    spaces, *others = (length - [len(text.translate(None, group)) for text in encoded] for group in groups)
    shares = [count / np.maximum(length, 1) for count in others]
    return np.array([np.log1p(length), np.log1p(spaces + (length > 0)), *shares])


def _summaries(features: Features) -> np.ndarray:
    """A row for each summary of each text."""
    derived = (features.derived(name, _summarise) for name in features.texts)
    return np.concatenate([np.zeros((0, len(features))), *(whole[:, places] for whole, places in derived)])


def _blocks(
    features: Features, columns: np.ndarray, n_rows: int | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """Copies of these columns of the values and then of the texts' summaries, transposed.

    Each has `n_rows` of the table's rows: by default, so few that it stays in the processor's cache.
    """
    summaries = _summaries(features)
    n_rows = n_rows or max(_FEWEST_BLOCK_ROWS, _CACHED_CELLS // max(1, len(columns)))
    for rows in row_blocks(len(features), n_rows):
        block = features.values.T[columns, rows]
        yield rows, np.concatenate([block, summaries[:, rows]]) if len(summaries) else block


def _labels(features: Features, columns: np.ndarray) -> list[tuple[str, str]]:
    """The source and name of each row that `_blocks` gives."""
    names = features.names
    summaries = [(name, f"{name} ({summary})") for name in features.texts for summary in _SUMMARIES]
    return [(features.sources[j], names[j]) for j in columns.tolist()] + summaries


def _commonest(counts: np.ndarray, most: int, fewest_rows: float) -> np.ndarray:
    """The states to keep. Those tied at the cut stay or go together, so that their names decide nothing."""
    cut = max(fewest_rows, np.sort(counts)[-most] if len(counts) > most else 0)
    kept = np.flatnonzero((counts >= cut) & (counts > 0))
    return kept if len(kept) <= 3 * most else np.flatnonzero(counts > cut)


def _counts(features: Features, column: int, weight: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The weight of each state, and the least that is enough. Weights under 1 count as single rows."""
    counts = np.bincount(features.states(column), weight, features.n_levels[column] + 1)
    unit = 1.0 if weight is None else min(1.0, weight.min(where=weight > 0, initial=np.inf))
    return counts, _FEWEST_ROWS * unit


def _as_weight(weight: Any) -> np.ndarray | None:
    return None if weight is None else np.asarray(weight, float)


class TreeEncoder:
    """float32 input for trees: a column for each feature, with NaN kept.

    Categories stay codes (`categorical_` lists their columns); a level that is unseen or very rare in the
    fitted rows is NaN. Numbers far from the origin are moved to it, so that float32 can tell them apart.
    With `code_blanks`, a category's blanks are a level too, which LightGBM can then split off by itself.
    """

    def __init__(self, code_blanks: bool = False) -> None:
        self.code_blanks = code_blanks

    def fit(self, features: Features, y: Any = None, weight: Any = None) -> Self:
        weight = _as_weight(weight)
        columns = np.arange(len(features.sources))
        labels = _labels(features, columns)
        self.sources_, self.names_ = [source for source, _ in labels], [name for _, name in labels]
        self.categorical_: list[int] = np.flatnonzero(features.n_levels).tolist()
        self.codes_ = []
        for j in self.categorical_:
            counts, enough = _counts(features, j, weight)
            kept = _commonest(counts if self.code_blanks else counts[:-1], _MOST_TREE_LEVELS, enough)
            self.codes_.append(np.full(len(counts), np.nan, np.float32))
            self.codes_[-1][kept] = np.arange(len(kept))
        values = features.values.T if weight is None else features.values.T[:, weight > 0]
        low, high = extremes(values)
        reach, size = high / 2 - low / 2, np.maximum(np.abs(low), np.abs(high))
        # A stray 0 among values near 1e9 widens the range, so large columns are judged by their quartiles.
        far = np.flatnonzero(((size > 1e6) | (size / 100 > reach)) & (reach > 0) & (features.n_levels == 0))
        lower, middle, upper = column_quantiles(features.values.T[far], [0.25, 0.5, 0.75], weight)
        self.shift_, self.scale_ = np.zeros(len(labels)), np.ones(len(labels))
        self.shift_[far] = np.where(np.abs(middle) / 50 > upper - lower, middle, 0)
        # LightGBM takes anything under 1e-35 for zero, and float32 ends at 3e38.
        extreme = np.flatnonzero((reach > 1e30) | ((reach > 0) & (reach < 1e-20)))
        self.scale_[extreme] = reach[extreme]
        return self

    def transform(self, features: Features) -> np.ndarray:
        out = np.empty((len(features), len(self.names_)), np.float32)
        moved = np.flatnonzero((self.shift_ != 0) | (self.scale_ != 1))
        with np.errstate(over="ignore"):
            for rows, block in _blocks(features, np.arange(len(features.sources))):
                block[moved] = (block[moved] - self.shift_[moved, None]) / self.scale_[moved, None]
                out[rows] = np.clip(block, -_FLOAT32_MAX, _FLOAT32_MAX, out=block).T
        for j, codes in zip(self.categorical_, self.codes_, strict=True):
            out[:, j] = codes[features.states(j)]
        return out


class DenseEncoder:
    """float32 input without gaps, for linear models, neighbours, kernels and networks.

    First come the numbers (`numeric_` lists their columns), standardised, with blanks at the centre. Then
    come a 0/1 column for each number that had blanks, the sine and cosine of each cycle in a date, and a
    0/1 column for each of a category's `max_levels` commonest values and one for the rest. A category with
    two values takes one column, in which anything else is their average.

    Parameters
    ----------
    squash : bool
        Scale by median and quartiles, then clip smoothly to (-3, 3), so that no outlier dominates a distance.
    max_levels : int
        The most values of one category that get their own column, apart from ties.
    normalise_skew : bool
        First put heavily skewed columns on a logarithmic scale.
    """

    def __init__(self, squash: bool = False, max_levels: int = 50, normalise_skew: bool = False) -> None:
        self.squash = squash
        self.max_levels = max_levels
        self.normalise_skew = normalise_skew

    def fit(self, features: Features, y: Any = None, weight: Any = None) -> Self:
        weight = _as_weight(weight)
        if weight is not None and not weight.all():
            features, weight = features.take(weight > 0), weight[weight > 0]
        numbers = np.flatnonzero(features.n_levels == 0)
        [(_, block)], labels = _blocks(features, numbers, len(features)), _labels(features, numbers)
        self.numeric_ = list(range(len(block)))
        self.gapped_ = np.flatnonzero(np.isnan(block).any(axis=1))
        self.scaling_ = Scaling.fit(block, weight, self.squash, self.normalise_skew)
        labels += [(labels[j][0], f"{labels[j][1]} is blank") for j in self.gapped_.tolist()]
        self.cycles_ = [j for j, part in enumerate(features.parts) if part in _PERIODS]
        for j in self.cycles_:
            source = features.sources[j]
            labels += [(source, f"{source} ({wave} of {features.parts[j]})") for wave in ("sine", "cosine")]

        categories = np.flatnonzero(features.n_levels).tolist()
        most = min(self.max_levels, max(8, _MOST_INDICATORS // max(1, len(categories))))
        self.indicators_ = []
        for j in categories:
            places, heights, names = _indicators(features, j, weight, most)
            if names:
                self.indicators_.append((j, len(labels) + places, heights))
                labels += [(features.sources[j], name) for name in names]
        self.sources_, self.names_ = [source for source, _ in labels], [name for _, name in labels]
        return self

    def transform(self, features: Features) -> np.ndarray:
        out = np.zeros((len(features), len(self.names_)), np.float32)
        n_numbers = len(self.numeric_)
        start = n_numbers + len(self.gapped_)
        for rows, block in _blocks(features, np.flatnonzero(features.n_levels == 0)):
            out[rows, n_numbers:start] = np.isnan(block[self.gapped_]).T
            out[rows, :n_numbers] = self.scaling_(block).T
        for place, j in enumerate(self.cycles_):
            angle = 2 * np.pi / _PERIODS[features.parts[j]] * features.values[:, j]
            out[:, start + 2 * place] = np.nan_to_num(np.sin(angle))
            out[:, start + 2 * place + 1] = np.nan_to_num(np.cos(angle))
        row_starts = np.arange(len(out)) * out.shape[1]
        for j, places, heights in self.indicators_:
            states = features.states(j)
            out.ravel()[row_starts + places[states]] = heights[states]
        return out


def _indicators(
    features: Features, column: int, weight: np.ndarray | None, most: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """For each state of a category, the output that it sets and to what; and the outputs' names."""
    counts, enough = _counts(features, column, weight)
    source, levels = features.sources[column], features.levels[column]
    seen = np.flatnonzero(counts)
    places, heights = np.zeros(len(counts), np.intp), np.zeros(len(counts), np.float32)

    def name(state: int) -> str:
        return f"{source} = {levels[state]}" if state < len(levels) else f"{source} is blank"

    if len(seen) < 2:
        return places, heights, []
    if len(seen) == 2:
        heights[:] = counts[seen[1]] / counts.sum()
        heights[seen] = 0, 1
        return places, heights, [name(seen[1])]
    kept = _commonest(counts, most, enough if len(seen) > most else 0)
    pooled = len(kept) < len(seen)
    if pooled:
        places[:], heights[:] = len(kept), 1
    places[kept], heights[kept] = np.arange(len(kept)), 1
    return places, heights, [*map(name, kept.tolist()), *[f"{source} is another value"] * pooled]
