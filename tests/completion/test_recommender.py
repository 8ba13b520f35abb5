import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.cases import recommender as benchmark
from likely import InputError, Recommender
from likely.distributions import calibration_error, coverage

pytestmark = pytest.mark.filterwarnings("ignore:.* a new (user|item):UserWarning")


class OnTwoColumns(Recommender):
    """scikit-learn's checks bring any number of columns; this takes the first two as user and item."""

    def fit(self, X, y=None):
        return super().fit(self.cut(X), y)

    def predict_dist(self, X):
        return super().predict_dist(self.cut(X))

    @staticmethod
    def cut(X):
        return X if sparse.issparse(X) or np.asarray(X).ndim != 2 else np.asarray(X)[:, :2]


NOT_APPLICABLE = {
    "check_n_features_in_after_fitting": "pairs always have two columns",
    "check_estimators_empty_data_messages": "it is refused, in words about users and items",
    "check_complex_data": "its one column is refused first",
    "check_fit2d_1feature": "it is refused, in words about users and items",
    "check_estimators_nan_inf": "NaN is refused as a blank identifier, and infinity is an identifier like any other",
    "check_regressors_train": "identifiers that never recur predict nothing",
}


@parametrize_with_checks([OnTwoColumns(n_factors=2)], expected_failed_checks=lambda _: NOT_APPLICABLE)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


