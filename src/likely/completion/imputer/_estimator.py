"""`Imputer`: a calibrated distribution for every blank cell of a table."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likely.completion.imputer._columns import Target, is_blank_elsewhere, lay_out
from likely.completion.imputer._group import Group, fit_groups
from likely.completion.imputer._notices import Census
from likely.completion.imputer._output import Fill, as_columns, like_input, summary, unused_name
from likely.compute import checkpoint, require_memory, row_blocks, threads
from likely.distributions import Categorical, Distribution
from likely.errors import InputError, whole_number, whole_or_auto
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

    writes_notes = False  # for `likely predict`: every column is the table's own, or a mark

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
        reading = self._fit(X)
        return self._completed(X, reading, self._fills(reading, None))

    def _fit(self, X: Any) -> _Reading:
        finest = whole_or_auto("n_components", self.n_components, most=_MOST_COMPONENTS)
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
        for notice in self._describe([reading]):
            warnings.warn(notice, stacklevel=1)
        return reading

    def recount(self, chunks: Iterable[Table]) -> Self:
        """After a fit to a sample, make `n_blanks_` and `findings_` those of the whole table."""
        self._describe(map(self._read, chunks))
        return self

    def _describe(self, readings: Iterable[_Reading]) -> list[str]:
        """Returns the findings about blanks that stay."""
        census = Census(self.layout_)
        for reading in readings:
            census.add(reading.table, reading.values, reading.blank)
        self.n_blanks_, gaps = census.n_blanks, census.unfilled_notices()
        others = census.sparse_notices() + census.kept_notices()
        self.findings_ = [*self.layout_.schema.notices, *gaps, *others]
        return gaps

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
        reading = self._read(X)
        return self._completed(X, reading, self._fills(reading, None))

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
        reading, n_draws = self._read(X), whole_number("The number of draws", n_draws)
        n_bytes = 16 * n_draws * len(reading.table) * len(reading.table.names)
        require_memory(n_bytes, f"Drawing {n_draws:,} copies of the table", "Ask for fewer draws.")
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        draws = (self._drawn(reading, self._redrawn(rng), rng) for _ in range(n_draws))
        return [self._completed(X, reading, fills) for fills in draws]

    def filled_chunks(
        self,
        chunks: Iterable[Table],
        *,
        interval: float | None = None,
        n_draws: int | None = None,
        as_text: bool = True,
    ) -> Iterator[dict[str, np.ndarray]]:
        """What `likely impute` writes: every column of each chunk, with filled numbers rounded like known ones.

        With `interval`, a filled column is followed by NAME_lower and NAME_upper, or by NAME_probability,
        which are blank where the cell was known. With `n_draws`, the chunks are read that many times, and
        the completed copies are numbered in a first column `draw`. With `as_text`, cells from a text file
        stay as written.
        """
        rng = np.random.default_rng(self.random_state)
        for number in range(1, (n_draws or 1) + 1):
            groups = self._redrawn(rng) if n_draws else []
            for reading in map(self._read, chunks):
                fills = self._fills(reading, interval) if interval or not n_draws else {}
                for name, drawn in self._drawn(reading, groups, rng).items() if n_draws else ():
                    fills[name] = drawn._replace(doubts=fills[name].doubts) if interval else drawn
                columns = as_columns(reading.table, fills, as_text=as_text)
                if n_draws:
                    name = unused_name("draw", set(columns))
                    columns = {name: np.full(len(reading.table), number)} | columns
                yield columns

    def prediction_columns(
        self, table: Any, *, interval: float = 0.9, keep: Sequence[str] = (), **options: Any
    ) -> Predictions:
        """For `likely predict`: the table filled and marked. It keeps every column, whatever `keep` names."""
        from likely.factors import refuse_decisions

        refuse_decisions(**options)
        reading, census = self._read(table), Census(self.layout_)
        census.add(reading.table, reading.values, reading.blank)
        return Predictions(
            as_columns(reading.table, self._fills(reading, interval), as_text=True),
            [*reading.table.notices, *reading.notices, *census.unfilled_notices(), *census.kept_notices()],
        )

    def _read(self, X: Any) -> _Reading:
        check_is_fitted(self)
        table = as_table(self, X, reset=False)
        features = self.layout_.schema.read(table)
        features.notes = {row: note for row, note in features.notes.items() if "new category" in note}
        values = features.values[:, self.layout_.inputs]
        return _Reading(table, values, self.layout_.blanks(table, values), row_notices(features))

    def _completed(self, X: Any, reading: _Reading, fills: dict[str, Fill]) -> Any:
        return like_input(X, reading.table, list(self.layout_.names_in(reading.table).values()), fills)

    def _distributions(self, values: np.ndarray, blank: np.ndarray) -> dict[int, Distribution]:
        return {j: dist for group in self.groups_ for j, dist in group.distributions(values, blank).items()}

    def _blocks(self, reading: _Reading) -> list[slice]:
        return row_blocks(len(reading.values), _BLOCK_CELLS // reading.values.shape[1])

    def _targets(self, reading: _Reading) -> Iterator[tuple[str, Target, np.ndarray]]:
        """Each column that has blanks, here or in another chunk: the table's name for it, and their rows."""
        names = self.layout_.names_in(reading.table)
        for target in self.layout_.targets:
            name, rows = names[target.name], np.flatnonzero(reading.blank[:, target.position])
            if len(rows) or is_blank_elsewhere(reading.table, name, target):
                yield name, target, rows

    def _fills(self, reading: _Reading, interval: float | None) -> dict[str, Fill]:
        parts, target_at = defaultdict(list), {target.position: target for target in self.layout_.targets}
        with threads(self.n_jobs):
            for block in self._blocks(reading):
                checkpoint()
                for j, dist in self._distributions(reading.values[block], reading.blank[block]).items():
                    parts[j].append(summary(dist, target_at[j], interval))
        return {
            name: Fill.joined(target, rows, parts[target.position], is_marked=bool(interval))
            for name, target, rows in self._targets(reading)
        }

    def _redrawn(self, rng: np.random.Generator) -> list[Group]:
        with threads(self.n_jobs):
            return [group.redrawn(rng) for group in self.groups_]

    def _drawn(self, reading: _Reading, groups: list[Group], rng: np.random.Generator) -> dict[str, Fill]:
        values = reading.values.copy()
        with threads(self.n_jobs):
            for group in groups:
                for block in self._blocks(reading):
                    checkpoint()
                    group.draw(values[block], reading.blank[block], rng)
        return {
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
