"""The network of a table of mixed columns: what `likely graph` does."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from likely.compute import threads
from likely.errors import InputError, counted
from likely.factors import TableRows, refuse_decisions
from likely.graphs._coding import Coding, codings_of, refill
from likely.graphs._estimator import GraphicalLasso
from likely.graphs._path import LEAST_ALPHA
from likely.tables import Predictions, Schema, Table, predictions_for, read_table

_FILLING_ROUNDS, _SWEEPS = 8, 3


class NetworkModel:
    """A schema, the nodes' codings and a fitted graph: it says how well other rows fit the network."""

    def __init__(self, schema: Schema, codings: list[Coding], model: GraphicalLasso) -> None:
        self.schema, self.codings, self.model, self.n_jobs = schema, codings, model, None

    @property
    def names(self) -> np.ndarray:
        return np.array([coding.name for coding in self.codings], object)

    @property
    def nodes(self) -> np.ndarray:
        """The node of each of the model's variables."""
        return np.repeat(np.arange(len(self.codings)), [coding.width for coding in self.codings])

    def prediction_columns(self, table: Any, *, keep: Sequence[str] = (), **options: Any) -> Predictions:
        """Identifiers and the columns to `keep`, then `oddness`, `oddest_column` and a `note`.

        Oddness is the squared Mahalanobis distance for each known variable, so a typical row has about 1.
        """
        refuse_decisions(**options)
        table, mean, precision = read_table(table), self.model.location_, self.model.precision_
        features = self.schema.read(table)
        Z = np.hstack([coding(features) for coding in self.codings])
        gaps = np.isnan(Z)
        np.copyto(Z, mean, where=gaps)
        for _ in range(_FILLING_ROUNDS * _SWEEPS):
            refill(Z, gaps, mean, precision, None)
        with threads(self.n_jobs):
            pull = (Z - mean) @ precision
        n_known, surprise = (~gaps).sum(axis=1), np.where(gaps, -1, pull**2 / np.diagonal(precision))
        sources = np.array([features.sources[coding.column] for coding in self.codings], object)
        columns = {
            "oddness": (np.einsum("ij,ij->i", pull, Z - mean) / np.where(n_known, n_known, np.nan)).round(4),
            "oddest_column": np.where(n_known, sources[self.nodes[surprise.argmax(axis=1)]], ""),
        }
        return predictions_for(table, self.schema, features, columns, keep=keep)


class Network(NamedTuple):
    """What `find_network` found. Edges are pairs of nodes, the strongest first."""

    fitted: NetworkModel  # save this to score other rows
    rows: TableRows
    source: np.ndarray
    target: np.ndarray
    partial: np.ndarray  # the correlation given all other columns
    plain: np.ndarray  # the correlation ignoring them
    signed: np.ndarray  # False beside a category of three values or more, where a correlation has no sign
    left_out: list[str]  # free text, and columns with one known value
    notices: list[str]

    @property
    def table(self) -> Table:
        """The rows that were learned from."""
        return self.rows.table

    def columns(self) -> dict[str, np.ndarray]:
        names = self.fitted.names
        return {
            "source": names[self.source],
            "target": names[self.target],
            "partial_correlation": self.partial.round(4),
            "correlation": self.plain.round(4),
            "direction": np.where(self.signed, np.where(self.partial > 0, "positive", "negative"), "none"),
        }


