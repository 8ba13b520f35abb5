"""Any query gets a valid answer, and degenerate data fit or get a clear error."""

import numpy as np
import pytest

from likely import InputError
from tests.properties.registry import MEASURED, TABULAR, classes, each

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

LEVELS = [1e-6, 0.05, 0.3, 0.5, 0.7, 0.95, 1 - 1e-6]


def checked_answers(model, Q):
    """All that the model says of these rows, once each part is found valid."""
    answers = []
    if hasattr(model, "predict_dist"):
        dist = model.predict_dist(Q)
        if hasattr(dist, "proba"):
            assert dist.proba.min() >= 0
            if dist.proba.ndim == 2 and np.ndim(dist.mode()) == 1:
                np.testing.assert_allclose(dist.proba.sum(axis=1), 1)
                likeliest = dist.proba[np.arange(len(Q)), np.searchsorted(dist.classes, model.predict(Q))]
                np.testing.assert_array_equal(likeliest, dist.proba.max(axis=1))
            assert dist.proba.max() <= 1 + 1e-12
            answers.append(dist.proba)
        else:
            quantiles = dist.quantile(LEVELS)
            assert np.all(quantiles[:, 1:] >= quantiles[:, :-1])
            assert np.all(dist.std() >= 0)
            answers += [quantiles, dist.mean()]
    if hasattr(model, "score_samples"):
        answers.append(model.score_samples(Q))
        assert np.all(answers[-1] < np.inf)
    if hasattr(model, "transform"):
        answers.append(np.asarray(model.transform(Q), float))
    if hasattr(model, "query"):
        answers.append(model.query(Q, 1)[0])
    answers = np.column_stack([np.reshape(part, (len(Q), -1)) for part in answers])
    assert not np.isnan(answers).any()
    return answers


@each(*MEASURED)
@pytest.mark.parametrize("size", [1e-320, 1e3, 1e12, 1e39, 1e300])
def test_any_query_gets_a_valid_answer(case, size):
    """A number too large for a float may be infinite, but never NaN."""
    Q = size * np.array([[1, 0, 0], [-1, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, -1]])
    if size > 1e150 and case.estimator.__module__.startswith("likely.neighbors"):
        with pytest.raises(InputError, match="distances need values within"):
            checked_answers(case.model, Q)
        return
    with np.errstate(over="ignore"):
        answers = checked_answers(case.model, Q)
    assert size > 1e12 or np.isfinite(answers).all()


@each()
def test_a_row_gets_the_same_answer_alone(case):
    Q = case.data[2]
    together = checked_answers(case.model, Q)
    np.testing.assert_allclose(checked_answers(case.model, Q[3:4]), together[3:4], rtol=1e-4, atol=1e-6)


@each(*MEASURED)
def test_a_blank_is_missing_or_refused_and_never_zero(case):
    X, y, Q = case.data
    model, blank, zero = case.fit(100 + X, y), 100 + Q, 100 + Q
    blank[:, 0], zero[:, 0] = np.nan, 0
    try:
        answers = checked_answers(model, blank)
    except InputError as error:
        assert "NaN" in str(error) or "nan" in str(error)
    else:
        assert not np.allclose(answers, checked_answers(model, zero))


DEGENERATE = {
    "one row": lambda X, rng: X[:1],
    "two rows": lambda X, rng: X[:2],
    "all constant": lambda X, rng: np.ones((12, 3)),
    "a constant and a copy": lambda X, rng: np.column_stack([X[:20], X[:20, 0], np.ones(20)]),
    "wide": lambda X, rng: X[:8, rng.integers(3, size=20)][rng.integers(8, size=(8, 20)), np.arange(20)],
}


@each(*TABULAR)
@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_data_fit_or_get_a_clear_error(case, kind, rng):
    X, y, _ = case.data
    X = DEGENERATE[kind](X, rng)
    try:
        model = case.fit(X, None if y is None else y[: len(X)])
    except InputError as error:
        assert kind in ("one row", "two rows", "all constant")
        assert "\n" not in str(error)
    else:
        assert np.isfinite(checked_answers(model, X)).all()


@each(classes)
def test_a_class_of_one_row_has_a_column(case):
    X, y, Q = case.data
    model = case.fit(X, np.r_[2, np.minimum(y[1:], 1)])
    assert checked_answers(model, Q).shape == (len(Q), 3)
    assert model.predict_proba(Q).min() > 0
