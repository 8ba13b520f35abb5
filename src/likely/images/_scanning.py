"""Scoring every window of a photo at every size, and merging the windows that fire into boxes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from likely.compute import checkpoint, map_rows, progress, row_blocks
from likely.images._convnet import STRIDE, ConvNet
from likely.images._pixels import resized

_SIZE_STEP = 2 ** (1 / 5)
_BLOCK = 64  # windows along the side of one piece of work, which then stays in cache
_LOWEST_SCORE, LOWEST_BOX_SCORE = -3.0, 0.0  # windows and boxes below these stand no chance
_SAME_PLACE, _SAME_OBJECT = 0.5, 0.4


class Boxes(NamedTuple):
    edges: np.ndarray  # (n, 4): top, left, bottom, right, in pixels
    scores: np.ndarray  # (n,)


def find_boxes(
    network: ConvNet, grey: np.ndarray, shape: tuple[float, float], largest: float = np.inf
) -> Boxes:
    """Where the object may be, the best first, from boxes of `shape` pixels up to `largest` times that."""
    if grey.shape[0] < shape[0] or grey.shape[1] < shape[1]:
        return Boxes(np.empty((0, 4)), np.empty(0))
    parts = map_rows(lambda piece: _firing(network, *piece), _pieces(network, grey, shape, largest))
    return _distinct(_merged(Boxes(*parts)))


def _merged(windows: Boxes) -> Boxes:
    """One box for each group of windows.

    A real object fires at many places and sizes, and a false alarm at few. So a box is the weighted mean
    of the windows on the strongest one, and its score is the log of their total weight.
    """
    order = np.argsort(-windows.scores, kind="stable")
    edges, weights = windows.edges[order], np.logaddexp(0, windows.scores[order].astype(float)) ** 2
    taken = np.zeros(len(edges), bool)
    centres, reach = (edges[:, :2] + edges[:, 2:]) / 2, (edges[:, 2:] - edges[:, :2]).max(axis=1) / 2
    tree, found = KDTree(centres, balanced_tree=False), []
    for best in range(len(edges)):
        if taken[best]:
            continue
        checkpoint()
        # A window that shares over half of itself with this one has its centre inside it.
        near = np.array(tree.query_ball_point(centres[best], reach[best], p=np.inf))
        near = near[~taken[near]]
        group = near[overlap(edges[best], edges[near]) > _SAME_PLACE]
        taken[group] = True
        found.append([*(weights[group] @ edges[group] / weights[group].sum()), np.log(weights[group].sum())])
    table = np.reshape(found, (-1, 5))
    table = table[table[:, 4] > LOWEST_BOX_SCORE]
    return Boxes(table[:, :4], table[:, 4])


def _distinct(boxes: Boxes) -> Boxes:
    """The boxes, best first, without those that a better one shares much of."""
    order = np.argsort(-boxes.scores, kind="stable")
    edges, kept = boxes.edges[order], np.ones(len(order), bool)
    areas = _area(edges)
    for best in range(len(edges)):
        if kept[best]:
            checkpoint()
            rest = slice(best + 1, None)
            smaller = np.minimum(areas[best], areas[rest])
            kept[rest] &= _shared(edges[best], edges[rest]) < _SAME_OBJECT * smaller
    return Boxes(edges[kept], boxes.scores[order][kept])


def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    shared = _shared(a, b)
    return shared / (_area(a) + _area(b) - shared)


def _area(edges: np.ndarray) -> np.ndarray:
    return (edges[..., 2] - edges[..., 0]) * (edges[..., 3] - edges[..., 1])


def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    return sides[..., 0] * sides[..., 1]


def _pieces(
    network: ConvNet, grey: np.ndarray, shape: tuple[float, float], largest: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Parts of the shrunken photo, each with its corner and the photo's pixels for one of its own."""
    window, full = np.array(network.window), np.array(grey.shape)
    fits = min(largest, *(full / shape))
    source = grey
    for level in range(1 + int(np.log(fits) / np.log(_SIZE_STEP) + 1e-9)):
        progress("Scanning", 1 - _SIZE_STEP ** (-2 * level))
        size = np.rint(full * window / shape / _SIZE_STEP**level).astype(int)
        if (source.shape >= 4 * size).all():  # so that each size costs in proportion to its own pixels
            source = resized(source, (2 * size[0], 2 * size[1]))
        # The margin lets windows reach an object that touches the edge.
        small = np.pad(resized(source, (size[0], size[1])), STRIDE, mode="edge")
        counts = (small.shape - window) // STRIDE + 1
        for rows in row_blocks(counts[0], _BLOCK):
            for columns in row_blocks(counts[1], _BLOCK):
                start = STRIDE * np.array([rows.start, columns.start])
                stop = STRIDE * np.array([rows.stop - 1, columns.stop - 1]) + window
                yield small[start[0] : stop[0], start[1] : stop[1]], start - STRIDE, full / size


def _firing(
    network: ConvNet, piece: np.ndarray, corner: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    scores = network.score_image(piece)
    fires = scores > _LOWEST_SCORE
    start = corner + STRIDE * np.argwhere(fires)
    return np.hstack([start * scale, (start + network.window) * scale]), scores[fires]