def find_network(
    table: Any,
    *,
    alpha: float | None = None,
    drop: Sequence[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Network:
    """Which columns of a table depend on each other directly, once all the others are known.

    Numbers and dates are replaced by the normal scores of their ranks, so skew and outliers do no harm.

    Examples
    --------
    >>> rain, wet, slip = np.random.default_rng(0).normal(size=(3, 500)).cumsum(axis=0)
    >>> find_network({"rain": rain, "wet": wet, "slip": slip}).columns()["target"][:2].tolist()
    ['slip', 'wet']
    """
    with threads(n_jobs):
        rows = TableRows.load(table, random_state)
        if rows.n_rows < 2:
            raise InputError("One row shows no dependence. Give a table of at least two rows.")
        schema, left_out = _usable(rows.schema(drop))
        features = schema.read(rows.table)
        codings = codings_of(features)
        if len(codings) < 2:
            raise InputError("Fewer than two columns vary in a sample of the rows. Keep more that vary.")
        Z = np.hstack([coding(features) for coding in codings])
        notices = [*rows.notices, *schema.notices, *_gap_notices(Z, codings)]
        model = _fit(Z, "auto" if alpha is None else alpha, random_state)
        fitted = NetworkModel(schema, codings, model)
        partial = _between_nodes(-model.precision_, model.precision_, fitted.nodes)
        covariance = np.cov(Z, rowvar=False)
        plain = _between_nodes(covariance, covariance, fitted.nodes)
    source, target = np.nonzero(np.triu(np.abs(partial) >= 5e-5, 1))
    order = np.argsort(-np.abs(partial[source, target]), kind="stable")
    source, target, is_single = source[order], target[order], np.bincount(fitted.nodes) == 1
    strengths = partial[source, target], plain[source, target]
    return Network(
        fitted, rows, source, target, *strengths, is_single[source] & is_single[target], left_out, notices
    )


def _usable(schema: Schema) -> tuple[Schema, list[str]]:
    left_out = [c.name for c in schema.used if len(c.levels) < 2 and len(set(c.span)) < 2]
    schema = Schema([c for c in schema.columns if c.name not in left_out], schema.notices, schema.named)
    if len(schema.used) < 2:
        raise InputError(
            "A network needs two columns of numbers, dates or categories, and fewer are left beside "
            "identifiers, free text and constants. Keep more that vary."
        )
    return schema, left_out


def _fit(Z: np.ndarray, alpha: Any, seed: int) -> GraphicalLasso:
    """Fills the gaps of Z, by stochastic EM: draw them from the graph, fit the graph again, and repeat."""
    # Columns that nearly fix each other would pull the penalty far below the standard error of a correlation.
    model = GraphicalLasso(alpha, min_alpha=max(LEAST_ALPHA, len(Z) ** -0.5), random_state=seed)
    gaps, rng = np.isnan(Z), np.random.default_rng(seed)
    if not gaps.any():
        return model.fit(Z)
    Z[gaps] = rng.normal(np.nanmean(Z, axis=0), np.nanstd(Z, axis=0), Z.shape)[gaps]
    penalty = model.fit(Z).alpha_
    for _ in range(_FILLING_ROUNDS):
        filler = GraphicalLasso(penalty).fit(Z)
        for _ in range(_SWEEPS):
            refill(Z, gaps, filler.location_, filler.precision_, rng)
    return model.fit(Z)


def _between_nodes(cross: np.ndarray, within: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Correlations between nodes. Where one has several variables, it is the largest of any blend of them."""
    starts = np.flatnonzero(np.diff(nodes, prepend=-1))
    blocks = [slice(a, b) for a, b in zip(starts, [*starts[1:], len(nodes)], strict=True)]
    white = cross.copy()
    for block in blocks:
        values, vectors = np.linalg.eigh(within[block, block])
        root = vectors / np.sqrt(values.clip(1e-12 * values[-1])) @ vectors.T
        white[block] = root @ white[block]
        white[:, block] = white[:, block] @ root
    between = white[np.ix_(starts, starts)]
    wide = np.flatnonzero(np.bincount(nodes) > 1)
    for i in wide:
        between[i] = between[:, i] = np.linalg.norm(white[blocks[i], starts], axis=0)
    for i, j in combinations_with_replacement(wide, 2):
        between[i, j] = between[j, i] = np.linalg.norm(white[blocks[i], blocks[j]], 2)
    return between


def _gap_notices(Z: np.ndarray, codings: list[Coding]) -> list[str]:
    n_gaps = int(np.isnan(Z[:, np.cumsum([coding.width for coding in codings]) - 1]).sum())
    missing = counted(n_gaps, "cell is", "cells are")
    return [f"{missing} missing. Each is drawn at random, given the rest of its row."] if n_gaps else []
