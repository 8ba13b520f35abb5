"""The families that the main job can stack. A family joins by one entry in `FAMILIES`."""

from functools import partial
from typing import Any

import likely
from likely.auto._job import Family, Job
from likely.tables import DenseEncoder, TextEncoder, TreeEncoder
from likely.trees import boosting_recipe, forest_cost

_MOST_CURVES = 1000  # one for each column and class; more converge slowly

_for_trees = partial(TreeEncoder, code_blanks=True)
_plain = partial(DenseEncoder, normalise_skew=True)
_bounded = partial(DenseEncoder, squash=True, normalise_skew=True)


def _linear(job: Job, **settings: Any) -> Any:
    if job.has_classes:
        return likely.LogisticClassifier(standardize=False, **settings)
    if job.task == "count":
        return likely.CountRegressor(standardize=False, family="poisson", **settings)
    return likely.LinearRegressor(standardize=False, noise="constant", **settings)


def _linear_cost(job: Job, n_columns: int, n_stored: int | None = None) -> float:
    n_outputs = 2 if job.task == "count" else job.n_outputs
    return likely.linear.linear_cost(job.n_rows, n_columns, n_outputs, n_stored)


def _words_cost(job: Job) -> float:
    n_stored = min(4 * job.n_characters, 400 * job.n_rows) + job.n_rows * job.n_columns
    return _linear_cost(job, min(n_stored // 10, 100_000), n_stored) + 1e-7 * n_stored


def _boosting(job: Job, share: float, shallow: bool = False) -> Any:
    return boosting_recipe(job.n_rows, job.n_columns, job.n_outputs, share * job.seconds, shallow=shallow)


def _gp_sizes(job: Job) -> dict[str, int]:
    return (
        {"n_inducing": 300, "search_rows": 300}
        if job.has_classes
        else {"n_inducing": 600, "search_rows": 400}
    )


def _neural_sizes(job: Job) -> dict[str, Any]:
    """A small table gains more from further networks, and a large one from longer training."""
    affordable = job.seconds / likely.neural.neural_cost(job.n_rows, job.n_columns, job.n_outputs)
    if job.n_rows < 8000 and affordable > 1:
        return {"n_networks": min(int(affordable), 4)}
    return {"n_networks": 1, "effort": min(max(affordable, 0.3), 3.0)}


def _has_unlabelled(job: Job) -> bool:
    return job.has_classes and job.n_unlabelled > 0


def _is_mostly_unlabelled(job: Job) -> bool:
    return job.n_unlabelled >= job.n_rows / 2


def _sizes(job: Job) -> tuple[int, int, int]:
    return job.n_rows, job.n_encoded, job.n_outputs


# In the order that they are fitted: under a budget, the later ones give way.
FAMILIES = [
    Family(
        "linear",
        "a weighted sum of the columns",
        build=_linear,
        encoder=DenseEncoder,
        cost=lambda job: _linear_cost(job, job.n_encoded),
        essential=True,
        streams=True,
        steady=True,
    ),
    Family(
        "words",
        "a weighted sum of the words",
        build=_linear,
        encoder=TextEncoder,
        level_means=False,
        cost=_words_cost,
        applies=lambda job: job.n_characters > 0,
        essential=True,
        streams=True,
        steady=True,
    ),
    Family(
        "boosted",
        "many small trees, each correcting the last",
        build=lambda job: _boosting(job, share=1.0),
        encoder=_for_trees,
        cost=lambda job: job.seconds,
        streams=True,
    ),
    Family(
        "splines",
        "a smooth curve for each column",
        build=lambda job: _linear(job, basis=likely.Splines(8)),
        encoder=_plain,
        cost=lambda job: _linear_cost(job, job.n_encoded + 8 * job.n_numeric),
        applies=lambda job: job.n_numeric > 0,
        promising=lambda job: job.n_numeric < min(job.n_rows, _MOST_CURVES / job.n_outputs),
        streams=True,
        steady=True,
    ),
    Family(
        "boosted_splines",
        "smooth curves, corrected by trees",
        build=lambda job: _boosting(job, share=0.5, shallow=True),
        encoder=_for_trees,
        cost=lambda job: 0.5 * job.seconds,
        applies=lambda job: job.n_numeric > 0,
        builds_on="splines",
    ),
    Family(
        "ordinal",
        "one scale, cut into the levels",
        build=lambda job: likely.OrdinalRegressor(standardize=False, basis=likely.Splines(8)),
        encoder=_plain,
        cost=lambda job: 2 * likely.linear.linear_cost(job.n_rows, job.n_encoded + 8 * job.n_numeric, 2),
        applies=lambda job: job.task == "ordinal",
        streams=True,
        steady=True,
    ),
    Family(
        "neural",
        "neural networks",
        build=lambda job: (likely.NeuralClassifier if job.has_classes else likely.NeuralRegressor)(
            **_neural_sizes(job), categorical_features=list(job.categorical), random_state=job.seed
        ),
        encoder=TreeEncoder,
        cost=lambda job: likely.neural.neural_cost(
            job.n_rows, job.n_columns, job.n_outputs, **_neural_sizes(job)
        ),
        promising=lambda job: job.n_rows > max(200, 2 * job.n_columns),
        on_trial=True,
    ),
    Family(
        "gp",
        "a Gaussian process",
        build=lambda job: (likely.GPClassifier if job.has_classes else likely.GPRegressor)(**_gp_sizes(job)),
        encoder=_bounded,
        cost=lambda job: likely.kernels.gp_cost(*_sizes(job), **_gp_sizes(job)),
        on_trial=True,
        steady=True,
    ),
    Family(
        "svm",
        "a support vector machine",
        build=lambda job: (likely.SVMClassifier if job.has_classes else likely.SVMRegressor)(
            search_rows=1000
        ),
        encoder=_bounded,
        cost=lambda job: likely.kernels.svm_cost(*_sizes(job), search_rows=1000),
        # Small tables should not wait for Numba, and one machine's kernel takes 100 MB at 5,000 rows.
        promising=lambda job: 500 < job.n_rows < 5000 * max(job.n_outputs / 2, 1),
        on_trial=True,
        steady=True,
    ),
    Family(
        "neighbors",
        "the most similar rows",
        build=lambda job: likely.KNNClassifier() if job.has_classes else likely.KNNRegressor(),
        encoder=_bounded,
        cost=lambda job: likely.neighbors.neighbors_cost(*_sizes(job)),
        on_trial=True,
        steady=True,
    ),
    Family(
        "spreading",
        "labels spread through similar rows, those with a blank target too",
        build=lambda job: likely.LabelSpreading(),
        encoder=_bounded,
        cost=lambda job: likely.neighbors.neighbors_cost(job.n_rows + job.n_unlabelled, *_sizes(job)[1:]),
        applies=_has_unlabelled,
        promising=_is_mostly_unlabelled,
        essential=True,
        level_means=False,
        uses_unlabelled=True,
        steady=True,
    ),
    Family(
        "naive_bayes",
        "each class's typical values, also learned from rows with a blank target",
        build=lambda job: likely.NaiveBayesClassifier(),
        encoder=TreeEncoder,
        cost=lambda job: 2e-7 * (job.n_rows + job.n_unlabelled) * job.n_columns * job.n_outputs,
        applies=_has_unlabelled,
        promising=_is_mostly_unlabelled,
        essential=True,
        level_means=False,
        uses_unlabelled=True,
        steady=True,
    ),
    Family(
        "forest",
        "an average of many deep trees",
        build=lambda job: (likely.ForestClassifier if job.has_classes else likely.ForestRegressor)(
            60, random_state=job.seed
        ),
        encoder=DenseEncoder,
        cost=lambda job: forest_cost(*_sizes(job), n_trees=60),
        promising=lambda job: False,
    ),
]
