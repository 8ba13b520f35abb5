"""A table of mixed columns as a few components: what `likely reduce` does."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.compute import threads
from likely.errors import InputError, counted, listed
from likely.factors._factor_analysis import FactorAnalysis
from likely.factors._ica import ICA
from likely.factors._loading import TableRows
from likely.factors._path import MOST_FACTORS
from likely.factors._pca import PCA
from likely.factors._pictures import Picture, find_picture, numbers
from likely.factors._reducer import Reducer
from likely.tables import Features, Predictions, Schema, Table, predictions_for

METHODS = {"pca": "principal component", "factors": "factor", "ica": "independent component"}
# The evidence of a real table often supports nearly every component, which would sum nothing up.
_MOST_AUTO, _ENOUGH_VARIANCE = 50, 0.9


class Reduction(NamedTuple):
    """What `reduce_table` found."""

    reducer: Reducer  # save this to score other tables
    rows: TableRows
    method: str
    scores: np.ndarray  # (n, k)
    explained: np.ndarray  # (k,): each component's share of the variance
    loadings: np.ndarray  # (k, d): the correlation of each component with each of `reducer.names`
    pictures: np.ndarray | None  # (1 + k, height, width): the mean row, then what each component adds
    color: str | None  # the column that colours the map
    scaled: bool
    notices: list[str]
    result: Predictions
    kept: list[str]  # the columns that were copied into it

    @property
    def table(self) -> Table:
        """The rows that were learned from."""
        return self.rows.table

    def all_columns(self) -> Iterator[dict[str, np.ndarray]]:
        """`result` in chunks for `write_table`, with every row of the input even if a sample was learned from."""
        return self.rows.of_all(
            self.result.columns, lambda chunk: self.reducer.prediction_columns(chunk, keep=self.kept).columns
        )

    def strongest(self, component: int, n_inputs: int) -> list[tuple[str, float]]:
        """The inputs that follow a component, counted from 0, most closely, with their loadings."""
        names, loadings = self.reducer.names, self.loadings[component]
        return [
            (names[j], float(loadings[j])) for j in np.argsort(-np.abs(loadings), kind="stable")[:n_inputs]
        ]

    def loading_columns(self) -> dict[str, Any]:
        """The loadings as a table, with a row for each input."""
        columns = {
            f"component_{number}": row for number, row in enumerate(self.loadings.astype(np.float32), 1)
        }
        return {"column": np.array(self.reducer.names, object), **columns}


def reduce_table(
    table: Any,
    *,
    method: str = "pca",
    n_components: int | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    color: str | None = None,
    scale: bool | None = None,
    shape: Sequence[int] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Reduction:
    """Sum up a table's numbers, categories and dates in a few components. The options are `likely reduce`'s flags.

    Examples
    --------
    >>> table = {"cm": [150, 160, 170, 185], "kg": [50, 61, 69, 88], "size": ["S", "S", "L", "L"]}
    >>> reduce_table(table, n_components=1).scores.shape
    (4, 1)
    """
    if method not in METHODS:
        raise InputError(f"--method must be pca, factors or ica, not {method!r}.")
    with threads(n_jobs):
        rows = TableRows.load(table, random_state)
        table = rows.table
        color = color and table.find(color, "column to colour by")
        schema, picture, color, notices = _read_columns(rows, drop, color, shape)
        features, scaled = schema.read(table), picture is None if scale is None else scale
        reducer = Reducer(schema, features, scale=scaled, method=method)
        X = reducer.inputs(features)
        reducer.model = _fit(X, method, n_components, random_state, notices)
        columns = reducer.score_columns(features)
    kept = list(dict.fromkeys([*([keep] if isinstance(keep, str) else keep), *([color] if color else [])]))
    result = predictions_for(table, schema, features, columns, keep=kept)
    effects, variance = _effects(reducer.model, X)
    loadings = effects / np.sqrt(np.where(variance > 0, variance, 1))
    # Factor analysis knows no units, so every input counts the same.
    explained = (
        (loadings**2).mean(axis=1) if method == "factors" else (effects**2).sum(axis=1) / variance.sum()
    )
    return Reduction(
        reducer,
        rows,
        method,
        scores=np.column_stack(list(columns.values())),
        explained=explained,
        loadings=loadings,
        pictures=picture and _pictures(picture, reducer, table, effects),
        color=color,
        scaled=scaled,
        notices=notices + _encoding_notices(reducer, features),
        result=result,
        kept=kept,
    )


def _read_columns(
    rows: TableRows, drop: Sequence[str], color: str | None, shape: Sequence[int] | None
) -> tuple[Schema, Picture | None, str | None, list[str]]:
    if rows.n_rows < 2:
        raise InputError("One row has no components. Give a table of at least two rows.")
    schema = rows.schema(
        [*([drop] if isinstance(drop, str) else drop), *([color] if color else [])], pictures=True
    )
    notices, picture = rows.notices + schema.notices, find_picture(rows.table, schema, shape)
    if picture is not None:
        pixels = set(picture.pixels)
        unused = [column.name for column in schema.used if column.name not in pixels]
        color = color or next(iter(unused), None)
        notices.append(f"Each row is taken for a picture of {picture.height} x {picture.width} pixels.")
        if unused:
            notices.append(f"Left out, as no part of the picture: {listed(unused)}.")
    elif any(column.kind == "picture" for column in schema.used):
        unused = [column.name for column in schema.used if column.kind != "picture"]  # the subfolder
        color = color or next(iter(unused), None)
    elif unused := [column.name for column in schema.used if column.kind == "text"]:
        notices.append(f"Left out, as free text: {listed(unused)}. For text, use `likely topics`.")
    # A date counts once, as a time: its weekday and month would claim components of their own.
    kept = [column._replace(parts=column.parts[:1]) for column in schema.columns if column.name not in unused]
    schema = Schema(kept, schema.notices, schema.named)
    if not schema.used:
        raise InputError(
            "No column is left to reduce: each is dropped, constant, free text or an identifier. "
            "Keep one that varies; for text, use `likely topics`."
        )
    return schema, picture, color, notices


def _fit(X: np.ndarray, method: str, n_components: int | None, seed: int, notices: list[str]) -> Any:
    models = {"pca": PCA(), "factors": FactorAnalysis(rotation="varimax"), "ica": ICA(random_state=seed)}
    if n_components is not None:
        return models[method].set_params(n_components=n_components).fit(X)
    model, most = models[method].fit(X), _MOST_AUTO
    found, curve = model.n_components_, model.selection_
    if method == "pca":
        enough = 1 + int(np.searchsorted(model.explained_variance_ratio_.cumsum(), _ENOUGH_VARIANCE))
        most = min(most, max(2, enough))
    if found > most:
        why = "are kept" if most == _MOST_AUTO else "hold most of the variance, and are kept"
        notices.append(f"The evidence supports {found:,} components. The first {most} {why}; -k sets more.")
        model.set_params(n_components=most).fit(X)
        model.selection_ = curve
    elif method != "ica" and curve.values[-1] == MOST_FACTORS == found:
        notices.append(f"The search stops at {found} components, and more may fit better; -k sets more.")
    return model


def _effects(model: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What one standard deviation of each component adds to each input, (k, d), and the inputs' variances."""
    if isinstance(model, PCA):
        n = len(X)
        effects = model.components_ * np.sqrt(model.explained_variance_ * (n - 1) / n)[:, None]
    else:
        effects = model.mixing_.T if isinstance(model, ICA) else model.components_
    # With gaps, the known cells alone can vary less than the model says that the column does.
    return effects, np.maximum(np.nanvar(X, axis=0, dtype=float), (effects**2).sum(axis=0))


def _pictures(picture: Picture, reducer: Reducer, table: Table, effects: np.ndarray) -> np.ndarray:
    place = {name: j for j, name in enumerate(reducer.names)}
    places = np.array([place.get(name, -1) for name in picture.pixels])
    cells = (numbers(table, name) for name in picture.pixels)
    mean = [np.nansum(values) / max(1, np.isfinite(values).sum()) for values in cells]
    return np.vstack([mean, np.where(places < 0, 0, effects[:, places])]).reshape(
        -1, picture.height, picture.width
    )


def _encoding_notices(reducer: Reducer, features: Features) -> list[str]:
    notices = []
    if skewed := [reducer.encoder.names_[j] for j in reducer.encoder.scaling_.skewed.tolist()]:
        notices.append(f"Put on a logarithmic scale, as heavily skewed: {listed(skewed)}.")
    if n_gaps := int(np.isnan(features.values[:, features.n_levels == 0]).sum()):
        how = "is inferred from the rest of its row" if reducer.allow_gaps else "counts as its column's mean"
        notices.append(f"{counted(n_gaps, 'number is', 'numbers are')} missing. Each {how}.")
    return notices
