"""Folds, cross-validation and complexity curves."""

from likely.selection._copies import copy_groups, row_keys
from likely.selection._cross_validate import CrossValidation, cross_validate, validation_curve, weight_option
from likely.selection._curve import Curve
from likely.selection._folds import Fold, make_folds, merge_groups
from likely.selection._probes import averaging_factor, with_probes

SAVED_CLASSES = (Curve,)

__all__ = [
    "CrossValidation",
    "Curve",
    "Fold",
    "averaging_factor",
    "copy_groups",
    "cross_validate",
    "make_folds",
    "merge_groups",
    "row_keys",
    "validation_curve",
    "weight_option",
    "with_probes",
]
