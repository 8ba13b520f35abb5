"""The clusters of a messy table: the model that assigns rows to them, and their description."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.compute import threads
from likely.distributions import Categorical
from likely.errors import InputError, counted
from likely.factors import PCA, TableRows, refuse_decisions
from likely.mixtures._mixture import Mixture
from likely.mixtures._prepared import Preparation, for_grouping, read_usable
from likely.mixtures._traits import Cluster, find_traits
from likely.tables import Features, Predictions, Schema, Table, predictions_for, read_table, to_frame

_MOST_MAPPED = 2000
_FEW_ROWS = 20
_MOST_TAKEN_IN, _BROAD_SHARE = 7, 0.75


class ClusterModel:
    """Assigns the rows of a table to the clusters that `find_clusters` found, which count from 1."""

    def __init__(self, schema: Schema, preparation: Preparation, mixture: Mixture) -> None:
        self.schema_ = schema
        self.preparation_ = preparation
        self.mixture_ = mixture
        self.n_jobs: int | None = None

    def predict_dist(self, table: Any) -> Categorical:
        """Each row's probability of belonging to each cluster. Columns are matched by name."""
        proba = self._proba(self.schema_.read(table))
        return Categorical(proba, np.arange(1, proba.shape[1] + 1))

    def predict(self, table: Any) -> np.ndarray:
        return self.predict_dist(table).mode()

    def prediction_columns(self, table: Any, *, keep: Sequence[str] = (), **options: Any) -> Predictions:
        """The columns that `likely predict` writes, and notices about odd rows."""
        refuse_decisions(**options)
        table = read_table(table)
        features = self.schema_.read(table)
        return predictions_for(table, self.schema_, features, _columns(self._proba(features)), keep=keep)

    def _proba(self, features: Features) -> np.ndarray:
        with threads(self.n_jobs):
            return self.mixture_.predict_proba(self.preparation_(features))


def _columns(proba: np.ndarray) -> dict[str, np.ndarray]:
    columns = {"cluster": proba.argmax(axis=1) + 1, "probability": proba.max(axis=1)}
    return columns | {f"p_{number}": p for number, p in enumerate(proba.T, 1)}


class Map(NamedTuple):
    """Some rows on a plane."""

    rows: np.ndarray
    points: np.ndarray  # (rows, 2), or (rows, 1) for a table of one number
    axes: list[list[str]]  # the columns that weigh most in each axis
    share: float | None  # of the variance that it shows; None where the axes are the columns themselves


