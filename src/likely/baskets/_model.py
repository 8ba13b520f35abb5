"""`BasketModel`: the probability of each further item, given part of a basket."""

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely.baskets._baskets import Baskets, incidence, warn_of
from likely.baskets._blend import apply_blend, fit_blend
from likely.baskets._evidence import Evidence
from likely.baskets._files import Wanted
from likely.baskets._itemsets import check_baskets, result_frame
from likely.baskets._read import read_as, unsaid
from likely.compute import Rows, map_rows, require_memory, threads
from likely.distributions import Categorical, validated
from likely.errors import InputError, counted, whole_number
from likely.tables import Predictions, match_levels, quoted, spell

_N_PREDICTED = 3


class BasketModel(BaseEstimator):
    """Says what else a basket holds, given part of it.

    It blends each item's popularity, how often it goes with each given item, and the votes of the training
    baskets most like the given one. The blend's weights maximise the likelihood of the hidden parts of
    held-out baskets. The given items are taken to be the first of a basket that is filled in random order.

    Parameters
    ----------
    smoothing : float or "auto"
        How many baskets' worth of plain popularity is added to each item's pairs. "auto" chooses it by
        held-out likelihood.
    layout : {"lines", "pairs", "table"}, optional
        Needed only where the input can be read in more than one way; see `read_baskets`.
    n_jobs : int, optional
        Threads; by default all cores.
    random_state : int
        Decides which baskets and items are held out.

    Attributes
    ----------
    items_ : ndarray
        The items, in the order of the columns of every result.
    smoothing_ : float
    selection_ : Curve or None

    Examples
    --------
    >>> model = BasketModel().fit([["tea", "milk"]] * 20 + [["beer", "nuts"]] * 30 + [["milk"]] * 5)
    >>> model.predict([["tea"], ["nuts"]]).tolist()
    ['milk', 'beer']
    """

    def __init__(
        self,
        smoothing: float | str = "auto",
        *,
        layout: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.smoothing = smoothing
        self.layout = layout
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is whole baskets, as anything that `read_baskets` takes."""
        fixed = float(self.smoothing) if isinstance(self.smoothing, Real) else None
        if self.smoothing != "auto" and not (fixed and 1e-6 <= fixed <= 1e12):
            raise InputError(
                f"smoothing must be 'auto' or a positive number of baskets, not {self.smoothing!r}."
            )
        self.__dict__.pop("n_features_in_", None)
        data = self._read(X, reset=True)
        warn_of(unsaid(X, data))
        check_baskets(data)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        shuffled = _shuffled(data.matrix, rng)
        with threads(self.n_jobs):
            self.evidence_ = Evidence.of(shuffled)
            self.blend_, self.selection_ = fit_blend(shuffled, self.evidence_, fixed, rng)
        whole = all(type(item) is int and abs(item) < 2**63 for item in data.items)
        self.items_ = data.items.astype(np.int64) if whole else data.items.copy()
        self.smoothing_ = self.blend_.smoothing
        self.pair_columns_ = list(data.columns)
        return self

    def predict_dist(self, X: Any) -> Categorical:
        """For each partial basket, which item one more would be. Items already in it have probability 0."""
        proba = self._matrix(self._warned(X)[1], lambda next_item, *_: next_item)
        return Categorical(proba, self.items_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of `predict_dist`, (baskets, items). Each row sums to 1."""
        return self.predict_dist(X).proba

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest further item of each partial basket."""
        best = self._map(self._warned(X)[1], lambda next_item, *_: next_item.argmax(axis=1))
        return self.items_[best]

    def chances(self, X: Any) -> np.ndarray:
        """(baskets, items): the probability that the whole basket holds each item, which may be no more."""
        return self._matrix(self._warned(X)[1], lambda _, chances, __: chances)

    def suggest(self, X: Any, n: int = 5) -> Any:
        """A table of each basket's `n` likeliest further items: `basket`, `rank`, `item` and `chance`."""
        n = whole_number("n", n)
        data, given = self._warned(X)
        best, chances = self._best(given, n)
        rows, ranks = np.nonzero(~np.isnan(chances))
        columns = {
            "basket": rows if data.keys is None else data.keys[rows],
            "rank": ranks + 1,
            "item": self.items_[best[rows, ranks]],
            "chance": chances[rows, ranks],
        }
        return result_frame(columns, X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of one item, hidden at random from each basket of two or more known ones."""
        whole = self._warned(X)[1]
        whole = whole[np.flatnonzero(np.diff(whole.indptr) > 1)]
        if not whole.shape[0]:
            raise InputError("No basket has two known items, so none can be hidden. Score larger baskets.")
        places = whole.indptr[:-1] + np.random.default_rng(0).integers(np.diff(whole.indptr))
        hidden = whole.indices[places]
        whole.data[places] = False
        whole.eliminate_zeros()
        picked = self._map(
            whole, lambda next_item, _, __, item: next_item[np.arange(len(item)), item], hidden
        )
        return float(np.log(picked).mean())

    def read_input(self, source: Any, sheet: str | None, encoding: str | None, sep: str | None) -> Baskets:
        """For `likely predict`: a file of baskets need be no table, and chunks of one would split baskets."""
        return read_as(source, self._wanted(), sheet, encoding, sep)

    def prediction_columns(
        self, table: Any, *, costs: Any = None, abstain: Any = None, keep: Sequence[str] = (), **_: Any
    ) -> Predictions:
        """What `likely predict` writes: a row for each basket, with its three likeliest further items."""
        if costs is not None or abstain is not None or keep:
            raise InputError("A model of baskets takes no --costs, --abstain or --keep. Leave them out.")
        data = self._read(table, reset=False)
        given, notices, unknown = self._given(data)
        best, chances = self._best(given, _N_PREDICTED)
        columns = {"basket": np.arange(1, len(data) + 1) if data.keys is None else data.keys}
        for rank, (items, chance) in enumerate(zip(best.T, chances.T, strict=True), 1):
            columns[f"item_{rank}"] = np.where(np.isnan(chance), np.array(None), self.items_[items])
            columns[f"chance_{rank}"] = chance
        new, names = data.matrix[:, unknown], data.items[unknown]
        rows = np.split(names[new.indices], new.indptr[1:-1])
        notes = ["; ".join(f"{quoted(item)} is new" for item in row) for row in rows]
        return Predictions(columns | {"note": np.array(notes, object)}, [*data.notices, *notices])

    @property
    def _index(self) -> dict[Any, int]:
        return {item: place for place, item in enumerate(self.items_.tolist())}

    def _wanted(self) -> Wanted:
        check_is_fitted(self)
        return Wanted(self.layout, known=self._index, columns=self.pair_columns_)

    def _read(self, X: Any, reset: bool) -> Baskets:
        wanted = Wanted(self.layout) if reset else self._wanted()
        if hasattr(X, "columns") or isinstance(X, Baskets | Mapping | str | os.PathLike):
            return read_as(X, wanted)
        is_numbers = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
        is_sets = isinstance(X, list) and all(isinstance(row, set | frozenset) for row in X)
        if sparse.issparse(X) or (self.layout == "table" and not is_sets) or (is_numbers and not self.layout):
            X = validated(self, X, reset=reset, accept_sparse="csr")
        data = read_as(X, wanted)
        if data.layout == "table" and not reset:  # its columns have no names, so they are the items in order
            if len(data.items) != len(self.items_):
                raise InputError(f"X has {len(data.items)} columns. Give one for each of items_, in order.")
            data.items = self.items_
        return data

    def _given(self, data: Baskets) -> tuple[sparse.csr_array, list[str], np.ndarray]:
        """The baskets in the model's own columns, a notice of any items that it lacks, and their columns."""
        index = self._index
        places = np.array([index.get(item, -1) for item in data.items.tolist()], int)
        if len(loose := np.flatnonzero(places < 0)):
            places[loose] = match_levels(
                [spell(item) for item in data.items[loose]], list(map(spell, self.items_))
            )
        rows, columns = data.matrix.nonzero()
        unknown, notices = np.unique(columns[places[columns] < 0]), []
        if len(unknown):
            examples = ", ".join(map(quoted, data.items[unknown[:3]]))
            notices.append(
                f"Ignored {counted(len(unknown), 'item')} that no training basket had, such as {examples}."
            )
        return incidence(rows, places[columns], (len(data), len(self.items_))), notices, unknown

    def _warned(self, X: Any) -> tuple[Baskets, sparse.csr_array]:
        data = self._read(X, reset=False)
        given, notices, _ = self._given(data)
        warn_of([*unsaid(X, data), *notices])
        return data, given

    def _map(self, given: sparse.csr_array, reduce: Callable[..., Any], *more: np.ndarray) -> Any:
        """`reduce(next_item, chances, given, *more)` of each block of rows, joined."""
        with threads(self.n_jobs):
            return map_rows(
                lambda chunk: reduce(*apply_blend(self.evidence_, self.blend_, chunk[0]), *chunk),
                Rows(given, *more, size=self.evidence_.block_rows),
            )

    def _matrix(self, given: sparse.csr_array, pick: Callable[..., np.ndarray]) -> np.ndarray:
        n, m = given.shape
        require_memory(
            16 * n * m, f"A probability for {m:,} items in {n:,} baskets", "Use suggest, or fewer baskets."
        )
        return self._map(given, pick)

    def _best(self, given: sparse.csr_array, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest items and their chances, which are NaN where a basket lacks fewer than n."""
        n = min(n, len(self.items_))

        def best(
            _: np.ndarray, chances: np.ndarray, block: sparse.csr_array
        ) -> tuple[np.ndarray, np.ndarray]:
            costs = np.where(block.toarray(), np.nan, -chances)
            top = np.sort(np.argpartition(costs, n - 1, axis=1)[:, :n], axis=1)
            top = np.take_along_axis(top, np.take_along_axis(costs, top, 1).argsort(axis=1, kind="stable"), 1)
            return top, -np.take_along_axis(costs, top, 1)

        return self._map(given, best)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _shuffled(X: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """The rows in a random order that does not depend on the order in which they came."""
    fingerprints = X @ rng.integers(2**63, size=X.shape[1], dtype=np.uint64)
    return X[np.argsort(fingerprints)[rng.permutation(X.shape[0])]].sorted_indices()
