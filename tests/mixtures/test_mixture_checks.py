import doctest
from importlib import import_module

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import KernelDensity, Mixture, MixtureClassifier


def cannot_apply(estimator):
    if not isinstance(estimator, MixtureClassifier):
        return {}
    reason = (
        "Held-out folds are dealt by row, so reordering or copying rows changes the calibration a little."
    )
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [Mixture(max_components=3), MixtureClassifier(max_components=2), KernelDensity()],
    expected_failed_checks=cannot_apply,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "module", ["_mixture", "_classifier", "_kernel_density", "_clustering", "_exploration"]
)
def test_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(import_module(f"likely.mixtures.{module}"))
    assert (failed, attempted > 0) == (0, True)
