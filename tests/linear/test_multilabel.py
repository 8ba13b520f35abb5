from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.cases.multilabel import standard_split
from likely.distributions import Categorical, log_loss
from likely.errors import InputError
from likely.linear import LogisticClassifier, Splines
from likely.linear.multilabel import LabelDependence, MultiLabelClassifier


def correlated_labels(rng, n, n_labels):
    """X, the labels, and their true marginals: probit labels whose noise shares two factors."""
    X = rng.normal(size=(n, 3))
    signal, loadings = X @ rng.normal(0, 0.5, (3, n_labels)), rng.normal(0, 1.5, (2, n_labels))
    noise = rng.normal(size=(n, 2)) @ loadings + rng.normal(size=(n, n_labels))
    noise /= np.sqrt(1 + np.sum(loadings**2, axis=0))
    return X, (signal + noise > 0).astype(int), special.ndtr(signal)


def marginals_of(P, classes=(0, 1)):
    return [Categorical(np.c_[1 - p, p], classes) for p in P.T]


def enumerated(dist):
    """Every set of labels, and its probability in each row, (sets, n)."""
    sets = np.array(list(product([0, 1], repeat=len(dist.names))))
    return sets, np.exp([dist.logpdf(labels) for labels in sets])


@pytest.fixture
def dist(rng):
    _, Y, P = correlated_labels(rng, 1000, 7)
    return LabelDependence.fit(P, Y, n_parents=3)(marginals_of(P[:30]))


ONE_TARGET_CHECKS = dict.fromkeys(
    [
        "check_classifiers_classes",
        "check_classifiers_one_label",
        "check_classifiers_train",
        "check_estimator_sparse_array",
        "check_estimator_sparse_matrix",
    ],
    "it expects the shapes of one target, and results here have a column for each label",
)


@parametrize_with_checks([MultiLabelClassifier()], expected_failed_checks=lambda _: ONE_TARGET_CHECKS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_labels", "n_parents"), [(2, "auto"), (7, 0), (7, 1), (7, 3), (7, "auto")])
def test_sets_sum_to_one_keep_the_marginals_and_peak_at_the_mode(n_labels, n_parents, rng):
    _, Y, P = correlated_labels(rng, 1000, n_labels)
    queries = np.vstack([P[:20], rng.choice([0, 1e-9, 0.3, 0.6, 1 - 1e-9, 1], (20, n_labels))])
    dist = LabelDependence.fit(P, Y, n_parents=n_parents)(marginals_of(queries))
    sets, mass = enumerated(dist)
    np.testing.assert_allclose(mass.sum(axis=0), 1, atol=1e-12)
    np.testing.assert_allclose(mass.T @ sets, queries, atol=1e-8)
    np.testing.assert_array_equal(dist.mode(), sets[mass.argmax(axis=0)])


def test_samples_follow_the_joint_probabilities(dist):
    draws = dist[:2].sample(40_000, random_state=0)
    assert draws.shape == (40_000, 2, 7)
    seen = np.bincount(draws[:, 0] @ 2 ** np.arange(7)[::-1], minlength=128) / 40_000
    np.testing.assert_allclose(seen, enumerated(dist[0])[1][:, 0], atol=0.01)  # 4 standard errors at most


def test_rows_can_be_taken_before_or_after_a_joint_question(dist):
    rows, labels = [4, 2, 17], np.ones(7, int)
    before = dist[rows].logpdf(labels)
    np.testing.assert_allclose(dist.logpdf(labels)[rows], before, atol=1e-8)
    np.testing.assert_allclose(dist[rows].logpdf(labels), before, atol=1e-8)


def test_the_strength_between_two_labels_is_their_log_odds_ratio():
    Y = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [5000, 1000, 1500, 2500], axis=0)
    dependence = LabelDependence.fit(np.tile(Y.mean(axis=0), (len(Y), 1)), Y)
    assert dependence.strengths.sum() == pytest.approx(np.log(5000 * 2500 / (1000 * 1500)), abs=0.02)


def test_labels_that_exclude_each_other(rng):
    Y = np.eye(6, dtype=int)[rng.integers(6, size=900)]
    P = np.full(Y.shape, 1 / 6)
    assert log_loss(LabelDependence.fit(P, Y)(marginals_of(P)), Y) == pytest.approx(np.log(6), abs=0.05)


def test_hundreds_of_labels_gain_where_tied_and_lose_nothing_where_not(rng):
    P = special.expit(rng.normal(-2, 1, (1000, 100))).repeat(2, axis=1)
    apart = (rng.random(P.shape) < P).astype(int)
    twins = apart[:, ::2].repeat(2, axis=1)
    for Y, share in [(apart, 1.002), (twins, 0.53)]:
        dist = LabelDependence.fit(P[:700], Y[:700])(marginals_of(P[700:]))
        assert -dist.logpdf(Y[700:]).sum() < share * -np.log(np.where(Y, P, 1 - P))[700:].sum()


