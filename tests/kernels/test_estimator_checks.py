from sklearn.utils.estimator_checks import parametrize_with_checks

from likely.kernels import GPClassifier, GPRegressor, SVMClassifier, SVMRegressor


@parametrize_with_checks(
    [GPRegressor(), GPClassifier(), SVMClassifier(), SVMRegressor(), SVMClassifier(kernel="linear")]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
