import numpy as np
import pytest
from scipy import sparse

import likely


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (likely.LogisticClassifier(), np.array(["a", None] * 25, object), "y has blanks"),
        (likely.LinearRegressor(), np.array(["a", "b"] * 25), "y must hold numbers"),
        (likely.LinearRegressor(), np.append(np.ones(49), np.nan), "y contains NaN"),
    ],
)
def test_targets_that_cannot_be_used_are_named(rng, model, y, message):
    with pytest.raises(likely.InputError, match=message):
        model.fit(rng.normal(size=(50, 2)), y)


def test_sparse_targets_are_read_as_dense_ones(rng):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=(50, 2))
    dense, stored = (likely.LinearRegressor().fit(X, each).predict(X) for each in (y, sparse.csr_array(y)))
    np.testing.assert_array_equal(stored, dense)
