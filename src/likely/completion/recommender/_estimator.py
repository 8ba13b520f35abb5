"""`Recommender`: predictions, top-N lists and similar items, from ratings or from clicks."""

import copy
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from likely.completion.recommender._clicks import ClickModel, fit_clicks
from likely.completion.recommender._columns import Listing, features_of
from likely.completion.recommender._identifiers import Identifiers, read_pairs
from likely.completion.recommender._interactions import Interactions
from likely.completion.recommender._lists import asked_for, best_items, frame_like
from likely.completion.recommender._ratings import RatingModel, default_factors, fit_ratings
from likely.completion.recommender._training_data import checked_ratings, read_training
from likely.compute import map_rows, row_blocks, threads
from likely.distributions import Distribution, Regressor
from likely.errors import InputError, counted, whole_or_auto
from likely.tables import Predictions, read_table, to_frame

_MOST_RATING_FACTORS, _MOST_CLICK_FACTORS = 64, 1024


class Recommender(Regressor):
    """What each user would make of each item, from ratings or from clicks and purchases alone.

    Ratings get Bayesian matrix factorisation by variational inference: predictions average over the
    posterior, factors that the data do not support shrink away, and held-out ratings calibrate the spread.
    Clicks get a low-rank model of which unseen item a user picks next, whose rank is chosen on held-out
    clicks. docs/recommending.md has both models.

    Identifiers are any hashable values. 17, 17.0 and "17" are the same one.

    Parameters
    ----------
    n_factors : int or "auto"
        Up to 64 for ratings, and 1,024 for clicks.
    n_jobs : int or None
        Threads; all usable cores by default.
    random_state : int

    Attributes
    ----------
    users_, items_ : array
        The known identifiers.
    n_factors_ : int
    held_out_ : dict
        `rmse`, beside `baseline_rmse` of the mean rating; or for clicks `recall_at_10`, beside
        `baseline_recall_at_10` of the most popular items. Empty with under 100 pairs.
    selection_ : Curve or None
        The held-out RMSE after each sweep; or for clicks the held-out NDCG of each number of factors.
    findings_ : list of str

    Examples
    --------
    >>> pairs = [(user, item) for user in range(40) for item in "abcd" if (user, item) != (0, "c")]
    >>> stars = [5 if (user % 2 == 0) == (item in "ac") else 1 for user, item in pairs]
    >>> model = Recommender().fit(pairs, stars)
    >>> model.predict_dist([(0, "c")]).mode().tolist()
    [5.0]
    >>> model.similar_items(["a"], n=1)["similar_item"].tolist()
    ['c']
    """

    def __init__(
        self, n_factors: int | str = "auto", *, n_jobs: int | None = None, random_state: Any = 0
    ) -> None:
        self.n_factors = n_factors
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = False
        return tags

    def fit(self, pairs: Any, ratings: Any = None, *, users: Any = None, items: Any = None) -> Self:
        """Learn from (user, item) rows and their ratings; without ratings, each row is a click.

        `pairs` is a list, an array, a data frame or a path, with two columns. `users` and `items` are optional
        tables with a row for each: its identifier (in the column named as in `pairs`, or else the first), and
        any numbers, dates and categories. Those that are listed but in no pair are served from their columns.
        """
        most = _MOST_CLICK_FACTORS if ratings is None else _MOST_RATING_FACTORS
        n_factors = whole_or_auto("n_factors", self.n_factors, most=most)
        rng = np.random.default_rng(self.random_state)
        self.__dict__.pop("_item_points", None)
        with threads(self.n_jobs):
            given = read_training(pairs, ratings, users, items)
            data, scale, columns = given.data, given.scale, given.columns
            self.model_: RatingModel | ClickModel
            if scale is None:
                self.model_, self.selection_, self.held_out_ = fit_clicks(data, columns, n_factors, rng)
            else:
                fitted = fit_ratings(data, scale, columns, n_factors or default_factors(data), rng)
                self.model_, self.selection_, self.held_out_ = fitted
        self.seen_ = data._replace(values=None)
        self.n_factors_, self.n_features_in_ = self.model_.n_factors, 2
        self.known_users_, self.known_items_, self.pair_names_ = given.users, given.items, given.names
        self.item_counts_, self.user_description_ = data.item_counts(), given.user_description
        self.findings_ = given.notices
        if not self.held_out_:
            self.findings_.append(
                "With under 100 pairs none can be held out, so the spread is not calibrated."
            )
        return self

    @property
    def users_(self) -> np.ndarray:
        return self.known_users_.labels

    @property
    def items_(self) -> np.ndarray:
        return self.known_items_.labels

    @property
    def has_ratings(self) -> bool:
        return isinstance(self.model_, RatingModel)

    def _codes(self, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        users, items, _ = read_pairs(pairs, self.pair_names_)
        return self.known_users_.codes(users), self.known_items_.codes(items)

    def is_new(self, pairs: Any) -> np.ndarray:
        """(n, 2): whether each pair's user, and its item, are in no pair of training."""
        return self._is_new(*self._codes(pairs))

    def _is_new(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        starts = self.seen_.starts
        return np.column_stack([starts[users + 1] == starts[users], self.item_counts_[items] == 0])

    def predict_dist(self, X: Any) -> Distribution:
        """The distribution of each pair's rating; for clicks, of whether the item is the user's next pick.

        Ratings with a few levels, such as stars, give an ordered `Categorical`. An unknown user or item gets
        the baseline with a wider spread, and a warning; `is_new` says which they are.
        """
        users, items = self._codes(X)
        for notice in self._unknown_notices(users, items):
            warnings.warn(notice, stacklevel=2)
        with threads(self.n_jobs):
            return self.model_.distribution(users, items, self.seen_)

    def _unknown_notices(self, users: np.ndarray, items: np.ndarray) -> list[str]:
        counts = {"user": np.sum(users == len(self.users_)), "item": np.sum(items == len(self.items_))}
        return [
            f"{counted(int(n), 'row names', 'rows name')} a new {role}, and so the baseline is used."
            for role, n in counts.items()
            if n
        ]

    def recommend(self, users: Any = None, n: int = 10, *, interval: float = 0.9) -> Any:
        """The `n` best items that each user has not seen, as a table; for every known user by default.

        Its columns are `user`, `rank`, `item`, then `mean`, `lower` and `upper` of the rating, or for clicks
        the `probability` of being the next pick, and a `note` that flags a new user or item.
        """
        return to_frame(self.recommendation_columns(users, n, interval=interval), frame_like(users))

    def recommendation_columns(
        self, users: Any = None, n: int = 10, *, interval: float = 0.9
    ) -> dict[str, np.ndarray]:
        """The table of `recommend` as plain arrays."""
        check_is_fitted(self)
        asked, codes = asked_for(users, self.known_users_, "user")

        def scores(block: slice) -> np.ndarray:
            found = self.model_.preferences(codes[block], self.seen_)
            found[self.seen_.rows(codes[block]).nonzero()] = -np.inf
            return found

        with threads(self.n_jobs):
            rows, ranks, items, best = best_items(scores, len(codes), len(self.items_), n)
            if self.has_ratings:
                described = self._described(codes[rows], items, interval, ())
                # The spread moves a mean a little, so the order within a list follows the mean itself.
                order = np.lexsort((-described["mean"], rows))
                items = items[order]
                described = {name: described[name][order] for name in ("mean", "lower", "upper")}
            else:
                described = {"probability": np.exp(best.astype(float))}
        listed = {"user": asked[rows], "rank": ranks, "item": self.items_[items]}
        return listed | described | {"note": self._notes(codes[rows], items)}

    def similar_items(self, items: Any = None, n: int = 10) -> Any:
        """The `n` items that appeal most to the same users as each of `items`; for every item by default.

        The table has `item`, `rank`, `similar_item` and a `similarity` up to 1, which is lower where either
        item is little known.
        """
        return to_frame(self.similarity_columns(items, n), frame_like(items))

    def similarity_columns(self, items: Any = None, n: int = 10) -> dict[str, np.ndarray]:
        """The table of `similar_items` as plain arrays."""
        check_is_fitted(self)
        asked, codes = asked_for(items, self.known_items_, "item")
        if (unknown := codes == len(self.items_)).any():
            raise InputError(
                f"The model knows no item {asked.item(unknown.argmax())!r}. Name one that it was fitted on."
            )

        def scores(block: slice) -> np.ndarray:
            found = points[codes[block]] @ points.T
            found[np.arange(len(found)), codes[block]] = -np.inf
            return found

        with threads(self.n_jobs):
            points = self._item_points
            rows, ranks, others, best = best_items(scores, len(codes), len(self.items_), n)
        return {"item": asked[rows], "rank": ranks, "similar_item": self.items_[others], "similarity": best}

    @cached_property
    def _item_points(self) -> np.ndarray:
        return self.model_.item_points()

    def with_users(self, pairs: Any, ratings: Any = None, *, users: Any = None) -> Self:
        """A model that serves the users in `pairs` (and in the table `users`) without a refit.

        It shares this model's items, and knows these users by these rows alone and no others. Rows that name
        an unknown item are left out, and `findings_` says so.
        """
        check_is_fitted(self)
        if (ratings is not None) != self.has_ratings:
            kind = "ratings, so it needs them" if self.has_ratings else "clicks, so it takes no ratings"
            raise InputError(f"This model was fitted on {kind} for new users too.")
        named, items, _ = read_pairs(pairs, self.pair_names_)
        listing = Listing.read(users, self.pair_names_[0] if self.pair_names_ else None, "user")
        served, values = copy.copy(self), checked_ratings(ratings, len(named.codes))
        served.known_users_ = known = Identifiers.of(named, listing and listing.mentions)
        codes = self.known_items_.codes(items)
        usable = codes < len(self.items_)
        with threads(self.n_jobs):
            if values is not None and isinstance(self.model_, RatingModel):
                self.model_.scale.check(values)
                values = self.model_.scale(values[usable])
            data = Interactions.of(
                known.codes(named)[usable], codes[usable], values, (len(known) + 1, self.seen_.n_items)
            )
            served.model_ = self.model_.for_users(data, features_of(self.user_description_, listing, known))
        served.seen_, n_lost = data._replace(values=None), int(np.sum(~usable))
        lost = f"{counted(n_lost, 'row names', 'rows name')} an item that the model does not know, and went unused."
        n_met = int(np.sum(self.known_users_.codes(named.each_once()) < len(self.users_)))
        met = f"{counted(n_met, 'user is', 'users are')} in the model already, but only these rows count for them."
        served.findings_ = [notice for notice, n in [(lost, n_lost), (met, n_met)] if n]
        return served

    def _described(
        self, users: np.ndarray, items: np.ndarray, interval: float, quantiles: Sequence[float]
    ) -> dict[str, np.ndarray]:
        def of_block(block: slice) -> tuple[np.ndarray, ...]:
            dist = self.model_.distribution(users[block], items[block], self.seen_)
            return dist.mean(), dist.median(), *dist.interval(interval), *map(dist.quantile, quantiles)

        names = ["mean", "median", "lower", "upper", *(f"q{level:g}" for level in quantiles)]
        return dict(zip(names, map_rows(of_block, row_blocks(len(users), 20_000)), strict=True))

    def _notes(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        notes = np.array(["", "new user", "new item", "new user; new item"], object)
        return notes[self._is_new(users, items) @ [1, 2]]

    def prediction_columns(
        self,
        table: Any,
        *,
        interval: float = 0.9,
        quantiles: Sequence[float] = (),
        costs: Any = None,
        abstain: float | None = None,
        keep: Sequence[str] = (),
    ) -> Predictions:
        """For `likely predict`: each row's user, item and columns to `keep`, then its prediction and a note."""
        if costs is not None or abstain is not None or (len(quantiles) and not self.has_ratings):
            raise InputError("A recommender takes no --costs or --abstain, and --quantiles only for ratings.")
        table = read_table(table)
        *named, names = read_pairs(table, self.pair_names_)
        users, items = self.known_users_.codes(named[0]), self.known_items_.codes(named[1])
        with threads(self.n_jobs):
            if self.has_ratings:
                described = self._described(users, items, interval, quantiles)
                own = {"prediction": described["mean"]} | described
            else:
                own = {"probability": self.model_.distribution(users, items, self.seen_).mean()}
        own["note"] = self._notes(users, items)
        kept = [table.find(name, "column to keep") for name in [*(names or []), *keep]]
        copied = {f"input_{name}" if name in own else name: table.cells(name) for name in kept}
        return Predictions(copied | own, self._unknown_notices(users, items))
