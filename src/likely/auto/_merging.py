"""The evaluation of a whole table from those of its chunks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment, Examples, is_convincing
from likely.auto._evaluation import Evaluation
from likely.distributions import Reliability

_BINS = 10


def merge_evaluations(parts: Sequence[Evaluation]) -> Evaluation:
    """Scores, costs and confusions are exact. Standard errors take the chunks as independent, calibration pools
    their bins, and the trade averages their curves.
    """
    weights = [part.assessment.weight for part in parts]
    costs, trade = parts[0].costs, parts[0].trade
    if trade is not None:
        trade = trade._replace(loss=np.average([part.trade.loss for part in parts if part.trade], 0, weights))
    return Evaluation(
        _merged([part.assessment for part in parts]),
        _merged_by_name([part.by_target for part in parts]),
        _merged_by_name([part.by_group for part in parts]),
        costs and _means([part.costs for part in parts], weights),
        trade,
        sum(part.n_abstained for part in parts),
    )


def _merged_by_name(parts: Sequence[dict[str, Assessment]]) -> dict[str, Assessment]:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: _merged([part[name] for part in parts if name in part]) for name in names}


def _means(tables: Sequence[Any], weights: Any) -> dict[str, float]:
    means = {}
    for name in tables[0]:
        power = 2 if name == "rmse" else 1
        mean = np.average([table[name] ** power for table in tables], weights=weights)
        means[name] = float(mean) ** (1 / power)
    return means


def _merged(parts: Sequence[Assessment]) -> Assessment:
    if len(parts) == 1:
        return parts[0]
    first, weights = parts[0], np.array([part.weight for part in parts])
    shares, sizes = weights / weights.sum(), np.array([part.n_rows for part in parts])
    merged = replace(
        first,
        n_rows=int(sizes.sum()),
        weight=float(weights.sum()),
        scores=_means([part.scores for part in parts], shares),
        base_scores=_means([part.base_scores for part in parts], shares),
        errors={
            name: _pooled_error(
                [p.scores[name] for p in parts], [p.errors[name] for p in parts], sizes, shares
            )
            for name in first.errors
        },
    )
    name = first.headline
    gains = [part.base_scores[name] - part.scores[name] for part in parts]
    merged.gain_error = _pooled_error(gains, [part.gain_error for part in parts], sizes, shares)
    merged.beats_base_rate = is_convincing(
        shares @ gains, merged.gain_error, merged.base_scores[name], merged.n_rows
    )
    if curves := [part.reliability for part in parts if part.reliability is not None]:
        merged.reliability = _pooled(curves, shares, first.classes is not None)
        merged.scores["calibration_error"] = merged.reliability.error
    if first.confusion is not None:
        merged.confusion = np.sum([part.confusion for part in parts if part.confusion is not None], axis=0)
    if examples := [np.array(part.examples) for part in parts if part.examples is not None]:
        merged.examples = Examples(*np.hstack(examples)[:, :: len(parts)])
    return merged


def _pooled_error(means: Any, errors: Any, sizes: np.ndarray, shares: np.ndarray) -> float:
    """The standard error of the mean of all rows, from the spread within the chunks and that between them."""
    variances = np.square(errors) * (sizes - 1) + (means - shares @ means) ** 2
    return float(np.sqrt(shares**2 @ (variances / sizes) * sizes.sum() / (sizes.sum() - 1)))


def _pooled(curves: Sequence[Reliability], shares: np.ndarray, has_classes: bool) -> Reliability:
    claimed, observed, _ = np.hstack(curves)
    mass = np.concatenate([curve.share * share for curve, share in zip(curves, shares, strict=True)])
    if has_classes:
        order = np.argsort(claimed, kind="stable")
        bins = np.empty(len(mass), int)
        bins[order] = (np.cumsum(mass[order]) - mass[order] / 2) * _BINS
    else:
        bins = np.unique(claimed, return_inverse=True)[1]
    total, claims, hits = (np.bincount(bins, mass * each) for each in (1, claimed, observed))
    used = total > 0
    return Reliability(claims[used] / total[used], hits[used] / total[used], total[used])
