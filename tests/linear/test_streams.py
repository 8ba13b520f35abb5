"""Fits from streams, with the sample made so small that a few thousand rows overflow it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from likely import (
    CountRegressor,
    GPRegressor,
    InputError,
    LinearRegressor,
    LogisticClassifier,
    NaiveBayesClassifier,
    OrdinalRegressor,
    Polynomial,
    Splines,
)
from likely.compute import Mapped, Rows, _chunks, watching
from likely.linear import _stream, _streamed, _streamed_real

N, N_SAMPLED = 3000, 500


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(_stream, "_SAMPLE_CELLS", N_SAMPLED * _stream._LEAST_ROW_CELLS)


class Counted:
    """Chunks that count their passes, and that no function may carry to a worker."""

    def __init__(self, *arrays, size=700):
        self.chunks, self.n_passes = list(Rows(*arrays, size=size)), 0
        self.chunks.insert(1, tuple(None if array is None else array[:0] for array in arrays))

    def __iter__(self):
        self.n_passes += 1
        return iter(self.chunks)

    def __reduce__(self):
        raise AssertionError("the source was pickled")


def simulated(kind, rng, n=N):
    """Sorted by the target. The last two columns are an indicator, and one that only three rows have."""
    X = np.c_[rng.normal(size=(n, 3)) * [1, 30, 0.1] + [0, 500, 0], rng.random(n) < 0.2, np.arange(n) < 3]
    eta = X[:, 0] - (X[:, 1] - 500) / 60 + X[:, 3]
    y = {
        "real": 1e4 + eta + rng.normal(size=n),
        "two": np.where(eta > rng.logistic(size=n), "yes", "no"),
        "three": np.digitize(eta + rng.logistic(size=n), [-1, 1]),
        "count": rng.poisson(np.exp(eta / 2)),
    }[kind]
    y[:3] = np.resize(np.unique(y), 3)  # so that the rare column separates nothing
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def described(model, X):
    dist = model.predict_dist(X[::50])
    return dist.proba if hasattr(dist, "proba") else np.c_[dist.mean(), dist.std()]


EXACT = [
    (LinearRegressor(noise="constant"), "real"),
    (LinearRegressor(None, noise="constant"), "real"),
    (LinearRegressor("elasticnet", alpha=30.0, noise="constant"), "real"),
    (LogisticClassifier(alpha=3.0), "two"),
    (LogisticClassifier(alpha=3.0, standardize=False), "three"),
    (LogisticClassifier(None), "three"),
    (OrdinalRegressor(alpha=3.0), "three"),
    (CountRegressor(alpha=3.0, family="poisson"), "count"),
]


@pytest.mark.parametrize(("model", "kind"), EXACT, ids=str)
@pytest.mark.parametrize("form", ["dense", "sparse, with copies", "fractional weights"])
def test_streamed_and_in_memory_fits_agree_to_rounding(model, kind, form, rng, reloaded):
    X, y = simulated(kind, rng)
    weight = None if form == "dense" else rng.integers(0, 4, N) * (0.7 if "fraction" in form else 20)
    if weight is not None:
        weight[X[:, 4] == 1] = weight.max()
    X = sparse.csr_array(X) if "sparse" in form else X
    whole, streamed = clone(model).fit(X, y, weight), clone(model).fit_stream(Counted(X, y, weight))
    assert vars(streamed).keys() == vars(whole).keys()
    assert streamed.converged_
    np.testing.assert_allclose(described(reloaded(streamed), X), described(whole, X), rtol=1e-6)
    pd.testing.assert_frame_equal(streamed.summary(), whole.summary(), rtol=1e-6, atol=1e-8)
    assert streamed.alpha_ == pytest.approx(whole.alpha_)


def test_narrow_columns_are_described_exactly(rng):
    X = (rng.normal(size=(203, 3)) * [1, 0, 5] + [1e4, 0.1, 0]).astype(np.float32)
    moments, low, high = _streamed.describe_chunk(_stream.Chunk(X, X[:, 0], np.ones(203)))
    np.testing.assert_allclose([moments.mean, moments.variance], [X.mean(0, float), X.var(0, float)])
    np.testing.assert_array_equal([low, high], [X.min(axis=0), X.max(axis=0)])


def test_streamed_fits_match_scikit_learn(rng):
    X, y = simulated("two", rng)
    ours = LogisticClassifier(alpha=2.0, standardize=False).fit_stream(Counted(X, y))
    theirs = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
    X, y = simulated("real", rng)
    ours = LinearRegressor(alpha=2.0, standardize=False).fit_stream(Counted(X, y))
    np.testing.assert_allclose(ours.coef_, Ridge(2.0).fit(X, y).coef_, rtol=1e-8)


@pytest.mark.parametrize(("model", "kind"), [(LogisticClassifier, "three"), (CountRegressor, "count")])
def test_a_chosen_penalty_is_fitted_to_all_rows_in_few_passes(model, kind, rng):
    X, y = simulated(kind, rng)
    source = Counted(X.astype(np.float32), y)
    streamed = model().fit_stream(source)
    whole = model(alpha=streamed.alpha_).fit(X, y)
    assert streamed.selection_.chosen == streamed.alpha_
    assert np.abs(streamed.coef_ - whole.coef_).ravel() / whole.models_[0].fits[0].errors.coef.ravel() == (
        pytest.approx(0, abs=0.3)  # of a standard error; the passes end once the rest is under one
    )
    assert source.n_passes <= 5


@pytest.mark.parametrize(("model", "kind"), [(LogisticClassifier, "three"), (LinearRegressor, "real")])
def test_too_many_columns_for_a_hessian(model, kind, rng, monkeypatch):
    monkeypatch.setattr(_streamed, "streamed_hessian_pays", lambda *shape: False)
    monkeypatch.setattr(_streamed_real, "MOST_AXES", 2)
    X, y = simulated(kind, rng)
    X = sparse.csr_array(X - [0, 500, 0, 0, 0])
    streamed, whole = model(alpha=3.0).fit_stream(Counted(X, y)), model(alpha=3.0).fit(X, y)
    np.testing.assert_allclose(streamed.coef_, whole.coef_, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(described(streamed, X), described(whole, X), rtol=0.02)
    chosen = model().fit_stream(Counted(X, y))
    common = X[X[:, 4].toarray() == 0]  # only the rare column's coefficient rests much on the penalty
    np.testing.assert_allclose(described(chosen, common), described(whole, common), atol=0.06)


def test_copied_columns_share_their_effect_without_a_penalty(rng):
    for model, kind in [(LogisticClassifier(None), "two"), (LinearRegressor(None), "real")]:
        X, y = simulated(kind, rng)
        X = np.c_[X, X[:, 0] + X[:, 2], np.full(N, 7.0)]
        streamed = clone(model).fit_stream(Counted(X, y))
        np.testing.assert_allclose(streamed.coef_, model.fit(X, y).coef_, rtol=1e-6)


def test_a_row_far_outside_the_sample_does_not_derail_the_fit(rng):
    X, y = simulated("count", rng)
    X[5, 0] = 400
    model = CountRegressor(alpha=1.0, family="poisson")
    np.testing.assert_allclose(clone(model).fit_stream(Counted(X, y)).coef_, model.fit(X, y).coef_, rtol=1e-6)
    assert CountRegressor().fit_stream(Counted(X, y)).converged_


@pytest.mark.parametrize("basis", [Splines(), Polynomial()], ids=str)
def test_a_basis_is_chosen_on_the_sample_and_fitted_to_all_rows(basis, rng, reloaded):
    X = np.c_[rng.uniform(-2, 2, N), rng.random(N) < 0.2]
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, N)
    streamed = reloaded(LinearRegressor(None, basis=basis).fit_stream(Counted(X, y)))
    Z = streamed.basis_.transform(X)
    np.testing.assert_allclose(streamed.predict(X), Ridge(1e-10).fit(Z, y).predict(Z), atol=1e-5)
    assert streamed.noise_var_ == pytest.approx(0.09, rel=0.1)


def test_varying_noise_and_several_named_targets(rng):
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])
    shared = rng.normal(size=N)
    Y = pd.DataFrame({"wild": X.a + shared * np.exp(X.b / 2), "tame": X.b + shared + rng.normal(size=N)})
    streamed, whole = LinearRegressor().fit_stream(Counted(X, Y)), LinearRegressor().fit(X, Y)
    assert streamed.target_names_ == ["wild", "tame"]
    assert streamed.correlation_[0, 1] == pytest.approx(0.707, abs=0.07)
    np.testing.assert_allclose(streamed.predict(X[["b", "a"]]), whole.predict(X), atol=1e-9)
    np.testing.assert_allclose(streamed.summary().robust_error, whole.summary().robust_error, rtol=1e-3)


def test_exposures_and_dispersion(rng):
    X, exposure = rng.normal(size=(N, 1)), rng.uniform(1, 9, N)
    y = rng.poisson(exposure * np.exp(X[:, 0] / 2) * rng.gamma(2, 1 / 2, N))
    model = CountRegressor().fit_stream(Counted(X, y, None, exposure))
    assert model.size_ == pytest.approx(2, rel=0.3)
    assert [model.intercept_, *model.coef_] == pytest.approx([0, 0.5], abs=0.06)


@pytest.mark.parametrize("model", [LogisticClassifier(), CountRegressor(), LinearRegressor()], ids=str)
def test_a_target_that_is_constant_or_nearly_so(model, rng):
    X, y = rng.normal(size=(N, 2)), np.zeros(N, int)
    for y[-1] in (0, 1):
        streamed, whole = clone(model).fit_stream(Counted(X, y)), clone(model).fit(X, y)
        assert described(streamed, X)[:, 0].mean() == pytest.approx(
            described(whole, X)[:, 0].mean(), abs=1e-4
        )


def test_ordered_levels_keep_their_own_order(rng):
    X, codes = simulated("three", rng)
    y = pd.Series(pd.Categorical.from_codes(codes, ["low", "mid", "high", "top"], ordered=True))
    streamed, whole = (
        OrdinalRegressor(alpha=1.0).fit_stream(Counted(X, y)),
        OrdinalRegressor(alpha=1.0).fit(X, y),
    )
    assert streamed.classes_.tolist() == ["low", "mid", "high", "top"]
    np.testing.assert_allclose(described(streamed, X), described(whole, X), rtol=1e-6)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_naive_bayes_counts_all_rows(container, rng, reloaded):
    X, y = simulated("three", rng)
    X[:, 2], X[::9, 0], weight = rng.binomial(4, 0.2 + y / 9), np.nan, rng.integers(0, 3, N)
    X, model = (
        container(X),
        NaiveBayesClassifier({2: "categorical"}, alpha=1.0, var_smoothing=0.01, calibrate=False),
    )
    streamed, whole = clone(model).fit_stream(Counted(X, y, weight)), clone(model).fit(X, y, weight)
    assert vars(streamed).keys() == vars(whole).keys()
    np.testing.assert_allclose(described(reloaded(streamed), X), described(whole, X), rtol=1e-9)
    source = Counted(X, y)
    calibrated = NaiveBayesClassifier().fit_stream(source)
    np.testing.assert_allclose(calibrated.predict_proba(X).mean(axis=0), np.bincount(y) / N, atol=0.02)
    assert source.n_passes == 2


def test_a_gaussian_process_conditions_on_all_rows(rng, reloaded):
    from likely.kernels import RBF

    X = np.sort(rng.uniform(0, 6, N))[:, None]
    y, weight = 50 + np.sin(X[:, 0]) + rng.normal(0, 0.3, N), rng.uniform(1, 2, N)
    # So smooth a kernel leaves nothing to where the points lie.
    model = GPRegressor(RBF(length_scale=1.5), noise_var=0.09, optimize=False, n_inducing=30)
    streamed, whole = clone(model).fit_stream(Counted(X, y, weight)), clone(model).fit(X, y, weight)
    assert vars(streamed).keys() == vars(whole).keys()
    np.testing.assert_allclose(described(reloaded(streamed), X), described(whole, X), atol=2e-4)
    assert streamed.log_evidence_ == pytest.approx(whole.log_evidence_, abs=0.05)

    source = Counted(X, y)
    tuned = GPRegressor(n_inducing=30, search_rows=100).fit_stream(source)
    assert (tuned.inference_, source.n_passes) == ("inducing", 2)
    assert np.std(tuned.predict(X) - 50 - np.sin(X[:, 0])) < 0.025
    low, high = tuned.predict_dist(X).interval(0.9)
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.03)
    with pytest.raises(InputError, match="held back"):
        tuned.leave_one_out()


EACH = [
    LinearRegressor(),
    LogisticClassifier(),
    CountRegressor(),
    OrdinalRegressor(),
    NaiveBayesClassifier(),
    GPRegressor(n_inducing=10, search_rows=30),
]


@pytest.mark.parametrize("model", EACH, ids=str)
def test_a_stream_that_fits_in_the_sample_is_fitted_in_memory(model, rng):
    X, y = simulated("three", rng, 90)
    X = pd.DataFrame(X, columns=list("abcde"))
    streamed = clone(model).fit_stream(Counted(X, y, size=40))
    assert streamed.feature_names_in_.tolist() == list("abcde")
    np.testing.assert_allclose(described(streamed, X), described(clone(model).fit(X, y), X), rtol=1e-6)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("model", [*EACH, LinearRegressor(None, basis=Splines(4))], ids=str)
def test_every_pass_could_run_in_another_process(model, wide, rng, monkeypatch):
    monkeypatch.setattr(_streamed, "streamed_hessian_pays", lambda *shape: not wide)
    source, n_passes, unmapped = Counted(*simulated("three", rng, 1000)), [], _chunks.unmapped

    def sent_away(function, chunks):
        inner = chunks
        while isinstance(inner, Mapped):
            pickle.dumps(inner.function)
            inner = inner.source
        if inner is not source:
            return unmapped(function, chunks)
        n_passes.append(1)
        function = pickle.loads(pickle.dumps(function))
        return lambda chunk: pickle.loads(pickle.dumps(function(through(chunks, chunk)))), source

    def through(chunks, chunk):
        return chunks.function(through(chunks.source, chunk)) if isinstance(chunks, Mapped) else chunk

    monkeypatch.setattr(_chunks, "unmapped", sent_away)
    clone(model).fit_stream(source)
    assert len(n_passes) == source.n_passes > 1


def test_every_pass_moves_the_progress_on(rng):
    source, said = Counted(*simulated("two", rng)), []
    with watching(lambda *progress: said.append(progress)):
        LogisticClassifier().fit_stream(source)
    steps, shares = zip(*said, strict=True)
    assert steps[-1] == f"Pass {source.n_passes} over the rows"
    assert len(shares) == source.n_passes * len(source.chunks)
    assert (np.diff([0, *shares, 1]) > 0).all()


class Once:
    def __init__(self, chunks, n_again):
        self.chunks, self.n_again = chunks, n_again

    def __iter__(self):
        chunks, self.chunks = self.chunks, self.chunks[: self.n_again]
        return iter(chunks)


@pytest.mark.parametrize("model", EACH, ids=str)
def test_bad_streams_are_refused(model, rng):
    X, y = simulated("three", rng, 1000)
    good = list(Rows(X, y, size=400))
    for source, message in [
        (iter(good), "several times"),
        (Mapped(tuple, (chunk for chunk in good)), "several times"),
        (Once(good, 0), "used up"),
        (Once(good, 2), "other rows"),
        ([], "no rows"),
        ([(X, y, 0 * y)], "no rows"),
        ([X], r"tuple \(X, y\)"),
        ([*good, (X[:, 1:], y)], "number of columns: 5, then 4"),
        ([*good, (X, y, -1 - y)], "negative"),
        ([*good, (X + np.inf, y)], "infinity"),
        ([*good, (X, y[1:])], "inconsistent"),
        ([*good, (X, y, y[1:])], "one weight"),
    ]:
        with pytest.raises(InputError, match=message):
            clone(model).fit_stream(source)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticClassifier("l1"), "penalty='l2'"),
        (LogisticClassifier(), "continuous"),
        (LinearRegressor(noise="student"), "Use 'auto'"),
        (CountRegressor(), "row 1 of a chunk"),
        (GPRegressor(n_inducing=None), "n_inducing="),
    ],
    ids=str,
)
def test_what_cannot_stream_names_the_remedy(model, message):
    with pytest.raises(InputError, match=message):
        model.fit_stream([(np.eye(3), special.expit([1, 2, 3]))])
