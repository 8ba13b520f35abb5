"""Planning the work from cost estimates, so that the same seed gives the same model on any machine."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from likely.auto._dataset import Dataset
from likely.auto._families import FAMILIES
from likely.auto._job import Family, Job
from likely.auto._targets import Target
from likely.compute import n_threads
from likely.errors import InputError
from likely.tables import DenseEncoder
from likely.trees import usual_seconds

# A family is tried unasked if it costs at most this many times what boosting is given.
_AFFORDABLE = 1.5
_FEWEST_ROWS = 500  # that a budget cuts a table down to
_MOST_LEVELS = DenseEncoder().max_levels


def fold_count(n_rows: int) -> int:
    """Fewer where rows abound. Even numbers keep two cores busy."""
    return 6 if n_rows < 100_000 else 4


def affordable_rows(data: Dataset, seconds: float) -> int:
    """All rows, or as many as leave time within a budget of `seconds` for a linear model and short boosting."""
    n_rows = len(data.features)
    job = make_job(data, data.targets[0], n_rows, 0)
    work = 6 / min(n_threads(), 6) * (2.5e-6 + 2e-7 * job.n_columns) * max(job.n_outputs / 2, 1)
    seconds_a_row = len(data.targets) * (
        work + (1e-5 if job.has_classes else 8e-5) + 2e-6 * job.n_characters / job.n_rows
    )
    return int(min(n_rows, max(seconds / seconds_a_row, _FEWEST_ROWS)))


def make_job(data: Dataset, target: Target, n_rows: int, seed: int) -> Job:
    """For folds that train on `n_rows` of the rows."""
    features, share = data.features, n_rows / len(data.features)
    n_summaries = 5 * len(features.texts)
    n_columns = len(features.n_levels) + n_summaries
    n_outputs = 1 if target.classes is None else len(target.classes)
    return Job(
        task=target.task,
        n_rows=n_rows,
        n_columns=n_columns,
        n_numeric=int(np.sum(features.n_levels == 0)) + n_summaries,
        categorical=tuple(np.flatnonzero(features.n_levels).tolist()),
        n_encoded=int(np.sum(np.where(features.n_levels > 2, np.minimum(features.n_levels, _MOST_LEVELS), 1)))
        + n_summaries,
        n_characters=round(share * sum(len(text) for texts in features.texts.values() for text in texts)),
        n_unlabelled=0 if data.unlabelled is None else len(data.unlabelled),
        n_outputs=n_outputs,
        seconds=usual_seconds(n_rows, n_columns, n_outputs) / len(data.targets) ** 0.5,
        seed=seed,
    )


def choose_families(job: Job, wanted: Any) -> list[Family]:
    """The families to fit, in order. `wanted` is None, or names and estimators, which are fitted at any cost."""
    if job.n_columns == 0:
        return []
    if wanted is None:
        chosen: dict[str, Family] = {}
        for family in FAMILIES:
            has_base = family.builds_on is None or family.builds_on in chosen
            if not (has_base and family.applies(job) and family.promising(job)):
                continue
            if family.essential or family.cost(job) <= _AFFORDABLE * job.seconds:
                # The others gain too little from rows beyond the sample to pay for their passes.
                chosen[family.name] = replace(family, streams=family.name in ("linear", "boosted"))
        return list(chosen.values())
    wanted = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
    if not wanted:
        raise InputError("families is empty. Name at least one, or leave it out to have them chosen.")
    named = [_named(name, job) for name in wanted if isinstance(name, str)]
    needed = {family.name for family in named} | {family.builds_on for family in named}
    own = _own_families([estimator for estimator in wanted if not isinstance(estimator, str)], job)
    return [replace(family, on_trial=False) for family in FAMILIES if family.name in needed] + own


def _named(name: str, job: Job) -> Family:
    known = {family.name: family for family in FAMILIES}
    if (family := known.get(name.strip().lower())) is None:
        near = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"Did you mean {near[0]!r}? " if near else ""
        raise InputError(f"There is no family {name!r}. {hint}The families are: {', '.join(known)}.")
    if not family.applies(job):
        usable = ", ".join(family.name for family in FAMILIES if family.applies(job))
        raise InputError(f"The family {name!r} does not suit this table and task. Use some of: {usable}.")
    return family


def _own_families(estimators: Sequence[Any], job: Job) -> list[Family]:
    families: list[Family] = []
    for estimator in estimators:
        name, kind = type(estimator).__name__, "classifier" if job.has_classes else "regressor"
        if not (
            hasattr(estimator, "__sklearn_tags__")
            and (is_classifier if job.has_classes else is_regressor)(estimator)
        ):
            raise InputError(f"A family must be a name or a scikit-learn {kind}, but {name} is neither.")
        family = Family(
            name, "your own estimator", partial(_always, estimator), DenseEncoder, partial(_always, 0.0)
        )
        n_alike = sum(type(other.build(job)) is type(estimator) for other in families)
        families.append(replace(family, name=f"{name} {n_alike + 1}") if n_alike else family)
    return families


def _always(value: Any, job: Job) -> Any:
    return value
