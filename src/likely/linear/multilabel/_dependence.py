"""How labels go together, apart from any model of the single labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likely.compute import row_counts
from likely.distributions import Categorical, check_weights
from likely.errors import InputError, whole_or_auto
from likely.linear.multilabel._label_sets import LabelSets, logits_of
from likely.linear.multilabel._learning import choose_links, fit_strengths
from likely.linear.multilabel._network import Link

MAX_LABELS = 5000
_MAX_PARENTS = 12
_MOST_ROWS = 20_000
_STATES_A_ROW = 4096  # summed over labels, this is what a row costs to fit or predict


@dataclass
class LabelDependence:
    """Ties any marginal probabilities of labels into a joint distribution that keeps them.

    Labels are taken in a learnt order, and each depends on a few earlier ones, its parents:

        logit p(y_j = 1 | y_parents, x) = offset_j(x) + strengths_j @ y_parents

    The strengths are the same for all rows. Each row's offsets are solved for so that every label has
    exactly the marginal that was given for it.

    Examples
    --------
    >>> Y = np.array([[0, 0], [1, 1]] * 50)
    >>> dependence = LabelDependence.fit(np.full((100, 2), 0.5), Y)
    >>> even = Categorical([[0.5, 0.5]], ["no", "yes"])
    >>> np.exp(dependence([even, even], ["tea", "milk"]).logpdf([["yes", "yes"]])).round(1)
    array([0.5])
    """

    links: list[Link]

    @classmethod
    def fit(
        cls, proba: ArrayLike, Y: ArrayLike, weight: ArrayLike | None = None, *, n_parents: int | str = "auto"
    ) -> "LabelDependence":
        """Fit to held-out probabilities that each label is on, and the 0/1 truth; both are (n, labels).

        `n_parents` is the most that a label has. "auto" is 8 for up to 16 labels, and falls by one each time
        that the labels double, as far as 3. Past 20,000 rows, a seeded sample of them is used.
        """
        P, truth = np.asarray(proba, float), np.asarray(Y)
        if P.ndim != 2 or P.shape != truth.shape or not P.size:
            raise InputError(f"proba and Y must both be (rows, labels), but are {P.shape} and {truth.shape}.")
        if not np.all((P >= 0) & (P <= 1)) or not np.all((truth == 0) | (truth == 1)):
            raise InputError(
                "proba must lie from 0 to 1 and Y hold only 0 and 1. Leave out rows with blanks."
            )
        check_label_count(P.shape[1])
        most = parent_limit(n_parents, P.shape[1])
        counts = row_counts(check_weights(weight, len(P)), len(P))
        rows = np.flatnonzero(counts)
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        P, truth = (np.ascontiguousarray(table[rows].T, float) for table in (P, truth))
        links = choose_links(truth - P, counts[rows], most)
        return cls(fit_strengths(links, logits_of(P, 1 - P), truth, counts[rows]))

    def __call__(self, marginals: Sequence[Categorical], names: Sequence[Any] | None = None) -> LabelSets:
        """The joint distribution with these marginals. Each has two classes, the second being "on"."""
        if len(marginals) != len(self.links) or any(len(marginal.classes) > 2 for marginal in marginals):
            raise InputError(f"Give {len(self.links)} marginals, one for each label, of two classes each.")
        return LabelSets(marginals, names, self.links)

    @property
    def strengths(self) -> np.ndarray:
        """(labels, labels): at [j, k], what label k being on adds to the log odds of label j."""
        table = np.zeros((len(self.links), len(self.links)))
        for link in self.links:
            table[link.label, list(link.parents)] = link.strengths
        return table


def check_label_count(n_labels: int) -> None:
    if n_labels > MAX_LABELS:
        raise InputError(f"There are {n_labels:,} labels, and the limit is {MAX_LABELS:,}. Drop the rarest.")


def parent_limit(n_parents: Any, n_labels: int) -> int:
    """The most parents that a label gets."""
    most = whole_or_auto("n_parents", n_parents, 0, _MAX_PARENTS)
    return min(int(np.clip(np.log2(_STATES_A_ROW / n_labels), 3, 8)) if most is None else most, n_labels - 1)
