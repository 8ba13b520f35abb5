import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special, stats
from sklearn import naive_bayes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import data
from likely.compute import Rows
from likely.distributions import calibration_error, log_loss, predict_dist
from likely.errors import InputError
from likely.linear.naive_bayes import NaiveBayesClassifier, _core, _held_out
from likely.linear.naive_bayes._inference import Profile

KINDS = ["bernoulli", "multinomial", "categorical", "gaussian"]


def draw(kind, rng, n=120, d=6):
    y = np.arange(n) % 3
    rate = rng.uniform(0.1, 0.9, (3, d))[y]
    X = {
        "bernoulli": lambda: rng.binomial(1, rate),
        "multinomial": lambda: rng.poisson(2 * rate),
        "categorical": lambda: rng.binomial(3, 0.2 + 0.6 * rate),
        "gaussian": lambda: rng.normal(2 * rate, rate),
    }[kind]()
    return X.astype(float), y


def with_gaps(X, rng):
    return np.where(rng.random(X.shape) < 0.15, np.nan, X)


def raw(kinds="auto", **settings):
    return NaiveBayesClassifier(kinds, **{"alpha": 0.7, "var_smoothing": 0, "calibrate": False, **settings})


@pytest.fixture
def table(rng):
    y = rng.integers(2, size=300)
    frame = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue"])[rng.binomial(2, 0.3 + 0.4 * y)],
            "member": rng.random(300) < 0.3 + 0.3 * y,
            "height": rng.normal(100 + 4 * y, 3),
            "same": 7.0,
        }
    )
    frame.loc[::9, "colour"], frame.loc[::7, "height"] = None, np.nan
    return frame, np.array(["no", "yes"])[y]


@parametrize_with_checks([NaiveBayesClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("bernoulli", naive_bayes.BernoulliNB(alpha=0.7)),
        ("multinomial", naive_bayes.MultinomialNB(alpha=0.7)),
        ("categorical", naive_bayes.CategoricalNB(alpha=0.7)),
        ("gaussian", naive_bayes.GaussianNB(var_smoothing=0)),
    ],
)
def test_raw_posterior_is_scikit_learns(kind, peer, layout, rng):
    X, y = draw(kind, rng)
    weight = rng.integers(1, 4, len(y))
    ours = raw(kind).fit(layout(X), y, weight).predict_proba(layout(X))
    np.testing.assert_allclose(ours, peer.fit(X, y, weight).predict_proba(X), atol=1e-6)


def test_mixed_columns_with_gaps_follow_the_formula(table):
    frame, y = table
    model = raw().fit(frame, y)
    assert model.kinds_.tolist() == ["categorical", "bernoulli", "gaussian", "ignore"]
    scores = []
    for _, rows in frame.groupby(y):
        colour = (rows.colour.value_counts() + 0.7) / (rows.colour.count() + 2.1)
        member = (rows.member.sum() + 0.7) / (len(rows) + 1.4)
        height = stats.norm(rows.height.mean(), rows.height.std(ddof=0)).logpdf(frame.height)
        terms = [np.log(frame.colour.map(colour)), stats.bernoulli(member).logpmf(frame.member), height]
        scores.append(np.nansum(terms, axis=0) + np.log(len(rows)))
    np.testing.assert_allclose(model.predict_proba(frame), special.softmax(scores, axis=0).T, atol=1e-7)


