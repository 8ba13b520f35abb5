"""Coefficients as a table."""

from typing import Any

import numpy as np
from scipy import special

from likely.linear._average import Average
from likely.linear._noise import Noise
from likely.linear._results import Errors


def coefficient_table(
    model: Average, names: list[str], intercept_names: list[str], level: float, only_used: bool
) -> list[dict[str, np.ndarray]]:
    """The columns of a table for each output of the most probable fit."""
    basis, fit = model.bases[0], model.fits[0]
    terms = np.array(
        [*intercept_names, *(names if basis is None else basis.get_feature_names_out(names))], object
    )
    coef, intercept = model.coefficients()
    values = np.hstack([intercept.reshape(len(coef), -1), coef])
    errors = _beside(fit.errors, values)
    columns = {"coef": values, "std_error": errors}
    if fit.robust_errors is not None:
        columns["robust_error"] = errors = _beside(fit.robust_errors, values)
    # With noise of unknown size, estimates are Student-t; other likelihoods have Wald's normal limit.
    df = fit.noise.df if isinstance(fit.noise, Noise) else np.inf
    reach = special.stdtrit(df, (1 + level) / 2) * errors
    columns |= {"lower": values - reach, "upper": values + reach}
    if fit.alpha == 0:
        columns["p_value"] = 2 * special.stdtr(df, -np.abs(values / errors))
    shown = (values != 0) | (np.arange(len(terms)) < len(intercept_names)) | (not only_used)
    if fit.alpha == 0 and len(coef) > 1:  # the first class is the baseline
        shown[0] = False
    return [
        {"term": terms[rows]} | {name: column[k, rows] for name, column in columns.items()}
        for k, rows in enumerate(shown)
    ]


def _beside(errors: Errors | None, values: np.ndarray) -> np.ndarray:
    if errors is None:
        return np.full(values.shape, np.nan)
    sizes = np.hstack([errors.intercept.reshape(len(values), -1), errors.coef])
    return np.where(sizes == 0, np.nan, sizes)  # a constant column has none


def stacked(tables: list[dict[str, np.ndarray]], by: str, labels: Any) -> dict[str, np.ndarray]:
    """One table; if there are several, a first column named `by` holds each one's label."""
    if len(tables) == 1:
        return tables[0]
    label = np.repeat(np.asarray(labels), [len(table["term"]) for table in tables])
    return {by: label} | {
        name: np.concatenate([table.get(name, np.full(len(table["term"]), np.nan)) for table in tables])
        for name in max(tables, key=len)
    }