def test_each_label_keeps_its_own_classes(rng):
    _, Y, P = correlated_labels(rng, 300, 2)
    marginals = [marginals_of(P, ["no", "yes"])[0], marginals_of(P, [False, True])[1]]
    dependence = LabelDependence.fit(P, Y)
    dist, plain = dependence(marginals, ["a", "b"]), dependence(marginals_of(P))
    frame = pd.DataFrame({"b": Y[:, 1] == 1, "a": np.where(Y[:, 0], "yes", "no")})
    np.testing.assert_array_equal(dist.logpdf(frame), plain.logpdf(Y))
    np.testing.assert_array_equal(dist.mode() == np.array(["yes", True], object), plain.mode() == 1)
    assert dist.marginal("a") is marginals[0]
    assert np.isneginf(dist.logpdf(frame.assign(a="maybe"))).all()


def test_marginals_are_those_of_one_logistic_model_a_label(rng):
    X, Y, _ = correlated_labels(rng, 300, 3)
    alone = [LogisticClassifier().fit(X, y).predict_proba(X)[:, 1] for y in Y.T]
    np.testing.assert_allclose(MultiLabelClassifier().fit(X, Y).predict_proba(X), np.transpose(alone))


def test_summaries_name_labels_columns_and_ties(rng):
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["tempo", "pitch"])
    calm, long = rng.random((2, 600)) < [np.full(600, 0.5), special.expit(-2 * X.tempo)]
    y = pd.DataFrame({"long": long, "calm": calm, "quiet": calm ^ (rng.random(600) < 0.1)})
    model = MultiLabelClassifier().fit(X, y)
    tempo = model.summary().set_index(["label", "term"]).loc["long", "tempo"]
    assert tempo.lower < -2 < tempo.upper
    assert tempo.coef == model.coef_[0, 0]
    (tie,) = model.dependence_summary().itertuples()
    assert {tie.label, tie.given} == {"calm", "quiet"}
    assert tie.log_odds_ratio == pytest.approx(np.log(81), abs=0.55)  # two standard errors


def test_ties_are_found_when_the_columns_could_fit_every_label(rng):
    X, first = rng.normal(size=(400, 1000)), rng.random(400) < 0.5
    Y = np.c_[first, first ^ (rng.random(400) < 0.05)]
    dist = MultiLabelClassifier(alpha=100.0).fit(X[:200], Y[:200]).predict_dist(X[200:])
    apart = sum(log_loss(dist.marginal(j), Y[200:, j]) for j in range(2))
    assert log_loss(dist, Y[200:]) < apart - 0.25


def test_order_weights_and_sparsity_change_nothing(rng):
    X, Y, _ = correlated_labels(rng, 300, 5)
    copies, labels = rng.integers(4, size=300), rng.permutation(5)
    expected = MultiLabelClassifier(alpha=1.0).fit(X, Y, copies).predict_dist(X).logpdf(Y)
    rows = rng.permutation(np.arange(300).repeat(copies))
    model = MultiLabelClassifier(alpha=1.0).fit(
        sparse.csr_array(X[rows]), sparse.csr_array(Y[rows][:, labels])
    )
    np.testing.assert_allclose(model.predict_dist(X).logpdf(Y[:, labels]), expected, atol=1e-4)


@pytest.mark.parametrize("basis", [None, Splines(4)])
def test_frames_constant_labels_and_saving(basis, rng, reloaded):
    X, Y, _ = correlated_labels(rng, 200, 2)
    X = pd.DataFrame(X, columns=["u", "v", "w"])
    y = pd.DataFrame({"a": np.where(Y[:, 0], "yes", "no"), "b": Y[:, 1] == 1, "never": "no", "always": 1})
    model = MultiLabelClassifier(basis=basis).fit(X, y)
    dist = model.predict_dist(X)
    np.testing.assert_allclose(dist.proba[0, 2:], [0.5 / 201, 200.5 / 201])
    assert [type(value) for value in model.predict(X)[0]] == [str, bool, str, int]
    assert model.score(X, y) == np.mean((model.predict(X) == y.to_numpy()).all(axis=1))
    np.testing.assert_array_equal(reloaded(model).predict_dist(X).logpdf(y), dist.logpdf(y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([{"a"}, {"a", "b"}, set()], "MultiLabelBinarizer"),
        ([["a"], ["a", "b"], []], "MultiLabelBinarizer"),
        ([[0, 0], [1, 1], [2, 0]], "Label 0 has 3 values"),
        ([[0, 0], [1, np.nan], [1, 0]], "Label 1 is blank"),
        (pd.DataFrame({"tag": ["y", None, "n"]}), "Label 'tag' is blank"),
        (sparse.csr_array((3, 10**6)), "limit is 5,000"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        MultiLabelClassifier().fit([[0.0], [1.0], [2.0]], y)


@pytest.mark.parametrize(("name", "gain"), [("emotions", 0.15), ("yeast", 1.5)])
def test_joint_log_score_beats_independent_logistic_models(name, gain, data_dir):
    X, Y, X_test, Y_test = standard_split(name)

    def independent_loss(C):
        P = np.transpose([LogisticRegression(C=C).fit(X, y).predict_proba(X_test)[:, 1] for y in Y.T])
        return -np.log(np.where(Y_test, P, 1 - P)).sum(axis=1).mean()

    # The peer even gets to pick its penalty on the test rows.
    best = min(map(independent_loss, [0.003, 0.01, 0.03, 0.1]))
    assert log_loss(MultiLabelClassifier().fit(X, Y).predict_dist(X_test), Y_test) < best - gain
