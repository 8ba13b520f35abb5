from sklearn.utils.estimator_checks import parametrize_with_checks

from likely.kernels import GPClassifier, GPRegressor, SVMClassifier, SVMRegressor


# The checks fit some hundred models each, so the searches are cut short; test_faults.py runs them in full.
@parametrize_with_checks(
    [
        GPRegressor(),
        GPClassifier(search_rows=40),
        SVMClassifier(1.0),
        SVMRegressor(search_rows=40),
        SVMClassifier(1.0, kernel="linear"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
