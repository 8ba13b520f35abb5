"""LightGBM's text as flat arrays of nodes."""

import re
from typing import NamedTuple

import numpy as np

_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_IS_NAN = 1, 2, 8  # bits of LightGBM's decision_type


class Nodes(NamedTuple):
    """The splits of all trees, one tree after another. A child is a split of the same tree, or ~leaf."""

    n_leaves: np.ndarray  # of each tree
    feature: np.ndarray
    threshold: np.ndarray  # float32: a number at or below it goes left
    blank_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    is_category: np.ndarray
    level_sets: np.ndarray  # (splits on a category, levels): true for those that go left
    leaf_value: np.ndarray


def without_statistics(text: str) -> str:
    """The text less what only describes the training rows, which is half of it. LightGBM still reads it."""
    return re.sub(r"\n(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_).*", "", text)


def read_nodes(text: str) -> Nodes:
    def field(name: str, dtype: type) -> np.ndarray:
        return np.fromstring(" ".join(re.findall(rf"\n{name}=(.+)", text)), dtype, sep=" ")

    kind, exact = field("decision_type", np.intp), field("threshold", float)
    with np.errstate(over="ignore"):
        nearest = exact.astype(np.float32)
        threshold = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    is_category = (kind & _CATEGORICAL) > 0
    # Where training had no blanks, LightGBM reads one as 0.
    blank_left = np.where(kind & _MISSING_IS_NAN, kind & _MISSING_GOES_LEFT, exact >= 0).astype(bool)
    # Each tree lists its sets in the order of its splits, 32 levels a word, and starts its boundaries again from 0.
    steps = np.diff(field("cat_boundaries", np.intp))
    sizes = steps[steps > 0]
    words = np.zeros((len(sizes), sizes.max(initial=0)), "<u4")
    words[np.arange(words.shape[1]) < sizes[:, None]] = field("cat_threshold", np.uint32)
    return Nodes(
        field("num_leaves", np.intp),
        field("split_feature", np.intp),
        threshold,
        blank_left & ~is_category,
        field("left_child", np.intp),
        field("right_child", np.intp),
        is_category,
        np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").astype(bool),
        field("leaf_value", float),
    )