@pytest.mark.parametrize(("kind", "unit"), [*((kind, 1) for kind in KINDS), ("multinomial", 0.3)])
def test_leave_one_out_scores_are_those_of_refits(kind, unit, rng):
    X, y = draw(kind, rng, n=40)
    X, weight = with_gaps(X * unit, rng), rng.integers(1, 3, 40).astype(float)
    groups, smoothing = raw(kind).fit(X, y).groups_, {"alpha": 0.3, "var_smoothing": 0}
    held = _held_out.HeldOut(_core.features_of(groups, X), y, weight, weight)
    (scores,) = _held_out.LeftOut(groups, _core.count(groups, Rows(X, y, weight), 3), lambda: held).scores(
        smoothing
    )
    for row in range(40):
        rest = _core.count(groups, Rows(X, y, weight * (np.arange(40) != row)), 3)
        (refit,) = _core.log_likelihoods(groups, rest, smoothing)
        np.testing.assert_allclose(scores[:, row], refit(held.features[0])[:, row], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_chunks_merge_to_the_whole(layout, rng):
    X = with_gaps(np.hstack([draw(kind, rng, d=2)[0] for kind in KINDS]), rng)
    X[:, 0], X[:40, 7] = np.arange(120) // 40, np.nan  # constant, or blank, within a chunk
    y, weight = np.arange(120) % 3, rng.uniform(1, 2, 120)
    weight /= weight.mean()  # as the fit does with fractions
    first, second, third = (Profile.of(*chunk) for chunk in Rows(layout(X), weight, size=40))
    np.testing.assert_allclose(first.merge(second).merge(third), Profile.of(X, weight))
    model = raw(np.repeat(KINDS, 2)).fit(X, y, weight)
    chunked = _core.count(model.groups_, Rows(layout(X), y, weight, size=7), 3)
    np.testing.assert_allclose(np.vstack(chunked.sums), np.vstack(model.sums_), atol=1e-12)


def test_words_are_found_beside_measurements(rng):
    X = np.c_[rng.poisson(0.4, (200, 40)), rng.uniform(0, 1e4, 200), rng.normal(size=200)]
    y = np.arange(200) % 2
    for layout in (np.asarray, sparse.csr_array):
        assert raw().fit(layout(X), y).kinds_.tolist() == ["multinomial"] * 40 + ["gaussian"] * 2
    assert set(raw().fit(X[:, :40] > 0, y).kinds_) == {"bernoulli"}


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_copies_and_order_changes_nothing(kind, rng):
    X, y = draw(kind, rng)
    X, copies, columns = with_gaps(X, rng), rng.integers(4, size=len(y)), rng.permutation(6)
    rows = rng.permutation(np.arange(len(y)).repeat(copies))
    wild = np.where(copies[:, None] == 0, 1e9, X)
    expected = NaiveBayesClassifier(kind).fit(wild, y, copies).predict_proba(X)
    renamed = NaiveBayesClassifier(kind).fit(X[rows][:, columns], -y[rows])
    np.testing.assert_allclose(renamed.predict_proba(X[:, columns])[:, ::-1], expected, atol=1e-7)


def test_units_origin_and_far_queries(rng):
    X, y = draw("gaussian", rng)
    moved = X * np.logspace(-6, 6, 6) + np.logspace(0, 12, 6)
    model = NaiveBayesClassifier().fit(X, y)
    np.testing.assert_allclose(
        NaiveBayesClassifier().fit(moved, y).predict_proba(moved), model.predict_proba(X), atol=1e-6
    )
    assert np.all(model.predict_proba([[1e300] * 6, [-1e300, 0, 0, 0, 0, 0], [np.nan] * 6]) > 0)


def test_copied_columns_do_not_make_it_overconfident(rng):
    y = rng.integers(2, size=6000)
    X = rng.normal(y)[:, None].repeat(10, axis=1)
    dist = NaiveBayesClassifier().fit(X[:2000], y[:2000]).predict_dist(X[2000:])
    assert np.abs(dist.proba[:, 1] - special.expit(X[2000:, 0] - 0.5)).mean() < 0.03
    assert calibration_error(raw().fit(X, y).predict_dist(X), y) > 0.15


@pytest.mark.parametrize("kind", KINDS)
def test_copied_rows_of_noise_give_no_confidence(kind, rng):
    X, y = rng.poisson(0.5, (400, 150)), rng.integers(2, size=400)
    model = NaiveBayesClassifier(kind).fit(X[:200].repeat(5, axis=0), y[:200].repeat(5))
    assert log_loss(model.predict_dist(X[200:]), y[200:]) < np.log(2) + 0.05


@pytest.mark.parametrize("counts", [[900, 100, 200, 800], [50, 0, 0, 50]])
def test_inputs_with_few_values_give_their_frequencies(counts):
    X, y = np.repeat([[0], [0], [1], [1]], counts, axis=0), np.repeat([0, 1, 0, 1], counts)
    cells = np.reshape(counts, (2, 2))
    proba = NaiveBayesClassifier().fit(X, y).predict_proba([[0], [1]])
    np.testing.assert_allclose(proba, cells / cells.sum(axis=1, keepdims=True), atol=0.02)


def test_a_sample_calibrates_large_imbalanced_input(rng):
    y = (rng.random(60_000) < 0.02).astype(int)
    X = rng.normal(2 * y)[:, None].repeat(3, axis=1)
    truth = special.expit(2 * X[:, 0] - 2 + special.logit(0.02))
    proba = NaiveBayesClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(proba - truth).mean() < 0.002


@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0, 2.0]], [5]), ([[1.0]] * 4, [0, 0, 0, 1]), ([[np.nan, 0], [np.nan, 1], [np.nan, 5]], [0, 1, 2])],
)
def test_degenerate_input_fits(X, y):
    model = NaiveBayesClassifier().fit(X, y, unlabelled=X)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_allclose(NaiveBayesClassifier().fit(X, y).predict_proba(X).sum(axis=1), 1)
    assert len(model.summary()) % len(set(y)) == 0


def test_columns_are_matched_by_name_and_new_levels_are_missing(table):
    frame, y = table
    model = NaiveBayesClassifier().fit(frame, y)
    expected, red = model.predict_proba(frame), (frame.colour == "red").to_numpy()
    np.testing.assert_array_equal(model.predict_proba(frame.iloc[:, ::-1].assign(extra="x")), expected)
    with pytest.warns(UserWarning, match="'teal'"):
        teal = model.predict_proba(frame.assign(colour=np.where(red, "red", "teal")))
    np.testing.assert_allclose(teal[red], expected[red])
    np.testing.assert_allclose(teal[~red], model.predict_proba(frame.assign(colour=None))[~red])
    with pytest.raises(InputError, match="lacks the column 'height'"):
        model.predict(frame.drop(columns="height"))
    with pytest.raises(InputError, match="infinity"):
        model.predict(frame.assign(height=np.inf))


