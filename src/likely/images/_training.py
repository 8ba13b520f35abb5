"""Training a window network, with rounds of mining for the negatives that it still gets wrong."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from likely.compute import Rows, map_reduce, map_rows, parallel_map, progress, row_blocks
from likely.images._clutter import SIDE, clutter
from likely.images._convnet import STRIDE, ConvNet, Descent
from likely.images._pixels import resized
from likely.images._variations import misframed, scrambled, varied

_ROUNDS, _RATE = 8, 0.03
_SHARDS, _POSITIVE, _GIVEN, _HARD = 2, 24, 8, 32  # parts of a batch, and windows of each kind in one
_SCENES_PER_STEP, _MINED_PER_SCENE, _MINED_PER_STEP = 0.25, 60, 16
_FAINT = 0.3  # of the positives' contrast
_SYMMETRIC = 0.8  # the least correlation of the mean positive with its mirror image
_LOOKALIKE = 0.4
_DOUBT = 0.005  # in the positives' label, which keeps their scores from growing without end


class Examples(NamedTuple):
    """Grey float32 images from 0 to 1."""

    positives: np.ndarray  # (n, *window)
    negatives: np.ndarray  # (m, *window)
    backgrounds: list[np.ndarray]  # larger images without the object


def train(
    examples: Examples, cells: tuple[int, int], n_steps: int, mirror: bool, rng: np.random.Generator
) -> ConvNet:
    positives, negatives, _ = examples
    contrast = max(float(np.median(positives.std(axis=(1, 2)))), 1e-4)
    network = ConvNet.initial(cells, _FAINT * contrast, rng)
    descent, could_be_object = Descent(network.layers), _lookalike_test(positives, mirror, rng)
    target = np.repeat(np.array([1 - _DOUBT, 0], np.float32), [_POSITIVE, _GIVEN + _HARD])
    hard = negatives[:0]

    def gradients(stream: np.random.Generator) -> tuple[np.ndarray, ...]:
        pools = (positives, _POSITIVE), (negatives, _GIVEN), (hard if len(hard) else negatives, _HARD)
        windows = np.concatenate([some(*pool, stream) for pool in pools])
        return network.gradients(varied(windows, mirror, stream), target)

    for steps in row_blocks(n_steps, math.ceil(n_steps / _ROUNDS)):
        mined = _mine(network, examples, hard, steps.stop - steps.start, rng)
        hard = mined[~could_be_object(mined)]
        for step in range(n_steps)[steps]:
            progress("Training", step / n_steps)
            descent.step(
                map_reduce(gradients, rng.spawn(_SHARDS)), _RATE * min(1, 1.5 * (1 - step / n_steps))
            )
    return network


def scores_of(network: ConvNet, windows: np.ndarray) -> np.ndarray:
    return map_rows(lambda chunk: network.score_windows(*chunk), Rows(windows, size=128))


def empty_scene(examples: Examples, rng: np.random.Generator) -> np.ndarray:
    """Part of one of the user's backgrounds at some scale, or else made-up clutter."""
    pixels = np.array([background.size for background in examples.backgrounds])
    # A few backgrounds would soon be learnt by heart.
    if rng.random() >= 0.8 * pixels.sum() / (pixels.sum() + 10 * SIDE**2):
        return clutter(examples.negatives, rng)
    photo = examples.backgrounds[rng.choice(len(pixels), p=pixels / pixels.sum())]
    zoom = max(1, min(photo.shape) / SIDE) ** rng.random()
    height, width = (min(side, round(SIDE * zoom)) for side in photo.shape)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    return resized(
        photo[top : top + height, left : left + width], (round(height / zoom), round(width / zoom))
    )


def some(windows: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return windows[rng.integers(len(windows), size=n)]


def _mine(
    network: ConvNet, examples: Examples, earlier: np.ndarray, n_steps: int, rng: np.random.Generator
) -> np.ndarray:
    """The highest-scoring windows among new scenes, spoilt examples and the `earlier` hard negatives."""

    def candidates(stream: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        scene = empty_scene(examples, stream)
        scores = network.score_image(scene)
        rows, columns = np.nonzero(scores == ndimage.maximum_filter(scores, 3))
        best = np.argsort(-scores[rows, columns])[:_MINED_PER_SCENE]
        alarms = sliding_window_view(scene, network.window)[STRIDE * rows[best], STRIDE * columns[best]]
        spoilt = np.concatenate(
            [
                misframed(some(examples.positives, 32, stream), stream),
                scrambled(some(examples.negatives, 96, stream), stream),
            ]
        )
        own_scores = scores[rows, columns][best], network.score_windows(spoilt)
        return np.concatenate([alarms, spoilt]), np.concatenate(own_scores)

    found = parallel_map(candidates, rng.spawn(max(2, round(_SCENES_PER_STEP * n_steps))))
    if len(earlier):
        found.append((earlier, scores_of(network, earlier)))
    windows, scores = map(np.concatenate, zip(*found, strict=True))
    return windows[np.argsort(-scores)[: _MINED_PER_STEP * n_steps]]


def is_symmetric(positives: np.ndarray) -> bool:
    """Whether a mirror image of the object is the object too, as for a face and not for the letter b."""
    mean = _detail(positives).mean(axis=0).reshape(positives.shape[1:])
    return bool(np.vdot(mean, mean[:, ::-1]) > _SYMMETRIC * np.vdot(mean, mean))


def _lookalike_test(
    positives: np.ndarray, mirror: bool, rng: np.random.Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """Tells which windows are as like some positive as varied positives are like the others.

    Made-up negatives can be the object by accident: a ring that is turned, or a mirrored d where b is sought.
    """
    shuffled = positives[rng.permutation(len(positives))[:1000]]
    known = _detail(varied(some(shuffled[::2], 500, rng), mirror, rng))

    def likeness(windows: np.ndarray) -> np.ndarray:
        return (_detail(windows) @ known.T).max(axis=1)

    usual = np.quantile(likeness(varied(some(shuffled[1::2], 200, rng), mirror, rng)), _LOOKALIKE)
    return lambda windows: likeness(windows) > usual


def _detail(windows: np.ndarray) -> np.ndarray:
    """Windows less their shading, as unit vectors."""
    flat = (windows - ndimage.uniform_filter(windows, (1, 7, 7))).reshape(len(windows), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
