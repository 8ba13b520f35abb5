"""What `Mixture` and `MixtureClassifier` share: reading their input, and scoring rows."""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from likely.compute import map_rows, threads
from likely.errors import InputError, listed, whole_number, whole_or_auto
from likely.mixtures._blocks import Block, Blocks
from likely.mixtures._components import Components, Natural, Space
from likely.mixtures._covariance import SHAPES
from likely.mixtures._encoding import Encoding
from likely.tables import Column, Schema, Table, infer_schema, read_table

ARRAY: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def generator(random_state: Any) -> np.random.Generator:
    """From any of scikit-learn's or NumPy's ways to give a seed."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def is_table(X: Any) -> bool:
    """Whether X has named columns or holds text, and so is more than an array of numbers."""
    if isinstance(X, Table | Mapping) or hasattr(X, "columns"):
        return not hasattr(X, "toarray")
    if not isinstance(X, list | tuple | np.ndarray):
        return False
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    return cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat)


def numbers_of(X: Any) -> np.ndarray:
    """An input that is no table, checked."""
    try:
        return check_array(X, input_name="X", **ARRAY)
    except ValueError as error:
        raise InputError(str(error)) from error


def _plain_schema(table: Table) -> Schema:
    """Every column of numbers as it is, a date as its time, and other columns as they are inferred."""
    numbers = {name for name, cells in table.columns.items() if cells.is_number}
    inferred = {column.name: column for column in infer_schema(table, exclude=numbers).columns}
    columns = []
    for name in table.columns:
        column = inferred.get(name, Column(name, "number"))._replace(has_blanks=True)
        if column.kind == "text":
            column = column._replace(kind="identifier", reason="it is free text")
        columns.append(column._replace(parts=column.parts[:1]))
    return Schema(columns, named=table.named)


class MixtureShell(BaseEstimator):
    encoding_: Encoding
    components_: Components

    def __init__(
        self,
        n_components: int | str = "auto",
        max_components: int = 16,
        *,
        covariance: str = "auto",
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.covariance = covariance
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_settings(self) -> None:
        whole_or_auto("n_components", self.n_components)
        whole_number("max_components", self.max_components)
        forms = ["auto", *dict.fromkeys(shape.form for shape in SHAPES)]
        if self.covariance not in forms:
            raise InputError(f"covariance must be one of {', '.join(forms)}, not {self.covariance!r}.")

    def _read_training(self, X: Any) -> tuple[np.ndarray, list[int]]:
        """X as numbers and codes, and the positions of its categories. Sets `schema_` and `column_names_`."""
        self.__dict__.pop("feature_names_in_", None)
        self.schema_: Schema | None = None
        self.column_names_: list[str] | None = None
        if not is_table(X):
            X = numbers_of(X)
            self.n_features_in_ = X.shape[1]
            return X, self._named_categories(X.shape[1])
        table = read_table(X)
        self.schema_ = _plain_schema(table)
        if not self.schema_.used or not len(table):
            raise InputError(
                "X has no usable cell. Give rows with a column of numbers or categories that varies."
            )
        if ignored := [column.name for column in self.schema_.identifiers]:
            warnings.warn(f"Left out, as identifiers or free text: {listed(ignored)}.", stacklevel=3)
        features = self.schema_.read(table)
        self.n_features_in_, self.column_names_ = len(table.columns), features.sources
        if table.named:
            self.feature_names_in_ = np.array(table.names, object)
        named = [table.names[j] for j in self._named_categories(len(table.columns), table)]
        categories = [j for j, name in enumerate(features.sources) if name in named or features.levels[j]]
        return features.values, categories

    def _named_categories(self, width: int, table: Table | None = None) -> list[int]:
        named = [self.categorical] if isinstance(self.categorical, str | int) else self.categorical
        positions = []
        for column in () if named is None else named:
            if isinstance(column, str) and table is not None:
                positions.append(table.names.index(table.find(column, "categorical column")))
            elif isinstance(column, Integral) and not isinstance(column, bool) and 0 <= int(column) < width:
                positions.append(int(column))
            else:
                raise InputError(
                    f"categorical holds {column!r}, which is not a column of X. "
                    f"Give names of a table's columns, or positions from 0 to {width - 1}."
                )
        return positions

    def _read_query(self, X: Any) -> np.ndarray:
        if self.schema_ is not None:
            features = self.schema_.read(X)
            for row, note in list(features.notes.items())[:1]:
                warnings.warn(f"Row {row + 1}: {note}. Such cells are treated as missing.", stacklevel=4)
            return features.values
        X = numbers_of(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. Give the columns that it was fitted with."
            )
        return X

    def _keep(self, components: Components) -> None:
        self.components_ = components
        self._scorer = scorer_of(self.encoding_, components)

    @cached_property
    def _scorer(self) -> tuple[Space, Natural]:
        return scorer_of(self.encoding_, self.components_)

    def _map_log_joint(self, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        check_is_fitted(self, "components_")
        return self._map_read(self._read_query(X), function)

    def _map_read(self, X: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        self._warn_of_new_values(X)
        with threads(self.n_jobs):
            return map_log_joint(*self._scorer, X, function)

    def _warn_of_new_values(self, X: np.ndarray) -> None:
        for j, levels in zip(self.encoding_.categorical, self.encoding_.levels, strict=True):
            if (new := ~np.isin(X[:, j], levels) & ~np.isnan(X[:, j])).any():
                name = repr(self.column_names_[j]) if self.column_names_ else j + 1
                warnings.warn(
                    f"Column {name} was fitted as a category, and never held {X[new.argmax(), j]:g}. "
                    "Such cells are treated as missing.",
                    stacklevel=4,
                )
                return

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def scorer_of(encoding: Encoding, components: Components) -> tuple[Space, Natural]:
    space = Space(encoding, components.covariances.ndim == 3)
    return space, space.natural(components)


def map_log_joint(
    space: Space, natural: Natural, X: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`function` of log p(row, component), (K, rows), for each block of rows; the results are joined."""

    def of_block(block: Block) -> np.ndarray:
        rows = block.expanded()
        return function(rows.log_joint(natural, rows.fill(natural)))

    return map_rows(of_block, Blocks(space, X))
