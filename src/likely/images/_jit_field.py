"""Compiled loops of inpainting. The solver works on runs of a flat image, so its cost follows the mask."""

import numpy as np

from likely.compute import compiled

_kernel = compiled(fastmath=True, error_model="numpy")
_BINOMIAL = np.array([1, 6, 15, 20, 15, 6, 1], np.float32) / 64


@_kernel
def pool(fine: np.ndarray, missing: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Add up and count the known pixels of each 2 x 2 block."""
    height, width = fine.shape
    values, known = np.zeros(width + 1, np.float32), np.zeros(width + 1, np.float32)
    for y in range(height):
        source, gaps, total, count = fine[y], missing[y], sums[y // 2], counts[y // 2]
        for x in range(width):
            known[x] = not gaps[x]
            values[x] = known[x] * source[x]
        for x in range(len(total)):
            total[x] += values[2 * x] + values[2 * x + 1]
            count[x] += known[2 * x] + known[2 * x + 1]


@_kernel
def double(coarse: np.ndarray, fine: np.ndarray, wanted: np.ndarray, squares: np.ndarray) -> None:
    """Set the `wanted` pixels of `fine` by linear interpolation from `coarse`, which is half its size.

    Each 2 x 2 block of `squares` gains the squared errors that this would make at the other pixels.
    """
    height, width = coarse.shape
    near, far, zero = np.float32(0.75), np.float32(0.25), np.float32(0)
    line, guess = np.zeros(width + 2, np.float32), np.zeros(2 * width, np.float32)
    errors = np.zeros(2 * width, np.float32)
    for y in range(len(fine)):
        own, other = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)]
        sink, gaps, total = fine[y], wanted[y], squares[y // 2]
        for x in range(width):
            line[x + 1] = near * own[x] + far * other[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            guess[2 * x] = near * line[x + 1] + far * line[x]
            guess[2 * x + 1] = near * line[x + 1] + far * line[x + 2]
        for x in range(len(sink)):
            value, error = sink[x], guess[x] - sink[x]
            errors[x] = zero if gaps[x] else error * error
            guess[x] = guess[x] if gaps[x] else value
        for x in range(len(sink)):
            sink[x] = guess[x]
        for x in range(width):
            total[x] += errors[2 * x] + errors[2 * x + 1]


@_kernel
def smooth(planes: np.ndarray, out: np.ndarray) -> None:
    """The binomial filter of 7 x 7, with zeros beyond the edges."""
    n_planes, height, width = planes.shape
    line = np.zeros(width + 6, np.float32)
    for c in range(n_planes):
        for y in range(height):
            for x in range(width):
                line[x + 3] = 0
            for k in range(max(0, 3 - y), min(7, height + 3 - y)):
                source, share = planes[c, y + k - 3], _BINOMIAL[k]
                for x in range(width):
                    line[x + 3] += share * source[x]
            sink = out[c, y]
            for x in range(width):
                total = np.float32(0)
                for k in range(7):
                    total += _BINOMIAL[k] * line[x + k]
                sink[x] = total


@_kernel
def add_structure(u: np.ndarray, rows: np.ndarray, columns: np.ndarray, tensor: np.ndarray) -> None:
    """Add the products xx, xy and yy of the slopes of `u` to the half-size `tensor`.

    A slope belongs to the cell between four pixels, which counts where its row and its column are 1.
    """
    across, down = np.zeros(len(columns), np.float32), np.zeros(len(columns), np.float32)
    for y in range(len(u) - 1):
        top, bottom, row = u[y], u[y + 1], rows[y]
        xx, xy, yy = tensor[0, y // 2], tensor[1, y // 2], tensor[2, y // 2]
        for x in range(len(columns) - 1):
            falling, rising = bottom[x + 1] - top[x], top[x + 1] - bottom[x]
            across[x], down[x] = row * columns[x] * (falling + rising), row * columns[x] * (falling - rising)
        for j in range(len(xx)):
            a, b, c, d = across[2 * j], across[2 * j + 1], down[2 * j], down[2 * j + 1]
            xx[j] += a * a + b * b
            xy[j] += a * c + b * d
            yy[j] += c * c + d * d


@_kernel
def link(
    tensor: np.ndarray, isotropy: float, rows: np.ndarray, columns: np.ndarray, links: np.ndarray
) -> None:
    """Weights of the links around each cell, so that u' A u is the sum of slope' D slope over the cells.

    D is the inverse of the half-size `tensor` plus `isotropy` times its trace, scaled to a trace of 2.
    It is I where the image is flat. `links` is (4, height, width), as for `laplacian`.
    """
    zero, half, width = np.float32(0), np.float32(0.5), len(columns)
    level, upright = np.zeros(width, np.float32), np.zeros(width, np.float32)
    slant, above = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for y in range(len(rows)):
        if y % 2 == 0:
            xx, xy, yy = tensor[0, y // 2], tensor[1, y // 2], tensor[2, y // 2]
            for j in range(width // 2):
                extra = np.float32(isotropy) * (xx[j] + yy[j]) + np.float32(1e-20)
                scale = np.float32(1) / (xx[j] + yy[j] + extra + extra)
                level[2 * j] = level[2 * j + 1] = scale * (yy[j] + extra - abs(xy[j]))
                upright[2 * j] = upright[2 * j + 1] = scale * (xx[j] + extra - abs(xy[j]))
                slant[2 * j] = slant[2 * j + 1] = -scale * xy[j] / half
        right, down, falling, rising, row = links[0, y], links[1, y], links[2, y], links[3, y], rows[y]
        for x in range(width):
            own = row * columns[x] * level[x]
            right[x], above[x], falling[x] = above[x] + own, own, max(row * columns[x] * slant[x], zero)
        down[0] = rising[0] = 0
        for x in range(width - 1):
            down[x + 1] = row * (columns[x] * upright[x] + columns[x + 1] * upright[x + 1])
            rising[x + 1] = max(-row * columns[x] * slant[x], zero)


@compiled(fastmath=True, forceinline=True)
def laplacian(u: np.ndarray, links: np.ndarray, width: np.uint64, i: np.uint64) -> np.float32:
    """(A u)[i]: the sum over the pixel's eight links of the link's weight times the fall along it.

    The rows of `links` lead right, down, down right and down left. Unsigned indices are not checked for wrapping.
    """
    one, here, below, above = np.uint64(1), u[i], i + width, i - width
    return (
        links[0, i] * (here - u[i + one])
        + links[0, i - one] * (here - u[i - one])
        + links[1, i] * (here - u[below])
        + links[1, above] * (here - u[above])
        + links[2, i] * (here - u[below + one])
        + links[2, above - one] * (here - u[above - one])
        + links[3, i] * (here - u[below - one])
        + links[3, above + one] * (here - u[above + one])
    )


@_kernel
def relax(
    u: np.ndarray,
    free: np.ndarray,
    links: np.ndarray,
    width: np.uint64,
    runs: np.ndarray,
    n_steps: int,
    tolerance: float,
    work: np.ndarray,
) -> None:
    """Conjugate gradient steps on |A u|^2, which move `u` where `free` is true.

    `runs` cover the free pixels and their neighbours. `work` is three rows that are zero outside the runs.
    """
    bend, residual, direction = work[0], work[1], work[2]
    zero = size = first = np.float32(0)
    for step in range(n_steps + 1):
        source, curvature = direction if step else u, zero
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                bend[i] = value = laplacian(source, links, width, i)
                curvature += value * value
        if step and curvature <= 0:
            break
        # Step 0 has no direction yet: it only sets the residual.
        length, kept = (size / curvature, np.float32(1)) if step else (np.float32(1), zero)
        earlier, size = size, zero
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                value = kept * residual[i] - length * laplacian(bend, links, width, i)
                residual[i] = value = value if free[i] else zero
                size += value * value
        first, turn = (first, size / earlier) if step else (size, zero)
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                u[i] += kept * length * direction[i]
                direction[i] = residual[i] + turn * direction[i]
        if size <= tolerance * first:
            break
