"""LightGBM's text as flat arrays of nodes, for predicting large batches faster than LightGBM does."""

import re
from typing import NamedTuple

import numpy as np

_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_IS_NAN = 1, 2, 8  # bits of LightGBM's decision_type


class Nodes(NamedTuple):
    """The splits of all trees, each after its parent. A child is a split of the same tree, or ~leaf."""

    split_starts: np.ndarray  # (trees + 1,)
    leaf_starts: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # float32: a number at or below it goes left
    blank_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    set_start: np.ndarray  # of a category's split in `level_sets`; -1 for a number's
    set_size: np.ndarray
    level_sets: np.ndarray  # 32 levels a word; a set bit goes left
    leaf_value: np.ndarray


def read_nodes(text: str) -> Nodes:
    def field(name: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype)

    n_leaves, kind, exact = (
        field("num_leaves", np.intp),
        field("decision_type", np.intp),
        field("threshold", float),
    )
    rounded = exact.clip(-3e38, 3e38).astype(np.float32)
    rounded[exact > 3e38] = np.inf
    threshold = np.where((rounded > exact) & (exact <= 3e38), np.nextafter(rounded, -np.inf), rounded)
    # Where training had no blanks, LightGBM reads one as 0.
    blank_left = np.where(kind & _MISSING_IS_NAN, kind & _MISSING_GOES_LEFT, exact >= 0).astype(bool)
    # Each tree lists its sets in the order of its splits, and starts its boundaries again from 0.
    steps = np.diff(field("cat_boundaries", np.intp))
    is_category, sizes = (kind & _CATEGORICAL) > 0, steps[steps > 0]
    set_start, set_size = np.full(len(kind), -1), np.zeros(len(kind), np.intp)
    set_start[is_category], set_size[is_category] = np.cumsum(sizes) - sizes, sizes
    return Nodes(
        np.append(0, np.cumsum(n_leaves - 1)),
        np.append(0, np.cumsum(n_leaves)),
        field("split_feature", np.intp),
        threshold,
        blank_left,
        field("left_child", np.int32),
        field("right_child", np.int32),
        set_start,
        set_size,
        field("cat_threshold", np.uint32),
        field("leaf_value", float),
    )