def test_every_kind_of_table_gives_the_same_model(table):
    frame, y = table
    expected = NaiveBayesClassifier().fit(frame, y).predict_proba(frame)
    polars = pl.from_pandas(frame)
    nullable = frame.convert_dtypes().astype({"colour": "category"})
    for other in (polars, polars.to_arrow(), nullable, frame.to_numpy(), frame.to_numpy().tolist()):
        np.testing.assert_allclose(
            NaiveBayesClassifier().fit(other, y).predict_proba(other), expected, atol=1e-9
        )
    assert isinstance(NaiveBayesClassifier().fit(polars, y).summary(), pl.DataFrame)


def test_numbers_stay_numbers_in_sparse_frames_and_text_arrays(rng):
    X, y = draw("gaussian", rng)
    expected = raw().fit(X, y).predict_proba(X)
    frames = [pd.DataFrame(X).astype(pd.SparseDtype(float, fill)) for fill in (0, np.nan)]
    for other in (*frames, X.astype(str)):
        np.testing.assert_allclose(raw().fit(other, y).predict_proba(other), expected, atol=1e-9)


@pytest.mark.parametrize("labels", [[False, True], [-1, 42], ["no", "yes"]])
def test_saving_keeps_predictions_and_labels(labels, table, reloaded):
    frame, y = table
    y = np.array(labels)[(y == "yes").astype(int)]
    model = NaiveBayesClassifier({"same": "multinomial"}).fit(frame[:50], y[:50], unlabelled=frame[50:])
    loaded = reloaded(model)
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert loaded.predict(frame).dtype == y.dtype
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_summary_describes_each_class(table):
    frame, y = table
    summary, yes = raw().fit(frame, y).summary().set_index(["column", "level", "class"]), frame[y == "yes"]
    blue = ((yes.colour == "blue").sum() + 0.7) / (yes.colour.count() + 2.1)
    assert summary.probability["colour", "blue", "yes"] == pytest.approx(blue)
    assert summary.evidence["colour", "blue", "yes"] == pytest.approx(
        np.log(blue / summary.probability["colour", "blue", "no"])
    )
    assert summary["mean"]["height", "", "yes"] == pytest.approx(yes.height.mean())
    assert summary.sd["height", "", "yes"] == pytest.approx(yes.height.std(ddof=0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": "poisson"}, "no kind of column named 'poisson'"),
        ({"kinds": {"age": "gaussian"}}, "'age', which X lacks"),
        ({"kinds": ["gaussian"]}, "each of 4 columns"),
        ({"kinds": {"colour": "gaussian"}}, "'colour' holds text"),
        ({"kinds": {"same": "multinomial"}}, "modelled as counts, but holds -7"),
        ({"alpha": 0}, "alpha must be"),
    ],
)
def test_refusals(settings, message, table):
    with pytest.raises(InputError, match=message):
        NaiveBayesClassifier(**settings).fit(table[0].assign(same=-7), table[1])


def test_em_ends_at_a_fixed_point_of_scikit_learns_fit(rng):
    X, y = draw("bernoulli", rng, n=300, d=20)
    model = raw(unlabelled_weight=0.5).fit(X[:30], y[:30], unlabelled=X[30:])
    shares = model.predict_proba(X[30:])
    rows, codes = np.vstack([X[:30], X[30:].repeat(3, axis=0)]), np.r_[y[:30], np.tile(range(3), 270)]
    peer = naive_bayes.BernoulliNB(alpha=0.7, fit_prior=False).fit(
        rows, codes, np.r_[np.ones(30), shares.ravel() / 2]
    )
    assert model.converged_
    # EM stops when a step gains 1e-4 nats a row, a little short of the fixed point.
    np.testing.assert_allclose(peer.predict_proba(X[30:]), shares, atol=0.02)


def test_em_beats_twenty_labelled_rows_alone_on_20news(data_dir, rng):
    X, y, X_test, y_test = data.arrays("20news_w100")
    X, X_test, gains = sparse.csr_array(X), sparse.csr_array(X_test), []
    for _ in range(5):
        rows = rng.permutation(len(y))
        alone = NaiveBayesClassifier().fit(X[rows[:20]], y[rows[:20]])
        em = NaiveBayesClassifier().fit(X[rows[:20]], y[rows[:20]], unlabelled=X[rows[20:]])
        losses = [log_loss(model.predict_dist(X_test), y_test) for model in (alone, em)]
        gains.append([em.score(X_test, y_test) - alone.score(X_test, y_test), losses[0] - losses[1]])
    assert np.all(np.mean(gains, axis=0) > 0.08)


def test_log_loss_beats_scikit_learns_calibrated_naive_bayes_on_20news(data_dir):
    X, y, X_test, y_test = data.arrays("20news_w100")
    peer = CalibratedClassifierCV(naive_bayes.BernoulliNB(), method="isotonic").fit(X, y)
    ours = NaiveBayesClassifier().fit(X, y)
    assert log_loss(ours.predict_dist(X_test), y_test) < log_loss(predict_dist(peer, X_test), y_test)
    assert ours.selection_.chosen == ours.alpha_
