"""One fit to all rows in place of the folds' models, for the families that gain nothing from being averaged."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from likely.auto._job import Family
from likely.auto._members import cross_fit, quiet_solvers
from likely.auto._stacking import Stacked
from likely.compute import OutOfTime, parallel_map, time_left
from likely.selection import Fold


def refit_steady(stacked: Stacked, families: Sequence[Family]) -> None:
    """Put the refits into every fold of the model, if time allows. That makes it smaller, and quicker to predict."""
    model, n_rows = stacked.model, len(stacked.training.y)
    job = replace(stacked.job, n_rows=n_rows)
    places = {member.name: place for place, member in enumerate(stacked.kept)}
    kept = [family for family in families if family.name in places]
    steady = [
        family for family in kept if family.steady and all(other.builds_on != family.name for other in kept)
    ]
    # Which rows are worth labelling is told, for numbers, by how the folds differ.
    if len(model.folds) == 1 or (not job.has_classes and len(steady) == len(kept)):
        return
    if 2 * sum(family.cost(job) for family in steady) > time_left():
        return
    training = stacked.training._replace(folds=[Fold(np.arange(n_rows), np.arange(0))])
    with suppress(OutOfTime), quiet_solvers():
        for refit in parallel_map(lambda family: cross_fit(family, job, training), steady):
            for models in model.folds:
                models[places[refit.name]] = refit.models[0]
