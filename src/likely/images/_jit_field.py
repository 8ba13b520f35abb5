"""Compiled loops of inpainting. The solver works on runs of a flat image, so its cost follows the mask."""

import numpy as np

from likely.compute import compiled

_kernel = compiled(fastmath=True, error_model="numpy")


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
def double(coarse: np.ndarray, fine: np.ndarray, line: np.ndarray) -> None:
    """Linear interpolation to twice the size. `line` is room for a row of `coarse` and two more."""
    height, width = coarse.shape
    near, far = np.float32(0.75), np.float32(0.25)
    for y in range(len(fine)):
        own, other, sink = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)], fine[y]
        for x in range(width):
            line[x + 1] = near * own[x] + far * other[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(len(sink) // 2):
            sink[2 * x] = near * line[x + 1] + far * line[x]
            sink[2 * x + 1] = near * line[x + 1] + far * line[x + 2]
        if len(sink) % 2:
            sink[len(sink) - 1] = near * line[width] + far * line[width - 1]


@_kernel
def smooth(flat: np.ndarray, stride: int, out: np.ndarray) -> None:
    """The binomial filter of 7 taps, `stride` apart, wherever they all fit."""
    s = np.uint64(stride)
    for i in range(np.uint64(3 * stride), np.uint64(len(flat) - 3 * stride)):
        out[i] = np.float32(1 / 64) * (
            np.float32(20) * flat[i]
            + np.float32(15) * (flat[i - s] + flat[i + s])
            + np.float32(6) * (flat[i - s - s] + flat[i + s + s])
            + (flat[i - s - s - s] + flat[i + s + s + s])
        )


@_kernel
def add_structure(u: np.ndarray, inside: np.ndarray, tensor: np.ndarray) -> None:
    """Add the products xx, xy and yy of the slopes of `u` to the half-size `tensor`.

    A slope belongs to the cell between four pixels, which counts where `inside` is 1.
    """
    for y in range(len(u) - 1):
        top, bottom, counts = u[y], u[y + 1], inside[y]
        xx, xy, yy = tensor[0, y // 2], tensor[1, y // 2], tensor[2, y // 2]
        for half in range(len(xx) - 1):
            for x in range(2 * half, 2 * half + 2):
                falling, rising = counts[x] * (bottom[x + 1] - top[x]), counts[x] * (top[x + 1] - bottom[x])
                across, down = falling + rising, falling - rising
                xx[half] += across * across
                xy[half] += across * down
                yy[half] += down * down


@_kernel
def link(conduction: np.ndarray, inside: np.ndarray, links: np.ndarray) -> None:
    """Weights of the links around each cell, so that u' A u is the sum of slope' D slope over the cells.

    `conduction` holds the xx, xy and yy of D at half size. `links` is (4, height, width), as for `laplacian`.
    """
    half, zero = np.float32(0.5), np.float32(0)
    height, width = inside.shape
    level, upright, slant = (
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
    )
    for y in range(1, height):
        xx, xy, yy, counts = conduction[0, y // 2], conduction[1, y // 2], conduction[2, y // 2], inside[y]
        right, down, falling, rising = links[0, y], links[1, y], links[2, y], links[3, y]
        for x in range(width):
            right[x] = level[x]  # from the cell above
        for j in range(width // 2):
            for x in range(2 * j, 2 * j + 2):
                level[x] = counts[x] * half * (xx[j] - abs(xy[j]))
                upright[x] = counts[x] * half * (yy[j] - abs(xy[j]))
                slant[x] = counts[x] * xy[j]
        for x in range(width - 1):
            right[x] += level[x]
            falling[x] = max(slant[x], zero)
        for x in range(width - 1):
            down[x + 1] = upright[x] + upright[x + 1]
            rising[x + 1] = max(-slant[x], zero)


@_kernel
def laplacian(u: np.ndarray, links: np.ndarray, width: int, runs: np.ndarray, out: np.ndarray) -> None:
    """out = A u: the sum over each pixel's eight links of the link's weight times the fall along it.

    The rows of `links` lead right, down, down right and down left.
    """
    one, w = np.uint64(1), np.uint64(width)  # unsigned, so that no index is checked for wrapping
    right, down, falling, rising = links[0], links[1], links[2], links[3]
    for run in range(len(runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            here, below, above = u[i], i + w, i - w
            out[i] = (
                right[i] * (here - u[i + one])
                + right[i - one] * (here - u[i - one])
                + down[i] * (here - u[below])
                + down[above] * (here - u[above])
                + falling[i] * (here - u[below + one])
                + falling[above - one] * (here - u[above - one])
                + rising[i] * (here - u[below - one])
                + rising[above + one] * (here - u[above + one])
            )


@_kernel
def relax(
    u: np.ndarray,
    free: np.ndarray,
    links: np.ndarray,
    width: int,
    runs: np.ndarray,
    n_steps: int,
    tolerance: float,
    work: np.ndarray,
) -> None:
    """Conjugate gradient steps on |A u|^2, which move `u` where `free` is 1.

    `runs` cover the free pixels and their neighbours. `work` is four rows of zeros.
    """
    bend, force, residual, direction = work[0], work[1], work[2], work[3]
    size, first = np.float32(0), np.float32(0)
    for step in range(n_steps + 1):
        laplacian(direction if step else u, links, width, runs, bend)
        laplacian(bend, links, width, runs, force)
        curvature = np.float32(0)
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                force[i] *= free[i]
                curvature += force[i] * direction[i]
        if step and curvature <= 0:
            break
        # Step 0 has no direction yet: it only sets the residual.
        length, earlier, size = size / curvature if step else np.float32(1), size, np.float32(0)
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                residual[i] -= length * force[i]
                size += residual[i] * residual[i]
        first, turn = (first, size / earlier) if step else (size, np.float32(0))
        for run in range(len(runs)):
            for i in range(runs[run, 0], runs[run, 1]):
                u[i] += length * direction[i]
                direction[i] = residual[i] + turn * direction[i]
        if size <= tolerance * first:
            break
