"""Rows that have their blanks in the same places, and so can share their linear algebra."""

import numpy as np


def distinct_patterns(blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a boolean matrix: the first row with each distinct pattern, and each row's pattern."""
    # As one string of bytes for each row, they sort many times as fast as by `np.unique(axis=0)`.
    packed = np.ascontiguousarray(np.packbits(blank, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)[1:]
