"""A Bayesian network over labels that is thin enough for exact sums.

Each label has a few parents, all within the family (the parents and the label itself) of one earlier
label, its host. The families are then a junction tree, so the joint distribution of any label's
parents is a sum over its host's table. Tables are (states, rows), the first label being the highest bit.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from likely.compute import checkpoint

_TOLERANCE = 1e-5  # on the logit of a marginal, before a last Newton step that squares it


class Link(NamedTuple):
    """logit p(label | parents, x) = offset(x) + strengths @ parents."""

    label: int
    host: int  # the position of the host's link, or -1 for the first link
    parents: tuple[int, ...]  # in the order of the host's family
    strengths: np.ndarray

    @property
    def family(self) -> tuple[int, ...]:
        return (*self.parents, self.label)

    @property
    def pull(self) -> np.ndarray:
        """What each state of the parents adds to the logit."""
        return states(len(self.parents)) @ self.strengths


@cache
def states(n_labels: int) -> np.ndarray:
    """Every 0/1 state of that many labels, (2^n_labels, n_labels)."""
    return (np.arange(1 << n_labels)[:, None] >> np.arange(n_labels)[::-1] & 1).astype(float)


def sweep(links: Sequence[Link], n_rows: int, chances: Callable[[int, np.ndarray], np.ndarray]) -> None:
    """Call `chances(position, q)` for each link in turn, `q` being the distribution of its parents' states.

    It returns the probability that the label is on in each of those states.
    """
    tables: dict[int, np.ndarray] = {}
    guests = Counter(link.host for link in links)
    for position, link in enumerate(links):
        checkpoint()
        q = np.ones((1, n_rows))
        if link.host >= 0:
            family = links[link.host].family
            others = tuple(axis for axis, label in enumerate(family) if label not in link.parents)
            q = tables[link.host].sum(axis=others).reshape(1 << len(link.parents), n_rows)
            guests[link.host] -= 1
            if not guests[link.host]:
                del tables[link.host]
        on = chances(position, q)
        if guests[position]:
            tables[position] = np.stack([q * (1 - on), q * on], axis=1).reshape(
                *[2] * len(link.family), n_rows
            )


def chance_on(pull: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """expit(pull + offset), (states, rows), with no exponential for each cell."""
    odds = np.outer(np.exp(pull), np.exp(offset))
    odds /= 1 + odds
    return odds


def match_marginal(
    q: np.ndarray, pull: np.ndarray, logit: np.ndarray, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """The offset of each row at which the sum over states of q * expit(offset + pull) is expit(`logit`).

    Newton's method on the logit of that sum, with bisection where a step leaves the bracket.
    """
    low, high = logit - pull.max(), logit - pull.min()
    offset = np.clip(start, low, high)
    result, rows, boost = offset.copy(), np.arange(len(logit)), np.exp(pull)
    for _ in range(100):
        odds = np.exp(offset)
        inverse_off = np.outer(boost, odds)
        inverse_off += 1
        mass = q / inverse_off
        off, on = mass.sum(axis=0), odds * (boost @ mass)
        mass /= inverse_off
        error = np.log(on / off) - logit
        low, high = np.where(error < 0, offset, low), np.where(error > 0, offset, high)
        newton = offset - error * on * off / (odds * (boost @ mass))
        unsettled = np.abs(error) > tolerance
        offset = np.where(
            (newton >= low) & (newton <= high), newton, np.where(unsettled, (low + high) / 2, offset)
        )
        result[rows] = offset
        if not unsettled.any():
            break
        if unsettled.mean() < 0.5:
            q = q.compress(unsettled, axis=1)
            rows, offset, logit, low, high = (each[unsettled] for each in (rows, offset, logit, low, high))
    return result


def offsets(links: Sequence[Link], logits: np.ndarray) -> np.ndarray:
    """The offsets (labels, rows) under which each label has the marginal `logits` (labels, rows)."""
    result = np.empty_like(logits)

    def chances(position: int, q: np.ndarray) -> np.ndarray:
        label, pull = links[position].label, links[position].pull
        result[label] = match_marginal(q, pull, logits[label], logits[label] - pull @ q, _TOLERANCE)
        return chance_on(pull, result[label])

    sweep(links, logits.shape[1], chances)
    return result


def most_probable(links: Sequence[Link], offset: np.ndarray) -> np.ndarray:
    """The most probable state (labels, rows), exactly: max-sum up the junction tree, then back down."""
    n_rows = offset.shape[1]
    from_guests: dict[int, np.ndarray] = {}
    turns_on = {}
    for position, link in reversed(list(enumerate(links))):
        logit = link.pull[:, None] + offset[link.label]
        log_off = special.log_expit(-logit)
        table = np.stack([log_off, log_off + logit], axis=1).reshape(*[2] * len(link.family), n_rows)
        table += from_guests.pop(position, 0)
        off, on = table[..., 0, :], table[..., 1, :]
        turns_on[position] = (on > off).reshape(len(logit), n_rows)
        if link.host >= 0:
            shape = [2 if label in link.parents else 1 for label in links[link.host].family]
            from_guests[link.host] = from_guests.get(link.host, 0) + np.maximum(on, off).reshape(
                *shape, n_rows
            )
    best = np.zeros(offset.shape, np.intp)
    for position, link in enumerate(links):
        state = (1 << np.arange(len(link.parents))[::-1]) @ best[list(link.parents)]
        best[link.label] = turns_on[position][state, np.arange(n_rows)]
    return best
