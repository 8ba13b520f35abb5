"""From the network's scores to probabilities, by examples that it was not trained on."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from likely.compute import parallel_map, progress
from likely.images._convnet import ConvNet
from likely.images._pixels import resized
from likely.images._scanning import LOWEST_BOX_SCORE, find_boxes, overlap
from likely.images._training import Examples, empty_scene, scores_of, some
from likely.images._variations import varied

# Boxes are calibrated for one object in this many pixels, at the scale where the smallest box is a window.
_PHOTO_PIXELS = 200_000
_SURE_SCORE = 6.0
_PASTED_PER_SIDE, _ZOOM, _RIM = 3, 1.4, 3


class Odds(NamedTuple):
    slope: float
    intercept: float

    @classmethod
    def fit(cls, true: np.ndarray, false: np.ndarray, true_weight: float = 1.0) -> "Odds":
        """Logistic regression on the scores of true and false cases, each true one counting as `true_weight`."""
        scores = np.concatenate([true, false]).astype(float)[:, None]
        is_true = np.arange(len(scores)) < len(true)
        model = LogisticRegression(C=10).fit(scores, is_true, np.where(is_true, true_weight, 1))
        if model.coef_.item() <= 0:  # the scores know nothing
            return cls(0.0, float(np.log(true_weight * len(true) / len(false))))
        return cls(model.coef_.item(), model.intercept_.item())

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Log odds."""
        return self.slope * scores.astype(float) + self.intercept


def patch_odds(network: ConvNet, held_out: Examples, mirror: bool, rng: np.random.Generator) -> Odds:
    """Varied copies count too, since new patches seldom come from the same photos."""
    true, false = (
        scores_of(network, np.concatenate([windows, varied(windows, mirror, rng)]))
        for windows in held_out[:2]
    )
    return Odds.fit(true, false)


def box_odds(
    network: ConvNet, held_out: Examples, mirror: bool, n_scenes: int, rng: np.random.Generator
) -> Odds:
    """From the boxes on positives that are pasted into scenes, and those found in scenes without any."""

    def false_scores(stream: np.random.Generator) -> tuple[np.ndarray, int]:
        scene = empty_scene(held_out, stream)
        return find_boxes(network, scene, network.window).scores, scene.size

    def true_scores(stream: np.random.Generator) -> np.ndarray:
        scene, edges = _pasted(held_out, mirror, stream)
        boxes = find_boxes(network, scene, network.window, largest=_ZOOM**2)
        return boxes.scores[(overlap(boxes.edges[:, None], edges) > 0.4).any(axis=1)]

    progress("Calibrating", 1)
    false, sizes = zip(*parallel_map(false_scores, rng.spawn(n_scenes)), strict=True)
    true = parallel_map(true_scores, rng.spawn(n_scenes))
    pasted_per_photo = n_scenes * _PASTED_PER_SIDE**2 * _PHOTO_PIXELS / sum(sizes)
    # One box of each kind is taken as given, in case none was found.
    strong, weak = np.concatenate([[_SURE_SCORE], *true]), np.concatenate([[LOWEST_BOX_SCORE], *false])
    return Odds.fit(strong, weak, 1 / pasted_per_photo)


def box_probabilities(log_odds: np.ndarray, scanned_pixels: float) -> np.ndarray:
    """Of the boxes in one photo, which is expected to hold one object until its boxes say otherwise.

    A larger photo has more false alarms and no more objects. A crowd makes each further object likelier.
    """
    log_odds = log_odds - np.log(max(1, scanned_pixels / _PHOTO_PIXELS))
    probability = expit(log_odds)
    for _ in range(5):
        # The posterior mean of a Poisson rate with an exponential prior, given the other boxes.
        probability = expit(log_odds + np.log((2 + probability.sum() - probability) / 2))
    return probability


def _pasted(examples: Examples, mirror: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A scene with a grid of positives on it, and their edges."""
    windows = varied(some(examples.positives, _PASTED_PER_SIDE**2, rng), mirror, rng)
    height, width = (round(_ZOOM * side) for side in windows.shape[1:])
    cell = np.array([height, width]) + 4 * _RIM
    scene = np.array(resized(empty_scene(examples, rng), tuple(_PASTED_PER_SIDE * cell)))
    corners = cell * np.argwhere(np.ones((_PASTED_PER_SIDE,) * 2)) + 2 * _RIM
    for window, (top, left) in zip(windows, corners, strict=True):
        patch = np.pad(resized(window, (height, width)), _RIM, mode="edge")
        scene[top - _RIM : top + height + _RIM, left - _RIM : left + width + _RIM] = patch
    return scene, np.hstack([corners, corners + np.array([height, width])])
