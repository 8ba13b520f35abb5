"""Compiled loops of the denoiser: finding alike patches, and filtering their groups.

Images are flat, and indices unsigned so that none is checked for wrapping. Each inner loop runs along
memory, over all the places of a search or over a batch of groups, so that it compiles to vector instructions.
"""

import numpy as np

from likely.compute import compiled
from likely.images._groups import GROUP, RADIUS, SIDE, STEP, STRIP

_kernel = compiled(fastmath=True, error_model="numpy")
_inner = compiled(fastmath=True, error_model="numpy", no_cpython_wrapper=True)  # which compiles sooner
_RANK_BITS = 0x3FF
_BATCH = 32  # groups that are filtered together, within the cache
_CELLS = SIDE * SIDE * _BATCH
_THRESHOLD = np.float32(2.8**2)  # of a coefficient's square over the noise's variance
_PILOT_SHRINKAGE = np.float32(0.75)  # the share of a coefficient's power that the pilot is taken to have kept


@_inner
def _least_from(keys: np.ndarray, row: int, floor: np.uint32) -> np.uint32:
    """The least key in a row that is at least `floor`. Smaller ones wrap round, and become huge."""
    least = np.uint32(0x7FFFFFFF)
    for k in range(keys.shape[1]):
        least = min(least, np.uint32(keys[row, k] - floor))
    return np.uint32(least + floor)


