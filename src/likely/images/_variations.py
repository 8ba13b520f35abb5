"""Random variations of windows: those that keep an object what it is, and those that spoil it."""

import numpy as np

_TILT, _ZOOM, _STRETCH, _SHEAR, _SHIFT = 0.17, 0.08, 0.06, 0.08, 0.05  # standard deviations
_BEND = 0.035


def varied(windows: np.ndarray, mirror: bool, rng: np.random.Generator) -> np.ndarray:
    """(n, h, w) windows as another photo might show them: a little moved, turned, bent and relit."""
    n = len(windows)
    tilt, zoom, stretch, shear = rng.normal(0, (_TILT, _ZOOM, _STRETCH, _SHEAR), (n, 4)).T
    maps = _turned(tilt, np.exp(zoom), rng.normal(0, 2 * _SHIFT, (n, 2)))
    maps[:, 1, :2] *= np.exp(stretch)[:, None]
    maps[:, 1, 0] += shear
    maps[:, :, 3:] = rng.normal(0, _BEND, (n, 2, 3)) * [[1], [2]]
    if mirror:
        maps[:, 1] *= rng.choice([-1, 1], (n, 1))
    return _relit(_warped(windows, maps), rng)


def misframed(positives: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Windows that show only a part of an object, or show it far from upright."""
    n = len(positives)
    kind, direction = rng.integers(3, size=n), rng.uniform(0, 2 * np.pi, n)
    tilt = np.where(kind == 0, rng.uniform(1.2, 2 * np.pi - 1.2, n), rng.normal(0, _TILT, n))
    zoom = np.where(kind == 1, rng.uniform(0.4, 0.6, n), rng.uniform(0.7, 1.1, n))
    distance = np.where(kind == 2, rng.uniform(0.65, 1, n), rng.uniform(0, 0.4, n))
    shift = distance[:, None] * np.column_stack([np.sin(direction), np.cos(direction)])
    return _warped(positives, _turned(tilt, zoom, shift))


def scrambled(negatives: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Windows at any angle, mirrored or not, and half of them with dark and light swapped."""
    n = len(negatives)
    maps = _turned(rng.uniform(0, 2 * np.pi, n), rng.uniform(0.6, 1.1, n), rng.normal(0, 0.15, (n, 2)))
    maps[:, 1] *= rng.choice([-1, 1], (n, 1))
    turned = _warped(negatives, maps)
    turned[::2] = 1 - turned[::2]
    return turned


def _turned(angle: np.ndarray, zoom: np.ndarray, shift: np.ndarray) -> np.ndarray:
    maps = np.zeros((len(angle), 2, 6), np.float32)
    maps[:, 0, 0] = maps[:, 1, 1] = zoom * np.cos(angle)
    maps[:, 0, 1] = zoom * np.sin(angle)
    maps[:, 1, 0] = -maps[:, 0, 1]
    maps[:, :, 2] = shift
    return maps


def _terms(height: int, width: int) -> np.ndarray:
    """y, x, 1 and three centred quadratics at each pixel, for y and x from -1 to 1."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].reshape(2, -1)
    return np.array([y, x, np.ones_like(x), y * y - 1 / 3, x * x - 1 / 3, x * y], np.float32)


def _warped(windows: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Each pixel is read from the place `maps @ _terms`, by linear interpolation. Edges are continued."""
    n, height, width = windows.shape
    y, x = maps.transpose(1, 0, 2) @ _terms(height, width)
    y, x = (((t + 1) * ((side - 1) / 2)).clip(0, side - 1.001) for t, side in ((y, height), (x, width)))
    top, left = np.floor(y), np.floor(x)
    corner = (top * width + left).astype(np.intp) + height * width * np.arange(n)[:, None]
    a, b, c, d = (windows.ravel()[step:].take(corner) for step in (0, 1, width, width + 1))
    x -= left
    upper, lower = a + x * (b - a), c + x * (d - c)
    return (upper + (y - top) * (lower - upper)).reshape(windows.shape)


def _relit(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n, height, width = windows.shape

    def each(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (n, 1, 1)).astype(np.float32)

    # Warping has blurred them, so most are sharpened; a few are blurred more.
    smooth = _smoothing(height) @ windows @ _smoothing(width).T
    windows = windows + each(-1, 1.5) * (windows - smooth)
    shading = rng.standard_normal((n, 6), np.float32) @ _terms(height, width)
    light = np.exp(shading.reshape(windows.shape) * each(0, 0.35))
    gamma, exposure = np.exp(each(-0.5, 0.5)), np.exp(each(-0.9, 0.1))
    windows = (windows.clip(1e-3, np.inf) ** gamma * light * exposure).clip(0, 1)
    grain = windows.std(axis=(1, 2), keepdims=True) * each(0, 1) ** 2 * 0.6
    return windows + grain * (rng.random(windows.shape, np.float32) - 0.5)


def _smoothing(side: int) -> np.ndarray:
    weights = 2 * np.eye(side, dtype=np.float32) + np.eye(side, k=1, dtype=np.float32)
    weights += np.eye(side, k=-1, dtype=np.float32)
    return weights / weights.sum(axis=1, keepdims=True)
