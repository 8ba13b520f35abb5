"""Scenes without the object, in which to look for false alarms.

They follow the dead leaves model, whose statistics are close to those of photos (Lee, Mumford and
Huang 2001): shapes of all sizes lie on top of each other. Here their textures are the user's negatives.
"""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from likely.images._pixels import resized

SIDE = 192
_SMALLEST_LEAF, _LARGEST_LEAF, _CORNERS = 2.5, 90, 10


def clutter(negatives: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A (SIDE, SIDE) scene, from (n, h, w) windows."""
    n_leaves = int(rng.integers(150, 900))
    leaf = _leaves(n_leaves, 3 * SIDE // 2, rng)
    texture = resized(_mosaic(negatives, round(SIDE * rng.uniform(0.5, 1.2)), rng), leaf.shape)
    start = rng.integers(texture.size, size=n_leaves)
    level = rng.uniform(0.1, 0.9, n_leaves).astype(np.float32)
    depth = rng.uniform(-1, 1, n_leaves).astype(np.float32)
    pattern = (
        texture.take(start[leaf] + np.arange(leaf.size).reshape(leaf.shape), mode="wrap") - texture.mean()
    )
    scene = resized(level[leaf] + depth[leaf] * pattern, (SIDE, SIDE))
    return ndimage.gaussian_filter(scene, rng.uniform(0, 0.9)).clip(0, 1)


def _leaves(n: int, side: int, rng: np.random.Generator) -> np.ndarray:
    """The number of the leaf that is uppermost at each pixel."""
    radius = np.exp(rng.uniform(0, 1, n) ** 2 * np.log(_LARGEST_LEAF / _SMALLEST_LEAF)) * _SMALLEST_LEAF
    radius = radius[np.argsort(-np.log(radius) + rng.normal(0, 1, n))]  # small ones tend to lie on top
    around = np.linspace(0, 2 * np.pi, _CORNERS, endpoint=False)
    outline = np.exp(1j * around) * rng.uniform(0.7, 1.3, (n, _CORNERS))
    # Half are boxes, and half are level or upright, as in things that people build.
    outline[::2] = np.sign(np.cos(around + 0.1)) + 1j * np.sign(np.sin(around + 0.1))
    outline = outline.real + 1j * outline.imag * np.exp(-rng.exponential(0.9, (n, 1)))
    angle = np.where(rng.random(n) < 0.5, rng.uniform(0, np.pi, n), rng.choice([0, 0, np.pi / 2], n))
    centre = rng.uniform(0, side, n) + 1j * rng.uniform(0, side, n)
    corners = centre[:, None] + (radius * np.exp(1j * angle))[:, None] * outline
    canvas = Image.new("I", (side, side))
    pen = ImageDraw.Draw(canvas)
    for number, polygon in enumerate(corners.view(float).tolist()):
        pen.polygon(polygon, fill=number)
    return np.asarray(canvas)


def _mosaic(windows: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    _, height, width = windows.shape
    tiles = windows[rng.integers(len(windows), size=(-(-side // height), -(-side // width)))]
    tiles = tiles - tiles.mean(axis=(2, 3), keepdims=True)
    return np.ascontiguousarray(tiles.transpose(0, 2, 1, 3).reshape(len(tiles) * height, -1)[:side, :side])