@_kernel
def match(guide: np.ndarray, ranks: np.ndarray, places: np.ndarray, alike: np.ndarray) -> None:
    """Fill `alike` (members, rows, columns) with the places of each reference's nearest patches, the best first.

    A place is a corner in the reference's search window, as row * STRIP + column. `places` lists those that
    count, and `ranks`, in rows of any length, holds each one's position in that list, or else 2**31 - 1.
    A rank replaces the last bits of a squared distance, so one comparison of integers also breaks ties.
    """
    _, n_rows, n_columns = alike.shape
    strip = np.zeros((len(guide) + 1) * STRIP, np.float32)
    # A patch is 2 x 2 cells of 4 x 4 pixels, each shared with its neighbours.
    cells = np.zeros((n_rows + 4, ranks.size), np.float32)  # those to the left, then three rows of room
    above, cell, costs = cells[-1], cells[-2], cells[-3]
    keys, flat_ranks = costs.view(np.uint32), ranks.reshape(-1)
    rows, leaders = keys.reshape(ranks.shape), np.empty((1, len(ranks)), np.uint32)
    for j in range(n_columns + 1):
        for y in range(len(guide)):
            for x in range(STRIP):
                strip[y * STRIP + x] = guide[y, STEP * j + x]
        for i in range(n_rows + 1):
            window, left = strip[STEP * i * STRIP :], cells[i]
            for k in range(len(cell)):
                total = np.float32(0)
                for y in range(STEP):
                    for x in range(STEP):
                        gap = window[k + y * STRIP + x] - window[(RADIUS + y) * STRIP + RADIUS + x]
                        total += gap * gap
                cell[k] = total
            for k in range(len(cell)):
                below = left[k] + cell[k]
                costs[k], above[k], left[k] = above[k] + below, below, cell[k]
            if i and j:
                for k in range(len(keys)):
                    keys[k] = keys[k] & ~_RANK_BITS | flat_ranks[k]
                # Each row's least key leads it. The best leader is taken, and the next of its row steps up.
                for row in range(len(rows)):
                    leaders[0, row] = _least_from(rows, row, np.uint32(0))
                for member in range(GROUP):
                    best = _least_from(leaders, np.int64(0), np.uint32(0))
                    alike[member, i - 1, j - 1] = place = places[best & _RANK_BITS]
                    spent = np.int64(np.uint32(place) // np.uint32(rows.shape[1]))
                    leaders[0, spent] = _least_from(rows, spent, np.uint32(best + 1))


@_kernel
def mix(matrix: np.ndarray, source: np.ndarray, stride: int, length: int, out: np.ndarray) -> None:
    """The rows of `out` are `matrix` times the eight stretches of `source` that start `stride` apart."""
    for k in range(len(matrix)):
        w0, w1, w2, w3 = matrix[k, 0], matrix[k, 1], matrix[k, 2], matrix[k, 3]
        w4, w5, w6, w7 = matrix[k, 4], matrix[k, 5], matrix[k, 6], matrix[k, 7]
        for i in range(length):
            total = w0 * source[np.uint64(i)] + w1 * source[np.uint64(i + stride)]
            total += w2 * source[np.uint64(i + 2 * stride)] + w3 * source[np.uint64(i + 3 * stride)]
            total += w4 * source[np.uint64(i + 4 * stride)] + w5 * source[np.uint64(i + 5 * stride)]
            total += w6 * source[np.uint64(i + 6 * stride)] + w7 * source[np.uint64(i + 7 * stride)]
            out[np.uint64(k * length + i)] = total


@_inner
def _transform(matrix: np.ndarray, patches: np.ndarray, spare: np.ndarray) -> None:
    """Apply `matrix` down and across a batch of patches, which lie as (y, x, group), in place."""
    line = SIDE * _BATCH
    mix(matrix, patches, line, line, spare)
    for y in range(SIDE):
        mix(matrix, spare[y * line :], _BATCH, _BATCH, patches[y * line :])


@_inner
def _haar(stack: np.ndarray, spans: tuple[int, ...]) -> None:
    """The orthonormal Haar transform across members, in place. Its inverse takes the spans in reverse."""
    root = np.float32(0.5**0.5)
    for span in spans:
        for member in range(0, GROUP, 2 * span):
            a, b = stack[member], stack[member + span]
            for i in range(_CELLS):
                a[i], b[i] = root * (a[i] + b[i]), root * (a[i] - b[i])


@_inner
def _analyse(
    image: np.ndarray,
    width: int,
    corners: np.ndarray,
    forward: np.ndarray,
    stack: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill `stack` with the coefficients of the groups whose patches have these `corners`."""
    for member in range(GROUP):
        patches = stack[member]
        for g in range(_BATCH):
            for y in range(SIDE):
                start = corners[member, g] + y * width
                for x in range(SIDE):
                    patches[(y * SIDE + x) * _BATCH + g] = image[np.uint64(start + x)]
        _transform(forward, patches, spare)
    _haar(stack, (1, 2, 4, 8))


@_inner
def _shrink(stack: np.ndarray, pilot: np.ndarray, noise_var: np.ndarray, sums: np.ndarray) -> None:
    """Scale each coefficient by its gain. `sums` gets each group's sum of the gains, and of their squares."""
    zero, one = np.float32(0), np.float32(1)
    gains, squares = sums[0], sums[1]
    # A group's mean comes first. It is kept whole, so that the result does not depend on where zero lies.
    for g in range(_BATCH):
        gains[g] = squares[g] = 1
    for start in range(_BATCH, len(stack), _BATCH):
        for g in range(len(noise_var)):
            i = np.uint64(start + g)
            if len(pilot):
                power = pilot[i] * pilot[i]
                gain = power / (power + _PILOT_SHRINKAGE * noise_var[g])
            else:
                gain = one if stack[i] * stack[i] > _THRESHOLD * noise_var[g] else zero
            stack[i] *= gain
            gains[g] += gain
            squares[g] += gain * gain


@_kernel
def filter_groups(
    noisy: np.ndarray,
    pilot: np.ndarray,
    width: int,
    members: np.ndarray,
    noise_var: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the filtered patches to `sums[0]`, and at each one's corner its weight and its weighted variance.

    With an empty `pilot`, small coefficients are dropped. `members` is (members, groups), of corners.
    """
    stack, spare = np.empty((GROUP, _CELLS), np.float32), np.empty(_CELLS, np.float32)
    guide = np.empty((GROUP if len(pilot) else 0, _CELLS), np.float32)
    corners, variances = np.empty((GROUP, _BATCH), np.int64), np.empty(_BATCH, np.float32)
    total, gains = sums[0], np.empty((2, _BATCH), np.float32)
    for first in range(0, len(noise_var), _BATCH):
        count = min(_BATCH, len(noise_var) - first)
        for g in range(_BATCH):
            variances[g] = noise_var[first + g % count]
            for member in range(GROUP):
                corners[member, g] = members[member, first + g % count]
        _analyse(noisy, width, corners, forward, stack, spare)
        if len(pilot):
            _analyse(pilot, width, corners, forward, guide, spare)
        _shrink(stack.reshape(-1), guide.reshape(-1), variances, gains)
        _haar(stack, (8, 4, 2, 1))
        for member in range(GROUP):
            patches = stack[member]
            _transform(backward, patches, spare)
            for g in range(count):
                weight, corner = np.float32(1) / (variances[g] * gains[1, g]), corners[member, g]
                sums[1, corner] += weight
                sums[2, corner] += weight * variances[g] * gains[0, g] / (GROUP * SIDE**2)
                for y in range(SIDE):
                    for x in range(SIDE):
                        total[np.uint64(corner + y * width + x)] += (
                            weight * patches[(y * SIDE + x) * _BATCH + g]
                        )
