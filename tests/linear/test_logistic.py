import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from benchmarks import data
from likely import InputError, LogisticClassifier, Polynomial
from likely.distributions import log_loss
from likely.linear import _solver

SEPARABLE = np.array([[-3.0], [-2], [-1], [1], [2], [3]]), np.array([0, 0, 0, 1, 1, 1])


def classes(rng, n, d, k, strength=1.0):
    X = rng.normal(size=(n, d))
    return X, np.argmax(X @ rng.normal(size=(d, k)) * strength / np.sqrt(d) + rng.gumbel(size=(n, k)), axis=1)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_binary_matches_statsmodels(container, rng):
    X, y = classes(rng, 200, 3, 2)
    X = X * [1, 100, 0.01] + [0, 1000, 3]
    oracle = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    table = LogisticClassifier(None).fit(container(X), y).summary()
    expected = np.c_[oracle.params, oracle.bse, oracle.conf_int(), oracle.pvalues]
    np.testing.assert_allclose(table[["coef", "std_error", "lower", "upper", "p_value"]], expected, rtol=1e-6)


def test_multinomial_matches_statsmodels(rng):
    X, y = classes(rng, 300, 2, 3)
    oracle, model = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0), LogisticClassifier(None).fit(X, y)
    table = model.summary()
    assert list(table["class"]) == [1, 1, 1, 2, 2, 2]
    np.testing.assert_allclose(
        table[["coef", "std_error"]], np.c_[oracle.params.T.ravel(), oracle.bse.T.ravel()], rtol=1e-6
    )
    np.testing.assert_allclose(model.coef_[1:] - model.coef_[0], oracle.params[1:].T, rtol=1e-6)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("shape", [(150, 6), (30, 80)])
def test_a_fixed_penalty_matches_scikit_learn(k, shape, rng):
    X, y = classes(rng, *shape, k)
    weight = rng.uniform(0.5, 3, len(y))
    oracle = LogisticRegression(C=0.5, tol=1e-10, max_iter=5000).fit(X, y, weight)
    model = LogisticClassifier(alpha=2, standardize=False).fit(X, y, weight)
    np.testing.assert_allclose(
        np.c_[model.coef_, model.intercept_], np.c_[oracle.coef_, oracle.intercept_], atol=1e-5
    )


@pytest.mark.parametrize(
    ("n", "d", "k", "density"), [(300, 60, 2, 1), (1500, 100, 12, 1), (1000, 3000, 2, 0.02)]
)
def test_the_chosen_penalty_is_near_the_best_on_new_rows(n, d, k, density, rng):
    X = sparse.random_array(
        (n + 3000, d), density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
    )
    y = np.argmax(
        X @ rng.normal(size=(d, k)) * 2 / np.sqrt(d * density) + rng.gumbel(size=(n + 3000, k)), axis=1
    )
    X = X.toarray() if density == 1 else X
    model = LogisticClassifier().fit(X[:n], y[:n])
    others = [
        LogisticClassifier(alpha=model.alpha_ * ratio).fit(X[:n], y[:n]) for ratio in (0.1, 0.4, 2.5, 10)
    ]
    loss, *losses = (log_loss(fit.predict_dist(X[n:]), y[n:]) for fit in (model, *others))
    assert loss < 1.02 * min(losses) < max(losses)


def test_probabilities_follow_the_exact_posterior_average(rng):
    X = rng.normal(size=(150, 2))
    y = (X[:, 0] > rng.logistic(size=150)).astype(int)
    model = LogisticClassifier(alpha=0.5, standardize=False).fit(X, y)
    grid = np.stack(np.meshgrid(*(np.linspace(c - 1, c + 1, 25) for c in (0, 1, 0))), axis=-1).reshape(-1, 3)
    log_posterior = (
        special.log_expit(grid @ sm.add_constant(X).T * (2 * y - 1)).sum(1) - (grid[:, 1:] ** 2).sum(1) / 4
    )
    new = np.array([[1, 0.5], [3, 10], [-3, 15], [4, -12]])
    exact = special.softmax(log_posterior) @ special.expit(grid @ sm.add_constant(new).T)
    plug_in = special.expit(new @ model.coef_[0] + model.intercept_)
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], exact, atol=0.012)
    assert np.abs(plug_in - exact).max() > 0.04


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
def test_separable_classes_keep_finite_weights(penalty):
    model = LogisticClassifier(penalty).fit(*SEPARABLE)
    proba = model.predict_proba(SEPARABLE[0])
    assert np.isfinite(model.coef_).all() and np.all((proba > 0) & (proba < 1))
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.5)
    assert list(model.predict(SEPARABLE[0])) == list(SEPARABLE[1])


