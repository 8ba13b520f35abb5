"""Several yes/no labels a row, with a joint distribution over their sets."""

from likely.linear.multilabel._dependence import LabelDependence
from likely.linear.multilabel._estimator import MultiLabelClassifier
from likely.linear.multilabel._label_sets import LabelSets
from likely.linear.multilabel._network import Link

__all__ = ["LabelDependence", "LabelSets", "MultiLabelClassifier"]

SAVED_CLASSES = (LabelDependence, Link, MultiLabelClassifier)