class Clustering(NamedTuple):
    """What `find_clusters` found."""

    rows: TableRows
    features: Features
    model: ClusterModel
    proba: np.ndarray  # (n, K)
    clusters: list[Cluster]
    map: Map

    @property
    def table(self) -> Table:
        """The rows that were learned from."""
        return self.rows.table

    @property
    def labels(self) -> np.ndarray:
        """Each row's likeliest cluster, from 1."""
        return self.proba.argmax(axis=1) + 1

    @property
    def n_clusters_proba(self) -> dict[int, float]:
        """p(K | data)."""
        return self.model.mixture_.n_components_proba_

    @property
    def was_given(self) -> bool:
        """Whether the caller fixed the number of clusters."""
        return self.model.mixture_.selection_ is None

    @property
    def at_limit(self) -> bool:
        """Whether the most clusters that were tried is also the likeliest number."""
        return not self.was_given and len(self.clusters) == max(self.n_clusters_proba) > 1

    @property
    def n_broad(self) -> int | None:
        """Where there are too many clusters to take in, a far smaller number that has most of their evidence."""
        curve = self.model.mixture_.selection_
        if curve is None or curve.chosen <= _MOST_TAKEN_IN:
            return None
        gains = curve.scores - curve.scores[0]
        fewest = int(curve.values[np.argmax(gains >= _BROAD_SHARE * gains.max())])
        return fewest if fewest <= curve.chosen / 2 else None

    @property
    def notices(self) -> list[str]:
        """What the user should know."""
        notices = self.rows.notices + self.model.schema_.notices
        n_numbers = len(self.model.preparation_.numbers)
        if len(self.table) < _FEW_ROWS:
            notices.append(f"{len(self.table)} rows are too few to say much about groups.")
        elif self.at_limit:
            notices.append(
                "Every further cluster helped, so the rows may vary smoothly rather than fall into groups. "
                "--max-clusters allows more."
            )
        if n_broad := self.n_broad:
            notices.append(
                f"{n_broad} clusters already give {_BROAD_SHARE:.0%} of the evidence for groups. "
                f"For that broader view, use -k {n_broad}."
            )
        is_inferred = len(self.clusters) > 1 and not self.was_given
        if is_inferred and n_numbers > 1 and not self.model.mixture_.tried_correlations_:
            notices.append(
                f"The {n_numbers:,} number columns were taken as independent within a cluster. If they are "
                "not, the number of clusters is overstated."
            )
        if n_blank := int(
            np.isnan(self.features.values[:, self.model.preparation_.positions]).all(axis=1).sum()
        ):
            notices.append(
                f"With every used cell blank, {counted(n_blank, 'row', 'rows')} went to the largest cluster."
            )
        return notices

    def columns(self, keep: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """A line for each row: its identifiers and `keep`, its cluster, and its probability of each."""
        return self._lines(self.table, self.features, self.proba, keep)

    def all_columns(self, keep: Sequence[str] = ()) -> Iterator[dict[str, np.ndarray]]:
        """`columns` in chunks for `write_table`, with every row of the input even if a sample was learned from."""

        def of_chunk(chunk: Table) -> dict[str, np.ndarray]:
            features = self.model.schema_.read(chunk)
            return self._lines(chunk, features, self.model._proba(features), keep)

        return self.rows.of_all(self.columns(keep), of_chunk)

    def _lines(
        self, table: Table, features: Features, proba: np.ndarray, keep: Sequence[str]
    ) -> dict[str, np.ndarray]:
        own = {"row": table.positions + 1} | _columns(proba)
        columns = predictions_for(table, self.model.schema_, features, own, keep=keep).columns
        return {"row": own["row"]} | columns

    def to_frame(self, keep: Sequence[str] = ()) -> Any:
        """`columns` as a pandas data frame."""
        return to_frame(self.columns(keep))


def find_clusters(
    table: Any,
    n_clusters: int | str = "auto",
    *,
    max_clusters: int = 16,
    drop: Iterable[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Clustering:
    """Fit a `Mixture` to a path or a data frame, and describe its clusters.

    Identifiers, constant columns, free text and the columns in `drop` are not used. Of a stream from
    `scan_table` that is too large to hold, a sample is used.

    Examples
    --------
    >>> found = find_clusters({"weight": [3.1, 3.4, 2.9, 3.2, 3.0, 31, 28, 33, 30], "kind": [*"cccccdddd"]})
    >>> found.labels.tolist()
    [1, 1, 1, 1, 1, 2, 2, 2, 2]
    """
    with threads(n_jobs):
        learned, schema = read_usable(table, drop, "cluster", random_state)
        table = learned.table
        schema = for_grouping(table, schema)
        if not schema.used:
            raise InputError(
                "Only free text or codes are left to cluster. For the themes of a text, use `likely topics`."
            )
        features = schema.read(table)
        preparation = Preparation.fit(features)
        X = preparation(features)
        mixture = Mixture(
            n_clusters, max_clusters, categorical=preparation.categorical, random_state=random_state
        )
        proba = mixture.fit(X).predict_proba(X)
        labels, n_blanks = proba.argmax(axis=1), np.isnan(X).sum(axis=1)
        log_joint = mixture.score_samples(X) + np.log(proba.max(axis=1))
        clusters = []
        for k, traits in enumerate(find_traits(features, preparation, labels, proba.shape[1])):
            rows = np.flatnonzero(labels == k)
            if len(rows):
                typical = table.positions[rows[np.lexsort((-log_joint[rows], n_blanks[rows]))[0]]]
                clusters.append(Cluster(k + 1, len(rows), float(proba[rows, k].mean()), int(typical), traits))
        plane = _map(features, preparation, mixture, X, random_state)
    return Clustering(learned, features, ClusterModel(schema, preparation, mixture), proba, clusters, plane)


def _map(features: Features, preparation: Preparation, mixture: Mixture, X: np.ndarray, seed: int) -> Map:
    """One or two numbers as they are; otherwise the leading principal components of the model's input."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:_MOST_MAPPED])
    names = np.array(features.sources, object)[preparation.positions]
    is_plain = not any(features.parts) and not len(preparation.scaling.skewed)
    if is_plain and (len(preparation.numbers) == 2 or len(preparation.numbers) == len(names) == 1):
        points = features.values[rows][:, preparation.numbers]
        return Map(rows, points, [[name] for name in names[: points.shape[1]]], None)
    encoding = mixture.encoding_
    points = encoding.points(X[rows])
    sources = names[np.r_[encoding.numeric, encoding.categorical.repeat(encoding.n_levels)]]
    # A blank at its column's mean would draw the row between the clusters.
    expected = mixture.predict_proba(X[rows]) @ mixture.components_.means
    np.copyto(
        points[:, : len(encoding.numeric)], expected, where=np.isnan(points[:, : len(encoding.numeric)])
    )
    pca = PCA(min(2, *points.shape)).fit(points)
    axes = [list(dict.fromkeys(sources[np.argsort(-np.abs(axis))[:8]]))[:2] for axis in pca.components_]
    return Map(rows, pca.transform(points), axes, float(pca.explained_variance_ratio_.sum()))
