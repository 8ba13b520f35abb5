"""The model of a group of columns: mixtures for each fold of the rows, and a calibrated head for each column.

A table is one group unless it is wide. `values` is always (n, columns of the table), with NaN for blanks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.completion.imputer._coding import Coding, NumberCoding, fit_coding
from likely.completion.imputer._gaussians import Mixtures
from likely.completion.imputer._heads import Head, LevelHead, NumberHead
from likely.completion.imputer._training import MOST_ROWS, fit_mixtures, mixture_sizes, perturbed
from likely.compute import parallel_map, progress, row_blocks
from likely.distributions import Distribution
from likely.selection import copy_groups

_MOST_VARIABLES = 256  # in a group; a row costs the cube of its number of blanks
_MOST_FOLDS, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 5, 800, 10_000
_PROBES = 8  # copies of a held-out row, each hiding another share of its cells
_SINGLE_DRAWS = 8  # cells of a row that are drawn one by one; later rounds double in size
_MOST_CELLS = 20_000_000  # of the rows that are learned from


class Group(NamedTuple):
    columns: list[int]
    heads: list[Head]
    folds: list[Mixtures]
    known_share: np.ndarray  # of each variable

    def distributions(self, values: np.ndarray, wanted: np.ndarray) -> dict[int, Distribution]:
        """For each column in which `wanted` marks some blanks, their distributions."""
        wanted = wanted[:, self.columns]
        rows = np.flatnonzero(wanted.any(axis=1))
        if not len(rows):
            return {}
        codings, wanted = [head.coding for head in self.heads], wanted[rows]
        moments = _column_moments(
            self.folds, _encoded(codings, values[rows][:, self.columns]), codings, wanted
        )
        asked = np.flatnonzero(wanted.any(axis=0)).tolist()
        dists = parallel_map(lambda j: self.heads[j](moments[j]), asked)
        return {self.columns[j]: dist for j, dist in zip(asked, dists, strict=True)}

    def redrawn(self, rng: np.random.Generator) -> "Group":
        """With one fold's parameters, moved at random by as much as they are uncertain."""
        mixtures = perturbed(self.folds[rng.integers(len(self.folds))], self.known_share, rng)
        heads = [head.for_draws() if isinstance(head, NumberHead) else head for head in self.heads]
        return self._replace(folds=[mixtures], heads=heads)

    def draw(self, values: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> None:
        """Fill in `values`, each cell given those drawn before it, so that a row's draws fit together."""
        turn = np.full(values.shape, -1)
        keys = np.where(wanted[:, self.columns], rng.random((len(values), len(self.columns))), np.inf)
        place = keys.argsort(axis=1).argsort(axis=1)
        later = _SINGLE_DRAWS + np.log2(np.maximum(place - _SINGLE_DRAWS + 1, 1)).astype(int)
        turn[:, self.columns] = np.where(wanted[:, self.columns], np.minimum(place, later), -1)
        for now in range(turn.max(initial=-1) + 1):
            for j, dist in self.distributions(values, turn == now).items():
                values[turn[:, j] == now, j] = dist.sample(1, rng)[0]


def _encoded(codings: Sequence[Coding], values: np.ndarray) -> np.ndarray:
    return np.hstack([coding(column) for coding, column in zip(codings, values.T, strict=True)])


def _widths(codings: Sequence[Coding]) -> np.ndarray:
    return np.array([coding.width for coding in codings])


def _column_moments(
    folds: list[Mixtures], Z: np.ndarray, codings: Sequence[Coding], wanted: np.ndarray
) -> list[np.ndarray]:
    """For each column, the moments of its wanted cells as a head takes them, averaged over the folds."""
    found = np.mean([mixtures.moments(Z) for mixtures in folds], axis=0)
    places, widths = np.isnan(Z).cumsum().reshape(Z.shape) - 1, _widths(codings)
    return [
        found[:, places[rows, end - width : end]]
        for rows, width, end in zip(wanted.T, widths, widths.cumsum(), strict=True)
    ]


def fit_groups(
    values: np.ndarray, is_category: np.ndarray, finest: int | None, rng: np.random.Generator
) -> list[Group]:
    """Every column must have a known cell. `finest` fixes the most components of a mixture."""
    codings = [fit_coding(column, flag) for column, flag in zip(values.T, is_category, strict=True)]
    order = rng.permutation(len(values))[: min(MOST_ROWS, _MOST_CELLS // _widths(codings).sum())]
    # Copies of a row stay together, or held-out cells would seem easier than they are.
    if len(values) <= _MOST_FOLDS * _FEWEST_HELD_OUT and (copies := copy_groups(values)) is not None:
        order = order[np.argsort(rng.random(len(values))[copies[order]], kind="stable")]
    values = values[order]
    groups: list[Group] = []
    for columns in (runs := _related_columns(codings, values)):
        progress("Learning how the columns go together", len(groups) / len(runs))
        groups.append(_fit_group(columns, [codings[j] for j in columns], values[:, columns], finest, rng))
    return groups


def _related_columns(codings: list[Coding], values: np.ndarray) -> list[list[int]]:
    """All columns together, or else runs of them in an order that keeps correlated ones close."""
    widths = _widths(codings)
    if widths.sum() <= _MOST_VARIABLES:
        return [list(range(len(codings)))]
    from scipy.cluster import hierarchy

    firsts = np.nan_to_num(
        [coding(column[:500]).sum(axis=1) for coding, column in zip(codings, values.T, strict=True)]
    )
    firsts /= np.linalg.norm(firsts, axis=1, keepdims=True) + 1e-100
    distances = 1 - np.abs(firsts @ firsts.T)[np.triu_indices(len(firsts), 1)]
    order = hierarchy.leaves_list(hierarchy.linkage(distances.clip(0), "average"))
    n_runs = -(-widths.sum() // _MOST_VARIABLES)
    run = (widths[order].cumsum() - 1) * n_runs // widths.sum()
    return [np.sort(order[run == number]).tolist() for number in range(n_runs)]


def _held_out_blocks(n_rows: int) -> list[slice]:
    """Enough fifths of a small table to calibrate on, or one share of a large one."""
    enough = int(np.clip(n_rows // 20, _FEWEST_HELD_OUT, _MOST_HELD_OUT))
    if n_rows >= _MOST_FOLDS * enough:
        return [slice(0, enough)]
    if n_rows < _MOST_FOLDS:
        return [slice(0, 0)]
    return row_blocks(n_rows, -(-n_rows // _MOST_FOLDS))[: round(enough * _MOST_FOLDS / n_rows)]


def _fit_group(
    columns: list[int],
    codings: list[Coding],
    values: np.ndarray,
    finest: int | None,
    rng: np.random.Generator,
) -> Group:
    Z, floor = _encoded(codings, values), np.concatenate([coding.floor for coding in codings])
    blocks = _held_out_blocks(len(Z))
    sizes = mixture_sizes(len(Z) - blocks[0].stop - 1, len(floor), finest)

    def fit_fold(
        job: tuple[slice, np.random.Generator],
    ) -> tuple[Mixtures, list[np.ndarray], list[np.ndarray]]:
        held, own_rng = job
        mixtures = fit_mixtures(np.delete(Z, held, axis=0), floor, sizes, own_rng)
        rows, hidden = _probes(~np.isnan(values[held]), own_rng)
        masked = np.where(hidden.repeat(_widths(codings), axis=1), np.nan, Z[held][rows])
        truths = [column[rows[cells]] for column, cells in zip(values[held].T, hidden.T, strict=True)]
        return mixtures, truths, _column_moments([mixtures], masked, codings, hidden)

    folds, truths, moments = zip(
        *parallel_map(fit_fold, zip(blocks, rng.spawn(len(blocks)), strict=True)), strict=True
    )

    def fit_head(j: int) -> Head:
        coding, truth = codings[j], np.concatenate([fold[j] for fold in truths])
        found = np.concatenate([fold[j] for fold in moments], axis=1)
        if isinstance(coding, NumberCoding):
            return NumberHead.fit(coding, truth, found)
        return LevelHead.fit(coding, truth, found)

    heads = parallel_map(fit_head, range(len(columns)))
    return Group(columns, heads, list(folds), 1 - np.isnan(Z).mean(axis=0))


def _probes(known: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the rows, and the cells to hide in each: every known cell is hidden in exactly one."""
    n_rows, n_columns = known.shape
    turn = rng.random(known.shape).argsort(axis=1) % _PROBES
    hidden = (known & (turn == np.arange(_PROBES)[:, None, None])).reshape(-1, n_columns)
    used = np.flatnonzero(hidden.any(axis=1))
    return used % max(n_rows, 1), hidden[used]