class World:
    """150 users and 60 items with two factors each, and noise of sd 0.5."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.users, self.items = rng.normal(size=(150, 2)), rng.normal(0, 0.7, (60, 2))
        self.taste = self.users @ self.items.T + rng.normal(0, 0.4, 60)
        self.ratings = self.taste + rng.normal(0, 0.5, self.taste.shape)
        self.stars = (3 + self.ratings).round().clip(1, 5)
        self.seen = rng.random(self.taste.shape) < 0.4
        self.pairs, self.unseen = np.argwhere(self.seen), np.argwhere(~self.seen)
        self.clicked = self.taste + rng.gumbel(size=self.taste.shape) / 2
        self.order = np.argsort(-self.clicked, axis=1)
        self.next_pick = rng.integers(9, size=150)
        picks = [np.delete(row[:9], held) for row, held in zip(self.order, self.next_pick, strict=True)]
        self.clicks = np.column_stack([np.arange(150).repeat(8), np.ravel(picks)])
        self.next_pick = self.order[np.arange(150), self.next_pick]


@pytest.fixture(scope="module")
def world():
    return World()


@pytest.fixture(scope="module")
def stars(world):
    return Recommender().fit(world.pairs, world.stars[world.seen])


@pytest.fixture(scope="module")
def clicks(world):
    return Recommender().fit(world.clicks)


def rmse(guess, truth):
    return np.sqrt(np.mean((guess - truth) ** 2))


def test_continuous_ratings_near_the_noise_floor_in_any_unit(world):
    dist, scaled = (
        Recommender().fit(world.pairs, world.ratings[world.seen] * unit).predict_dist(world.unseen)
        for unit in (1, 1e4)
    )
    assert rmse(dist.mean(), world.ratings[~world.seen]) < 0.58
    assert 0.86 < coverage(dist, world.ratings[~world.seen]) < 0.94  # calibrated on 290 ratings
    np.testing.assert_allclose(scaled.quantile([0.05, 0.5]) / 1e4, dist.quantile([0.05, 0.5]), atol=1e-3)


def test_stars_get_calibrated_probabilities(world, stars):
    dist, truth = stars.predict_dist(world.unseen), world.stars[~world.seen]
    assert dist.classes.tolist() == [1, 2, 3, 4, 5]
    assert calibration_error(dist, truth) < 0.05
    assert stars.held_out_["rmse"] == pytest.approx(rmse(dist.mean(), truth), rel=0.15)


def test_noise_is_not_taken_for_taste(world, rng):
    model = Recommender().fit(world.pairs, rng.normal(size=len(world.pairs)))
    assert model.predict(world.unseen).std() < 0.2


def test_a_file_user_is_found_by_an_integer_and_a_new_user_is_flagged(world, tmp_path):
    pd.DataFrame(world.pairs, columns=["user", "item"]).to_csv(tmp_path / "pairs.csv", index=False)
    model = Recommender().fit(tmp_path / "pairs.csv", world.stars[world.seen])
    assert model.is_new([(17, 3), ("17", 3.0), ("017", 3), (17, "other")]).tolist() == [
        [0, 0],
        [0, 0],
        [1, 0],
        [0, 1],
    ]
    known = model.predict_dist([(17, item) for item in range(60)])
    np.testing.assert_array_equal(known.proba, model.predict_dist([("17", str(i)) for i in range(60)]).proba)
    with pytest.warns(UserWarning, match="60 rows name a new user"):
        new = model.predict_dist([("nobody", item) for item in range(60)])
    assert rmse(new.mean(), world.stars.mean(axis=0)) < 0.15
    assert new.std().mean() > 1.3 * known.std().mean()
    assert set(model.recommend("nobody")["note"]) == {"new user"}


def test_row_order_and_threads_change_nothing(world, rng, monkeypatch):
    monkeypatch.setattr("likely.completion.recommender._interactions._SMALL_BLOCK", 2500)
    order, ratings = rng.permutation(len(world.pairs)), world.stars[world.seen]
    for given, shuffled in (ratings, ratings[order]), (None, None):
        one = Recommender(3, n_jobs=1).fit(world.pairs, given)
        two = Recommender(3, n_jobs=2).fit(world.pairs[order], shuffled)
        assert len(one.seen_.blocks()) > 2
        np.testing.assert_allclose(one.predict(world.unseen), two.predict(world.unseen), rtol=1e-6)


def test_blocks_change_only_rounding(world, stars, monkeypatch):
    monkeypatch.setattr("likely.completion.recommender._interactions._SMALL_BLOCK", 2500)
    split = Recommender().fit(world.pairs, world.stars[world.seen])
    np.testing.assert_allclose(split.predict(world.unseen), stars.predict(world.unseen), atol=0.01)


@pytest.mark.parametrize("kind", ["stars", "clicks"])
def test_lists_are_the_best_unseen_items(world, kind, request):
    model, pairs = request.getfixturevalue(kind), world.pairs if kind == "stars" else world.clicks
    unseen = np.setdiff1d(model.items_, pairs[pairs[:, 0] == 7, 1])
    listed, scores = model.recommend([7], n=1000), model.predict([(7, item) for item in unseen])
    assert listed["item"].tolist() == unseen[np.argsort(-scores, kind="stable")].tolist()
    assert listed["rank"].tolist() == list(range(1, len(unseen) + 1))
    np.testing.assert_allclose(
        listed["mean" if kind == "stars" else "probability"], np.sort(scores)[::-1], rtol=1e-5
    )
    everyone = model.recommend(n=3)
    assert len(everyone) == 450 and not set(zip(everyone["user"], everyone["item"], strict=True)) & set(
        map(tuple, pairs)
    )
    assert isinstance(model.recommend(pl.Series([7])), pl.DataFrame) and model.recommend([]).empty


def test_click_probabilities_are_calibrated(world, clicks):
    pairs = np.argwhere(np.ones((150, 60)))
    chance = clicks.predict(pairs).reshape(150, 60)
    assert not chance[tuple(world.clicks.T)].any()
    np.testing.assert_allclose(chance[:, clicks.items_].sum(axis=1), 1, rtol=1e-5)
    listed = clicks.recommend(n=5)
    hits = np.sum(listed["item"] == world.next_pick[listed["user"]])
    assert hits > 70 and hits == pytest.approx(listed["probability"].sum(), abs=18)  # three standard errors
    assert clicks.held_out_["recall_at_10"] > 1.3 * clicks.held_out_["baseline_recall_at_10"]


def test_a_user_without_clicks_gets_the_popular_items(world, clicks):
    counts = np.bincount(world.clicks[:, 1], minlength=60)
    assert np.corrcoef(clicks.predict([("nobody", item) for item in range(60)]), counts)[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["stars", "clicks"])
def test_similar_items_point_the_same_way(world, kind, request):
    model, lengths = request.getfixturevalue(kind), np.linalg.norm(world.items, axis=1)
    similar = model.similar_items(np.flatnonzero(lengths > 0.8), n=2)
    first, second = similar["item"].to_numpy(), similar["similar_item"].to_numpy()
    assert (first != second).all() and similar["similarity"].between(0, 1).all()
    assert (
        np.mean(np.sum(world.items[first] * world.items[second], axis=1) / lengths[first] / lengths[second])
        > 0.9
    )
    with pytest.raises(InputError, match="knows no item 'other'"):
        model.similar_items("other")


def test_new_users_are_served_without_a_refit(world):
    old = world.pairs[:, 0] < 100
    model = Recommender().fit(world.pairs[old], world.ratings[world.seen][old])
    asked, truth = np.mgrid[100:150, 10:60].reshape(2, -1).T, world.ratings[100:, 10:].ravel()
    few = np.mgrid[100:150, :6].reshape(2, -1).T
    served = model.with_users([*few.tolist(), [100, "other"]], [*world.ratings[100:, :6].ravel(), 1])
    assert rmse(served.predict(asked), truth) < 0.7 * rmse(model.predict(asked), truth)
    for fitted in model, served:
        assert 0.85 < coverage(fitted.predict_dist(asked), truth) < 0.95
    assert served.recommend(100)["item"].min() >= 6 and "1 row names an item" in served.findings_[0]
    assert len(model.users_) == 100 and served.similar_items().equals(model.similar_items())
    with pytest.raises(InputError, match="needs them"):
        model.with_users(few)


def test_new_ratings_on_another_scale_are_refused(stars):
    with pytest.raises(InputError, match="from 1 to 5, but row 2 has 80"):
        stars.with_users([("new", 0), ("new", 1)], [4, 80])


def test_a_few_dozen_ratings_show_a_plain_pattern(rng):
    seen, sign = rng.random((10, 8)) < 0.6, np.outer(np.resize([1, -1], 10), np.resize([1, -1], 8))
    model = Recommender().fit(np.argwhere(seen), 3 + 2 * sign[seen])
    assert rmse(model.predict(np.argwhere(~seen)), 3 + 2 * sign[~seen]) < 0.7
    assert "not calibrated" in model.findings_[0]


def test_spacing_and_accents_do_not_make_another_identifier_but_case_does():
    model = Recommender().fit([("Zoé K", 0), ("al", 1)])
    assert model.is_new([(" Zoe\u0301\xa0K", 0), ("AL", 1)])[:, 0].tolist() == [False, True]


def test_a_new_user_of_clicks_is_served_like_a_known_one(world, clicks):
    served = clicks.with_users([("new", item) for user, item in world.clicks if user == 7])
    assert served.recommend("new")["item"].tolist() == clicks.recommend(7)["item"].tolist()


@pytest.mark.parametrize("has_ratings", [True, False])
def test_columns_serve_users_and_items_that_are_in_no_pair(world, has_ratings):
    users, items = (
        pd.DataFrame({"id": range(len(X)), "a": X[:, 0], "b": X[:, 1]}) for X in (world.users, world.items)
    )
    pairs = world.pairs if has_ratings else world.clicks
    pairs = pairs[(pairs[:, 0] < 130) & (pairs[:, 1] < 52)]
    model = Recommender().fit(
        pairs, world.ratings[tuple(pairs.T)] if has_ratings else None, users=users, items=items
    )
    guess = model.predict(np.argwhere(np.ones((150, 60)))).reshape(150, 60)
    guess = guess if has_ratings else np.log(guess + 1e-9)
    for cold in np.s_[130:, :52], np.s_[:130, 52:]:
        assert np.corrcoef(guess[cold].ravel(), world.taste[cold].ravel())[0, 1] > 0.6
    served = model.with_users([], [] if has_ratings else None, users=users[140:141].assign(id="new"))
    assert len(set(served.recommend("new")["item"]) & set(model.recommend(140)["item"])) >= 9


def test_tables_that_do_not_fit_the_pairs(world):
    with pytest.raises(InputError, match="names none of the users"):
        Recommender().fit(world.clicks, users={"name": ["x", "y"], "age": [1, 2]})
    with pytest.raises(InputError, match="2 rows for 5"):
        Recommender().fit(world.clicks, items={"item": [5, 5, 6], "price": [1, 2, 3]})


def test_any_hashable_identifiers_come_back_as_they_were(reloaded):
    users, items = [("a", 1), frozenset("b"), 2**70, "x" * 100], [(0, 0), 1.5, "é", 7]
    pairs = [(user, item) for u, user in enumerate(users) for i, item in enumerate(items) if u != i]
    listed = reloaded(Recommender().fit(pairs)).recommend(users)
    assert list(zip(listed["user"], listed["item"], strict=True)) == list(zip(users, items, strict=True))
    assert set(listed["note"]) == {""}


@pytest.mark.parametrize("kind", ["stars", "clicks"])
def test_saving_changes_nothing(world, kind, request, reloaded):
    model = request.getfixturevalue(kind)
    again = reloaded(model)
    np.testing.assert_array_equal(
        again.predict_dist(world.unseen).proba, model.predict_dist(world.unseen).proba
    )
    assert again.recommend().equals(model.recommend()) and again.similar_items().equals(model.similar_items())


def test_frames_are_matched_by_name(world):
    frame = pd.DataFrame(world.clicks, columns=["who", "what"])
    model, asked = Recommender().fit(frame), pd.DataFrame(world.unseen[:50], columns=["who", "what"])
    np.testing.assert_array_equal(
        model.predict(asked[["what", "who"]].assign(x=1)), model.predict(asked.to_numpy())
    )
    with pytest.raises(InputError, match="no item column 'what'"):
        model.predict(asked[["who"]])


def test_cross_validation(world):
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(Recommender(3), world.pairs, world.ratings[world.seen], cv=folds).min() > 0.6


@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 0), (0, 1)],
        [(0, 0), (1, 0)],
        [(0, 0), (0, 0)],
        [(i, i) for i in range(120)],
        np.argwhere(np.ones((12, 12))),
    ],
)
def test_degenerate_pairs(pairs):
    for ratings in None, np.arange(len(pairs)) % 3, np.sin(np.arange(len(pairs))):
        model = Recommender().fit(pairs, ratings)
        dist = model.predict_dist([(0, 0), (0, "new"), ("new", 0)])
        assert np.isfinite([dist.mean(), dist.std()]).all()
        assert len(model.recommend("new", 1)) == 1 and model.similar_items()["similarity"].notna().all()


def test_repeated_pairs_are_reported():
    model = Recommender().fit([(0, 0), (0, 0), (1, 0)], [1, 5, 3])
    assert model.findings_[0] == "1 row repeats an earlier pair. The last rating of each counts."


@pytest.mark.parametrize(
    ("pairs", "ratings", "message"),
    [
        ([(0, 0, 5), (1, 1, 4)], None, "a user and an item"),
        ([(0, 0), (None, 1)], None, "Row 2 names no user"),
        ([(0, " "), (1, 1)], None, "Row 1 names no item"),
        ([([0], 0), (1, 1)], None, "hashable"),
        ([(0, 0)], None, "at least two"),
        ([(0, 0), (1, 1)], [1], "2 pairs"),
        ([(0, 0), (1, 1)], [1, np.nan], "row 2 is nan"),
        ([(0, 0), (1, 1)], ["good", "bad"], "must be numbers"),
        ([(0, 0), (1, 1)], [1, 1], "as clicks"),
    ],
)
def test_refusals(pairs, ratings, message):
    with pytest.raises(InputError, match=message):
        Recommender().fit(pairs, ratings)


def test_movielens(data_dir):
    split = benchmark.movielens(1)
    quality = benchmark.rating_quality(split, benchmark.our_ratings(split))
    assert quality["rmse"] < 0.906  # myFM's, on this split
    assert 0.88 < quality["coverage_shared"] < 0.92 and quality["calibration_error"] < 0.02
    assert (
        benchmark.click_quality(split, benchmark.our_clicks(split))["recall_at_10"] > 0.185
    )  # popularity: 0.1
