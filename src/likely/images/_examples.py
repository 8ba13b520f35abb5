"""From the user's patches and labels to windows of one size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likely.compute import parallel_map, progress, row_blocks
from likely.errors import InputError
from likely.images._convnet import window_side
from likely.images._pixels import as_grey, resized
from likely.images._training import Examples

_FEWEST = 10
_LARGEST_WINDOW = 23  # the geometric mean of its sides
_MOST_BACKGROUND_PIXELS, _CROPS = 100_000_000, 1000
_HELD_OUT_RUNS, _RUNS = 5, 50


def as_patches(X: Any) -> Sequence[Any]:
    """Something with an image, or the path of one, at each position."""
    patches: Any = X if isinstance(X, list | tuple) else np.asarray(X)
    is_flat = isinstance(patches, np.ndarray) and (
        patches.ndim == 0 or (patches.ndim < 3 and patches.dtype.kind not in "OU")
    )
    if is_flat or not len(patches):
        raise InputError(
            "X must be a list of images or of their paths, or an array of shape (n, height, width) "
            "or (n, height, width, channels), with n at least 1."
        )
    return patches


def windows_of(patches: Sequence[Any], window: tuple[int, int]) -> np.ndarray:
    def read(block: slice) -> list[np.ndarray]:
        return [resized(_grey(patches, i), window) for i in range(len(patches))[block]]

    return np.concatenate(parallel_map(read, row_blocks(len(patches), 256)))


def read_examples(
    patches: Sequence[Any], is_positive: np.ndarray, rng: np.random.Generator
) -> tuple[Examples, tuple[int, int], tuple[float, float]]:
    """The examples, the cells of the network's window, and the positives' usual height and width."""
    progress("Reading patches", 0)
    numbers = np.flatnonzero(is_positive)
    if len(numbers) < _FEWEST:
        raise InputError(f"Training needs at least {_FEWEST} positive patches, not {len(numbers)}. Add more.")
    height, width = np.median([_grey(patches, i).shape for i in numbers[:: len(numbers) // 100 + 1]], axis=0)
    cells = _cells(height), _cells(width)
    if (excess := np.sqrt(height * width) / _LARGEST_WINDOW) > 1:
        cells = _cells(height / excess), _cells(width / excess)
    window = window_side(cells[0]), window_side(cells[1])
    least_background = 2 * np.maximum([height, width], window)
    most_pixels = np.clip(_MOST_BACKGROUND_PIXELS / max(1, len(patches) - len(numbers)), 400**2, 1000**2)

    def read(block: slice) -> list[tuple[np.ndarray, np.ndarray | None]]:
        return [window_and_background(i) for i in range(len(patches))[block]]

    def window_and_background(i: int) -> tuple[np.ndarray, np.ndarray | None]:
        grey = _grey(patches, i)
        if is_positive[i] or (grey.shape < least_background).any():
            return resized(grey, window), None
        size = np.maximum(
            np.array(grey.shape) * min(1, np.sqrt(most_pixels / grey.size)), 2 * np.array(window)
        )
        return resized(grey, window), resized(grey, (round(size[0]), round(size[1])))

    pairs = [pair for part in parallel_map(read, row_blocks(len(patches), 64)) for pair in part]
    windows = np.array([pair[0] for pair in pairs])
    backgrounds = [pair[1] for pair in pairs if pair[1] is not None]
    crops = [
        _crop(backgrounds[i % len(backgrounds)], window, rng) for i in range(_CROPS if backgrounds else 0)
    ]
    negatives = np.array([*windows[~is_positive], *crops])
    if len(negatives) < _FEWEST:
        raise InputError(
            f"Training needs at least {_FEWEST} negative patches, not {len(negatives)}. "
            "Add more, or a whole photo without the object."
        )
    return Examples(windows[is_positive], negatives, backgrounds), cells, (float(height), float(width))


def split(examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """For training, and a tenth held out. It is taken in runs, since neighbouring files are often near copies."""

    def held(n: int) -> np.ndarray:
        n_runs = min(n, _RUNS)
        chosen = rng.choice(n_runs, max(2, n_runs * _HELD_OUT_RUNS // _RUNS), replace=False)
        return np.isin(np.arange(n) * n_runs // n, chosen)

    positives, negatives, backgrounds = examples
    p, n = held(len(positives)), held(len(negatives))
    kept = len(backgrounds) - len(backgrounds) // 4
    return (
        Examples(positives[~p], negatives[~n], backgrounds[:kept]),
        Examples(positives[p], negatives[n], backgrounds[kept:]),
    )


def _grey(patches: Sequence[Any], i: int) -> np.ndarray:
    return as_grey(patches[i], f"Patch {i + 1}")


def _cells(side: float) -> int:
    return min(range(2, 16), key=lambda cells: abs(window_side(cells) - side))


def _crop(photo: np.ndarray, window: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    zoom = min(4, *np.divide(photo.shape, window)) ** rng.random()
    height, width = (int(zoom * side) for side in window)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    return resized(photo[top : top + height, left : left + width], window)
