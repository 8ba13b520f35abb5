"""What a page shows of one assessment: its scores, its plots, and where it goes wrong."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likely.reports import wording
from likely.reports._figures import svg
from likely.reports._plots import plot_confusion, plot_predictions

if TYPE_CHECKING:
    from likely.auto import Assessment

_MOST_TABULATED_CLASSES = 8
_MOST_MIX_UPS = 10


class Cell(NamedTuple):
    """The rows of one actual class that went to one predicted class."""

    actual: str
    predicted: str
    amount: str
    share: float  # of the actual class


class AssessmentView:
    """Plots are drawn only when a template asks for them."""

    def __init__(self, assessment: "Assessment") -> None:
        self.assessment = assessment
        self.scores = wording.scores(assessment)
        self.verdict = wording.verdict(assessment)
        self.classes = [] if assessment.classes is None else [str(name) for name in assessment.classes]
        self.has_many_classes = len(self.classes) > _MOST_TABULATED_CLASSES
        self._confusion = np.zeros((0, 0)) if assessment.confusion is None else assessment.confusion

    def predictions_plot(self) -> str:
        return svg(plot_predictions, self.assessment)

    def confusion_plot(self) -> str:
        return svg(plot_confusion, self.assessment, size=(4.6, 4.6), long_labels=True)

    def confusion_rows(self) -> list[list[Cell]]:
        codes = range(len(self.classes))
        return [[self._cell(actual, predicted) for predicted in codes] for actual in codes]

    def mix_ups(self) -> list[Cell]:
        """The commonest mistakes, commonest first."""
        mistakes = self._confusion.copy()
        np.fill_diagonal(mistakes, 0)
        actual, predicted = np.nonzero(mistakes)
        commonest = np.argsort(-mistakes[actual, predicted], kind="stable")[:_MOST_MIX_UPS]
        return [self._cell(actual[pair], predicted[pair]) for pair in commonest]

    def _cell(self, actual: int, predicted: int) -> Cell:
        amount, total = float(self._confusion[actual, predicted]), float(self._confusion[actual].sum())
        shown = f"{amount:,.0f}" if amount.is_integer() else wording.number(amount)
        return Cell(self.classes[actual], self.classes[predicted], shown, amount / total if total else 0.0)
