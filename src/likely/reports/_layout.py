"""Placing the labelled nodes of a network so that linked ones are near and none overlap."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

_N_STARTS = 12


def place_nodes(strength: np.ndarray, sizes: np.ndarray, canvas: np.ndarray) -> np.ndarray:
    """The centres, (n, 2), of boxes of these `sizes` on the canvas. `strength` is symmetric, and 0 for no link.

    Of several layouts, the one with the fewest crossed links and links behind boxes is kept.
    """
    distance = shortest_path(np.where(strength > 0, 1.3 - 0.5 * strength / strength.max(), 0))
    distance[np.isinf(distance)] = 0.75 * distance[np.isfinite(distance)].max() + 0.75
    rng, links = np.random.default_rng(0), np.argwhere(np.triu(strength))
    layouts = [_on_canvas(_embed(distance, rng), sizes, canvas) for _ in range(_N_STARTS)]
    return min(layouts, key=lambda centres: _clutter(centres, sizes, links))


def _embed(distance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points whose distances match the graph's, by stress majorisation (Gansner, Koren and North, 2004)."""
    weight = np.divide(1, distance**2, where=distance > 0, out=np.zeros_like(distance))
    inverse = np.linalg.pinv(np.diag(weight.sum(axis=1)) - weight)
    points = rng.normal(size=(len(distance), 2))
    for _ in range(150):
        pull = weight * distance / np.linalg.norm(points[:, None] - points, axis=2).clip(1e-9)
        points = inverse @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    return points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long side across the page


def _on_canvas(points: np.ndarray, sizes: np.ndarray, canvas: np.ndarray) -> np.ndarray:
    """Stretch the points over the canvas, then push overlapping boxes apart."""
    low, high = sizes / 2, canvas - sizes / 2
    span = np.maximum(np.ptp(points, axis=0), np.ptp(points) / 3)
    centres = canvas / 2 + (points - (points.max(axis=0) + points.min(axis=0)) / 2) / span * (
        canvas - sizes.max(axis=0)
    )
    needed, others = (sizes[:, None] + sizes) / 2 + 14, ~np.eye(len(points), dtype=bool)
    order = np.sign(np.subtract.outer(*[np.arange(len(points))] * 2))[..., None]
    for _ in range(200):
        gap = centres[:, None] - centres + 1e-3 * order
        depth = needed - np.abs(gap)
        overlapping = (depth > 0).all(axis=2) & others
        if not overlapping.any():
            break
        is_easier = depth == depth.min(axis=2, keepdims=True)
        push = np.sign(gap) * (depth / 2 + 1) * is_easier * overlapping[..., None]
        centres = (centres + push.sum(axis=1)).clip(low, high)
    return centres


def _clutter(centres: np.ndarray, sizes: np.ndarray, links: np.ndarray) -> float:
    start, end = centres[links[:, 0]], centres[links[:, 1]]

    def side(points: np.ndarray) -> np.ndarray:
        along, towards = (end - start)[:, None], points - start[:, None]
        return along[..., 0] * towards[..., 1] - along[..., 1] * towards[..., 0]

    straddles = side(start) * side(end) < -1e-6
    on_links = np.linspace(start, end, 20)[:, :, None]
    behind = (np.abs(on_links - centres) < sizes / 2 + 3).all(axis=3).any(axis=0)
    return (straddles & straddles.T).sum() / 2 + 3 * behind.sum()
