"""`Imputer`: a calibrated distribution for every blank cell of a table."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likely.completion._settings import fixed_size, whole_number
from likely.completion.imputer._columns import Target, lay_out
from likely.completion.imputer._group import Group, fit_groups
from likely.completion.imputer._notices import kept_notices, sparse_notices, unfilled_notices
from likely.completion.imputer._output import Fill, as_columns, like_input, summary, unused_name
from likely.compute import progress, require_memory, row_blocks, threads
from likely.distributions import Categorical, Distribution
from likely.errors import InputError
from likely.tables import Predictions, Table, as_table, row_notices

_BLOCK_CELLS = 1 << 19  # rows are filled a block at a time, which bounds the memory
_MOST_COMPONENTS = 32


class Blanks(NamedTuple):
    """The blank cells of one column."""

    rows: np.ndarray  # counted from 0
    dist: Distribution


class _Reading(NamedTuple):
    table: Table
    values: np.ndarray  # (n, columns of the model)
    blank: np.ndarray
    notices: list[str]


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills the blanks of numbers and categories together, and says how sure it is of each.

    Gaussian mixtures with few and with many components are fitted to the rows as they are, blanks and all.
    Known cells that were held out then decide, column by column, how much each mixture counts and how wide
    its intervals are. It assumes that whether a cell is blank does not depend on its own value, once the
    rest of the row is known. Known cells are never changed; docs/imputing.md has the details.

    Parameters
    ----------
    n_components : int or "auto"
        Of the finest mixture, up to 32. "auto" takes as many as the size of the table supports.
    categorical : sequence of names or positions
        Columns of numbers that are codes. Text is a category anyway.
    drop : sequence of names or positions
        Columns that are neither used nor filled. They pass through unchanged.
    n_jobs : int or None
        Threads; all usable cores by default.
    random_state : int

    Attributes
    ----------
    n_components_ : int
    held_out_ : dict
        For each column that can be filled, the `error` on held-out cells (the RMSE, or the share of wrong
        categories) and the `baseline` error of filling in the mean or the commonest value.
    n_blanks_ : dict
        How many blanks each of those columns had in training.
    unfilled_ : dict
        For each other column, such as dates, free text or one that is wholly blank, why it is left as it is.
    findings_ : list of str
        What the user should know about the training table.

    Examples
    --------
    >>> x = np.linspace(1, 10, 200)
    >>> model = Imputer().fit(np.column_stack([x, 2 * x]))
    >>> model.transform([[4.0, np.nan]]).round(1).tolist()
    [[4.0, 8.0]]
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        categorical: Sequence[str | int] = (),
        drop: Sequence[str | int] = (),
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.categorical = categorical
        self.drop = drop
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is an array with NaN for blanks, a data frame or a path. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._completed(X, self._fit(X))

    def _fit(self, X: Any) -> _Reading:
        finest = fixed_size("n_components", self.n_components, _MOST_COMPONENTS)
        with threads(self.n_jobs):
            table = as_table(self, X, reset=True)
            layout, features = lay_out(table, _names(table, self.drop), _names(table, self.categorical))
            values, is_category = features.values[:, layout.inputs], features.n_levels[layout.inputs] > 0
            if not layout.targets:
                raise InputError(
                    "No column can be filled: all are blank, dates, free text or identifiers. "
                    "Give a table with a column of numbers or categories."
                )
            self.groups_ = fit_groups(values, is_category, finest, np.random.default_rng(self.random_state))
        self.layout_, self.unfilled_ = layout, layout.unfilled
        self.n_components_ = max(int(group.folds[0].sizes[-1]) for group in self.groups_)
        reading = _Reading(table, values, layout.blanks(table, values), [])
        self.n_blanks_ = {t.name: int(np.count_nonzero(reading.blank[:, t.position])) for t in layout.targets}
        gaps = unfilled_notices(self.layout_, table)
        self.findings_ = [
            *layout.schema.notices,
            *gaps,
            *sparse_notices(self.n_blanks_, len(table)),
            *kept_notices(self.layout_, reading.values, reading.blank),
        ]
        for notice in gaps:
            warnings.warn(notice, stacklevel=1)
        return reading

    @property
    def held_out_(self) -> dict[str, Any]:
        heads = {
            j: head for group in self.groups_ for j, head in zip(group.columns, group.heads, strict=True)
        }
        return {target.name: heads[target.position].skill for target in self.layout_.targets}

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the training table's columns."""
        names = super().get_feature_names_out(input_features)
        if input_features is None and not hasattr(self, "feature_names_in_"):  # as from a path
            return np.array([column.name for column in self.layout_.schema.columns], object)
        return names

    def transform(self, X: Any) -> Any:
        """X with the mean of each blank number and the likeliest value of each blank category.

        An array gives an array, a data frame one of its own kind and types, and a path pandas. Columns are
        matched by name and come in the order of training.
        """
        return self._completed(X, self._read(X))

    def predict_cells(self, X: Any) -> dict[str, Blanks]:
        """For each column that has blanks, their `rows` and their distributions `dist`."""
        reading = self._read(X)
        with threads(self.n_jobs):
            dists = self._distributions(reading.values, reading.blank)
        return {
            target.name: Blanks(np.flatnonzero(reading.blank[:, target.position]), _labelled(dist, target))
            for target in self.layout_.targets
            if (dist := dists.get(target.position)) is not None
        }

    def sample(self, X: Any, n_draws: int = 5, random_state: Any = None) -> list[Any]:
        """Multiple imputations: completed copies of X, which differ by as much as the blanks are uncertain.

        The blanks of a row are drawn together, and each copy has its own draw of the model's parameters.
        `random_state` defaults to the estimator's.
        """
        reading = self._read(X)
        draws = self._draws(reading, n_draws, random_state)
        return [like_input(X, reading.table, self._names_in(reading.table), fills) for fills in draws]

    def filled_columns(
        self, X: Any, *, interval: float | None = None, n_draws: int | None = None, as_text: bool = True
    ) -> Predictions:
        """What `likely impute` writes: every column of X, with filled numbers rounded like the known ones.

        With `interval`, a filled column is followed by NAME_lower and NAME_upper, or by NAME_probability,
        which are blank where the cell was known. With `n_draws`, that many completed copies follow each
        other, numbered in a first column `draw`. With `as_text`, cells from a text file stay as written.
        """
        reading = self._read(X)
        table, fills = reading.table, self._fills(reading, interval) if interval or not n_draws else {}
        notices = [
            *table.notices,
            *reading.notices,
            *unfilled_notices(self.layout_, table),
            *kept_notices(self.layout_, reading.values, reading.blank),
        ]
        if n_draws is None:
            return Predictions(as_columns(table, fills, as_text=as_text), notices)
        copies = []
        for drawn in self._draws(reading, n_draws, None):
            marked = {
                name: fill._replace(doubts=fills[name].doubts) if fills else fill
                for name, fill in drawn.items()
            }
            copies.append(as_columns(table, marked, as_text=as_text))
        numbers = {unused_name("draw", set(copies[0])): np.arange(1, n_draws + 1).repeat(len(table))}
        return Predictions(
            numbers | {name: np.concatenate([c[name] for c in copies]) for name in copies[0]}, notices
        )

    def prediction_columns(
        self, table: Any, *, interval: float = 0.9, keep: Sequence[str] = (), **options: Any
    ) -> Predictions:
        """For `likely predict`: the table filled and marked. It keeps every column, whatever `keep` names."""
        from likely.factors import refuse_decisions

        refuse_decisions(**options)
        return self.filled_columns(table, interval=interval)

    def _read(self, X: Any) -> _Reading:
        check_is_fitted(self)
        table = as_table(self, X, reset=False)
        features = self.layout_.schema.read(table)
        features.notes = {row: note for row, note in features.notes.items() if "new category" in note}
        values = features.values[:, self.layout_.inputs]
        return _Reading(table, values, self.layout_.blanks(table, values), row_notices(features))

    def _names_in(self, table: Table) -> list[str]:
        names = (self.layout_.name_in(table, column.name) for column in self.layout_.schema.columns)
        return [name for name in names if name is not None]

    def _completed(self, X: Any, reading: _Reading) -> Any:
        return like_input(X, reading.table, self._names_in(reading.table), self._fills(reading, None))

    def _distributions(self, values: np.ndarray, blank: np.ndarray) -> dict[int, Distribution]:
        return {j: dist for group in self.groups_ for j, dist in group.distributions(values, blank).items()}

    def _blocks(self, reading: _Reading) -> list[slice]:
        return row_blocks(len(reading.values), _BLOCK_CELLS // reading.values.shape[1])

    def _targets(self, reading: _Reading) -> Iterator[tuple[str, Target, np.ndarray]]:
        """Each column that has blanks: the table's name for it, and their rows."""
        for target in self.layout_.targets:
            if len(rows := np.flatnonzero(reading.blank[:, target.position])):
                yield self.layout_.name_in(reading.table, target.name) or target.name, target, rows

    def _fills(self, reading: _Reading, interval: float | None) -> dict[str, Fill]:
        parts, target_at = defaultdict(list), {target.position: target for target in self.layout_.targets}
        with threads(self.n_jobs):
            for block in self._blocks(reading):
                progress("Filling the blanks", block.start / max(len(reading.values), 1))
                for j, dist in self._distributions(reading.values[block], reading.blank[block]).items():
                    parts[j].append(summary(dist, target_at[j], interval))
        fills = {}
        for name, target, rows in self._targets(reading):
            own = parts[target.position]
            joined = {word: np.concatenate([part[word] for part in own]) for word in own[0]}
            fills[name] = Fill(target, rows, joined.pop("value"), joined)
        return fills

    def _draws(self, reading: _Reading, n_draws: int, random_state: Any) -> Iterator[dict[str, Fill]]:
        n_draws = whole_number("The number of draws", n_draws)
        n_bytes = 16 * n_draws * len(reading.table) * len(reading.table.names)
        require_memory(n_bytes, f"Drawing {n_draws:,} copies of the table", "Ask for fewer draws.")
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        for number in range(n_draws):
            progress("Drawing completed copies", number / n_draws)
            values = reading.values.copy()
            with threads(self.n_jobs):
                for group in [Group.redrawn(group, rng) for group in self.groups_]:
                    for block in self._blocks(reading):
                        group.draw(values[block], reading.blank[block], rng)
            yield {
                name: Fill(target, rows, values[rows, target.position].round(target.decimals) + 0.0, {})
                for name, target, rows in self._targets(reading)
            }


def _names(table: Table, columns: Sequence[str | int] | str) -> list[str]:
    listed = [columns] if isinstance(columns, str) else columns
    is_place = [not isinstance(c, str) and 0 <= c < len(table.names) for c in listed]
    return [table.names[int(c)] if place else str(c) for c, place in zip(listed, is_place, strict=True)]


def _labelled(dist: Distribution, target: Target) -> Distribution:
    if target.labels is None or not isinstance(dist, Categorical):
        return dist
    return Categorical(dist.proba, target.labels[dist.classes.astype(int)])
