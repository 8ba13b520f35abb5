"""No public estimator escapes the property suite or scikit-learn's checks."""

import runpy
from pathlib import Path

from sklearn.base import BaseEstimator

import likely
from tests.properties.registry import CASES

PUBLIC = {
    value
    for value in (getattr(likely, name) for name in likely.__all__)
    if isinstance(value, type) and issubclass(value, BaseEstimator)
}


def test_every_public_estimator_has_a_case():
    assert {type(case.estimator) for case in CASES} == PUBLIC


def test_every_public_estimator_goes_through_scikit_learns_checks(monkeypatch):
    """The checks live beside each package's tests, with the reasons for those that cannot apply."""
    checked = set()

    def record(estimators, **_):
        checked.update(base for estimator in estimators for base in type(estimator).__mro__)
        return lambda test: test

    monkeypatch.setattr("sklearn.utils.estimator_checks.parametrize_with_checks", record)
    for path in Path(__file__).parents[1].glob("*/test_*.py"):
        if path != Path(__file__) and "parametrize_with_checks" in path.read_text(encoding="utf-8"):
            runpy.run_path(str(path))
    assert checked >= PUBLIC
