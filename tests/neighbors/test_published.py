"""Published values, on the public data sets."""

import numpy as np

from benchmarks import data
from benchmarks.cases.neighbors import few_labels
from likely import KNNClassifier, LabelSpreading


def test_one_neighbour_on_mnist(data_dir, rng):
    """Murphy (2012), chapter 1: 3.09% on all test images, 3.8% on the first 1,000, whatever the pixel order."""
    X, y, X_test, y_test = data.mnist()
    predicted = KNNClassifier(1).fit(X, y).predict(X_test)
    assert np.sum(predicted != y_test) == 309
    assert np.sum(predicted[:1000] != y_test[:1000]) == 38
    pixels = rng.permutation(784)
    permuted = KNNClassifier(1).fit(X.take(pixels, axis=1), y).predict(X_test.take(pixels, axis=1))
    np.testing.assert_array_equal(permuted, predicted)


def test_the_chosen_k_is_near_the_floor_of_a_u(data_dir):
    train, test = (
        np.loadtxt(data_dir / f"textbook/knn_classify_3c_{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    )

    def error(model):
        return 1 - model.fit(train[:, :2], train[:, 2]).score(test[:, :2], test[:, 2])

    errors = [error(KNNClassifier(k, weights="uniform")) for k in (1, 5, 10, 20, 50, 100, 150)]
    model = KNNClassifier()
    assert min(errors[0], errors[-1]) > min(errors) + 0.03
    assert error(model) < min(errors) + 0.02  # one standard error on 500 rows
    scores = model.selection_.scores
    assert min(scores[0], scores[-1]) > 1.1 * scores[model.n_neighbors_ - 1]


def test_ten_labels_a_class_on_usps(data_dir):
    draws, X_test, y_test = few_labels()
    errors = [1 - LabelSpreading().fit(X, y, unlabelled=more).score(X_test, y_test) for X, y, more in draws]
    assert np.mean(errors) <= 0.10
