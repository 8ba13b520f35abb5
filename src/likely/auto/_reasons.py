"""Each row's main reasons: Shapley values of the whole stack, by the user's columns."""

import numpy as np

from likely.auto._marginals import N_TYPICAL, Marginals
from likely.auto._target_model import TargetModel
from likely.auto._territory import Territory
from likely.compute import map_rows, row_blocks
from likely.distributions import Categorical, Distribution
from likely.tables import Features, Table

_MOST_COLUMNS, _N_REASONS = 12, 3
# No text is kept as typical, so an empty one stands in. Being empty would itself outweigh a text that matters less.
_LEAST_FOR_TEXT = 0.02
_BLOCK_CELLS = 1 << 19


def contributions(
    target: TargetModel, marginals: Marginals, territory: Territory, features: Features, dist: Distribution
) -> dict[str, np.ndarray]:
    """What each of the columns that matter most adds to the predicted number, or to the predicted class's chance.

    A path replaces a row's values by typical ones, a column at a time, and credits each column with the change. Paths
    take the columns in opposite orders in pairs, and the folds' stacks in turn, so their mean is for the whole model.
    """
    names = [
        name
        for name, rise in target.importance.items()
        if rise > (_LEAST_FOR_TEXT if name in features.texts else 0)
    ][:_MOST_COLUMNS]
    if not names or not len(features):
        return {name: np.empty(0) for name in names}
    features, doubt = target.tamed(features, territory)
    rng, sources = np.random.default_rng(0), np.array(features.sources, object)
    orders = [rng.permutation(len(names)) for _ in range(N_TYPICAL // 2)]
    orders = [each for order in orders for each in (order, order[::-1])]
    typical = rng.permuted(marginals.typical, axis=0)
    output = dist.proba.argmax(axis=1) if isinstance(dist, Categorical) else np.zeros(len(features), int)

    def explain(block: slice) -> np.ndarray:
        rows = np.arange(block.start, block.stop)
        total = np.zeros((len(rows), len(names)))
        for path, order in enumerate(orders):
            steps = features.take(np.tile(rows, len(names) + 1))
            values, texts = steps.values, {name: strings.copy() for name, strings in steps.texts.items()}
            for step, name in enumerate(names[k] for k in order):
                later = slice((step + 1) * len(rows), None)
                if name in texts:
                    texts[name][later] = ""
                else:
                    values[later, sources == name] = typical[path, sources == name]
            response = target.respond(steps.with_values(values, texts), path // 2 % len(target.folds))
            chosen = response.reshape(len(names) + 1, len(rows), -1)[:, np.arange(len(rows)), output[rows]]
            total[:, order] -= np.diff(chosen, axis=0).T
        return total / len(orders)

    size = max(1, _BLOCK_CELLS // ((len(names) + 1) * (len(sources) + 100 * len(features.texts))))
    effects = map_rows(explain, row_blocks(len(features), size)).T
    if isinstance(dist, Categorical):  # doubt gives this much of the say to the base rate
        effects /= 1 + doubt**2
    return dict(zip(names, effects, strict=True))


def unexplained_notices(target: TargetModel) -> list[str]:
    if any(target.importance.values()):
        return []
    return [f"No reasons can be given for {target.name!r}, since the fit found no column to matter."]


def reason_columns(effects: dict[str, np.ndarray], table: Table, dist: Distribution) -> dict[str, np.ndarray]:
    """`reason_1` and so on, the strongest first, such as "sex = female (+31%)". Negligible ones are blank."""
    reasons, is_chance = np.full((_N_REASONS, len(table)), "", object), isinstance(dist, Categorical)
    if effects:
        names, sizes = list(effects), np.array(list(effects.values()))
        cells = [table.cells(name).tolist() for name in names]
        least = 0.005 if is_chance else 0.02 * np.abs(sizes).max(axis=0)
        is_shown = np.abs(sizes) > least
        for rank, columns in enumerate(np.argsort(-np.abs(sizes), axis=0, kind="stable")[:_N_REASONS]):
            for row, j in enumerate(columns.tolist()):
                if is_shown[j, row]:
                    size = f"{sizes[j, row]:+.0%}" if is_chance else f"{float(f'{sizes[j, row]:.3g}'):+.12g}"
                    reasons[rank, row] = f"{_stated(names[j], cells[j][row])} ({size})"
    return {f"reason_{rank + 1}": column for rank, column in enumerate(reasons)}


def _stated(name: str, value: object) -> str:
    if value is None or value == "" or value != value:
        return f"{name} is blank"
    text = f"{value:.10g}" if isinstance(value, float) else " ".join(str(value).split())
    return f"{name} = {text if len(text) <= 30 else text[:29] + '…'}"