@pytest.mark.parametrize("kind", ["wholly", "in part", "one class of three"])
def test_an_unpenalised_fit_says_that_classes_are_separable(kind, rng):
    X, y = SEPARABLE if kind == "wholly" else classes(rng, 200, 2, 2)
    if kind == "in part":
        X = np.c_[X, (y == 1) & (np.arange(200) < 10)]
    elif kind == "one class of three":
        y[X[:, 0] > 1] = 2
    with pytest.warns(ConvergenceWarning, match=r"separable.*penalty='l2'"):
        model = LogisticClassifier(None).fit(X, y)
    assert not model.converged_ and model.summary()["std_error"].isna().all()


def test_rows_that_a_column_separates_stay_sure_without_a_penalty(rng):
    X = np.c_[rng.normal(size=200), np.arange(200) < 8]
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticClassifier(None).fit(X, (X[:, 0] > rng.logistic(size=200)) | (X[:, 1] > 0))
    assert model.predict_proba(X[:8])[:, 1].min() > 0.999


def test_a_table_of_frequencies_matches_statsmodels(rng):
    X, y, count = np.repeat([[0.0], [1], [2]], 2, axis=0), np.tile([0, 1], 3), rng.integers(50, 900, 6)
    oracle = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), freq_weights=count).fit()
    table = LogisticClassifier(None).fit(X, y, count).summary()
    np.testing.assert_allclose(table[["coef", "std_error"]], np.c_[oracle.params, oracle.bse], rtol=1e-5)


def test_a_fit_that_does_not_converge_says_so(rng, monkeypatch):
    monkeypatch.setattr(_solver, "_MAX_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match=r"did not converge.*larger alpha"):
        LogisticClassifier(alpha=1e-9).fit(*SEPARABLE)


def test_the_sat_boundary(data_dir):
    table = pd.read_csv(data_dir / "textbook/sat.csv")
    model = LogisticClassifier(None).fit(table[["sat"]], table["passed"])
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(537.9, abs=0.05)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_khan_tumours(data_dir, penalty):
    (train, target), (test, _) = data.table("khan"), data.table("khan", "test_file")
    model = LogisticClassifier(penalty).fit(train.drop(columns=target), train[target])
    assert np.sum(model.predict(test.drop(columns=target)) == test[target]) >= 18
    if penalty == "l1":
        genes = set(model.summary()["term"]) - {"intercept"}
        assert genes == set(model.feature_names_in_[model.coef_.any(axis=0)])
        assert 3 <= len(genes) < 63


@pytest.mark.parametrize("labels", [[True, False], [-1, 7, 42], ["yes", "no"]])
def test_labels_keep_their_type_and_the_prediction_is_the_likeliest(labels, rng, reloaded):
    X, y = rng.normal(size=(12, 2)), np.resize(labels, 12)
    model = reloaded(LogisticClassifier().fit(X, y))
    assert model.predict(X).dtype == y.dtype
    np.testing.assert_array_equal(model.predict(X), model.classes_[model.predict_proba(X).argmax(axis=1)])


def test_a_class_of_one_row_and_a_single_class(rng):
    X = rng.normal(size=(61, 3))
    assert np.all(LogisticClassifier().fit(X, np.repeat([0, 1, 2], [30, 30, 1])).predict_proba(X) > 0)
    assert list(LogisticClassifier().fit(X, ["a"] * 61).predict(X[:2])) == ["a", "a"]


def test_degrees_are_averaged_for_classes(rng):
    X = rng.normal(size=(400, 2))
    y = 3 * ((X**2).sum(axis=1) - 1.4) > rng.logistic(size=400)
    model = LogisticClassifier(basis=Polynomial()).fit(X, y)
    assert model.selection_.scores[0] < 1e-9 and model.score(X, y) > 0.85


def test_too_many_unpenalised_coefficients_are_refused():
    with pytest.raises(InputError, match=r"at most 5,000.*penalty='l2'"):
        LogisticClassifier(None).fit(sparse.eye_array(6000, format="csr"), np.arange(6000) % 2)
