"""Learning the network: which labels lean on which, and how much."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import special

from likely.linear.multilabel._network import Link, chance_on, match_marginal, states, sweep

_MAX_STEPS = 30
_TOLERANCE = 0.05  # nats, over all rows
_LONGEST_STEP = 3.0  # of any strength


def choose_links(residuals: np.ndarray, weight: np.ndarray, n_parents: int) -> list[Link]:
    """Links of no strength yet, from `residuals` (labels, rows): each label less its marginal probability.

    Prim's algorithm with families for nodes: the next label is the one whose residual is best explained
    by a linear regression on the residuals of some earlier family, less its least useful member if it is full.
    """
    L = len(residuals)
    scaled = (residuals - (residuals @ weight / weight.sum())[:, None]) * np.sqrt(weight)
    scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-12)
    C = 0.99 * scaled @ scaled.T  # shrunk, so that equal labels can share a family
    np.fill_diagonal(C, 1)
    links = [Link(int(np.argmax(np.sum(C**2, axis=0).round(9))), -1, (), np.zeros(0))]
    explained, host, dropped = np.full(L, -1.0), np.zeros(L, int), np.zeros(L, int)
    while len(links) < L:
        family = list(links[-1].family)
        explained[links[-1].label] = np.inf
        precision = np.linalg.inv(C[np.ix_(family, family)])
        slopes = precision @ C[family]
        share, least_useful = np.sum(slopes * C[family], axis=0), np.full(L, -1)
        if len(family) > n_parents:
            use = slopes**2 / np.diagonal(precision)[:, None]
            share, least_useful = share - use.min(axis=0), use.argmin(axis=0)
        better = share > explained + 1e-12
        explained[better], host[better], dropped[better] = share[better], len(links) - 1, least_useful[better]
        label = int(np.argmax(np.where(np.isinf(explained), -2, explained)))
        parents = tuple(p for axis, p in enumerate(links[host[label]].family) if axis != dropped[label])
        links.append(Link(label, int(host[label]), parents, np.zeros(len(parents))))
    return _depth_first(links)


def _depth_first(links: list[Link]) -> list[Link]:
    """The same tree in an order that holds few tables at a time."""
    guests = defaultdict(list)
    for position, link in enumerate(links):
        guests[link.host].append(position)
    ordered: list[Link] = []
    waiting = [(0, -1)]
    while waiting:
        position, host = waiting.pop()
        waiting += [(guest, len(ordered)) for guest in guests[position]]
        ordered.append(links[position]._replace(host=host))
    return ordered


def fit_strengths(links: list[Link], logits: np.ndarray, Y: np.ndarray, weight: np.ndarray) -> list[Link]:
    """The links with their strengths, fitted in turn to the 0/1 truth `Y` and marginal `logits` (labels, rows)."""
    fitted = list(links)

    def chances(position: int, q: np.ndarray) -> np.ndarray:
        link = links[position]
        conditional = _Conditional(q, logits[link.label], Y[link.label], Y[list(link.parents)], weight)
        # Parents picked as the best of many labels would look useful even if all were independent.
        best = conditional.fit(hurdle=1.5 * np.log(max(1, len(links) - len(link.parents))))
        fitted[position] = link._replace(strengths=best.strengths)
        return chance_on(fitted[position].pull, best.offset)

    sweep(links, len(weight), chances)
    return fitted


class _Trial(NamedTuple):
    strengths: np.ndarray
    offset: np.ndarray  # (rows,)
    logit: np.ndarray  # (rows,): given each row's own parents
    log_likelihood: float

    def objective(self, ridge: float) -> float:
        return self.log_likelihood - ridge * float(self.strengths @ self.strengths) / 2


class _Conditional(NamedTuple):
    """One label given its parents. Whatever the strengths, each row's offset keeps its marginal."""

    q: np.ndarray  # (states, rows)
    marginal: np.ndarray  # (rows,) logits
    y: np.ndarray
    parents: np.ndarray  # (k, rows)
    weight: np.ndarray

    def fit(self, hurdle: float) -> _Trial:
        """Fisher scoring under a normal prior whose variance follows the evidence (MacKay's update).

        The strengths are zero unless their Laplace evidence beats independence by `hurdle` nats.
        """
        k = len(self.parents)
        independent = now = self._at(np.zeros(k), self.marginal)
        ridge, hessian = 1.0, np.eye(k)
        for n_iter in range(_MAX_STEPS if k else 0):
            typical = self._typical_parents(now)
            p, slopes = special.expit(now.logit), self.parents - typical
            information = (slopes * (self.weight * p * (1 - p))) @ slopes.T
            if n_iter:
                determined = k - ridge * np.trace(np.linalg.inv(information + ridge * np.eye(k)))
                ridge = (determined + 0.5) / (now.strengths @ now.strengths + 0.1)
            hessian = information + ridge * np.eye(k)
            gradient = slopes @ (self.weight * (self.y - p)) - ridge * now.strengths
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 2 * _TOLERANCE:
                break
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            for shorter in np.outer(0.5 ** np.arange(8), step):
                trial = self._at(now.strengths + shorter, now.offset - shorter @ typical)
                if trial.objective(ridge) > now.objective(ridge):
                    now = trial
                    break
            else:
                break
        evidence = now.objective(ridge) - np.linalg.slogdet(hessian / ridge)[1] / 2
        return now if evidence - independent.log_likelihood > hurdle else independent

    def _at(self, strengths: np.ndarray, start: np.ndarray) -> _Trial:
        offset = match_marginal(self.q, states(len(strengths)) @ strengths, self.marginal, start, 1e-2)
        logit = offset + strengths @ self.parents
        return _Trial(
            strengths, offset, logit, float(self.weight @ special.log_expit((2 * self.y - 1) * logit))
        )

    def _typical_parents(self, trial: _Trial) -> np.ndarray:
        """Minus the derivative of each row's offset in the strengths, (k, rows)."""
        S = states(len(self.parents))
        on = chance_on(S @ trial.strengths, trial.offset)
        on *= 1 - on
        on *= self.q
        return S.T @ on / np.maximum(on.sum(axis=0), 1e-300)
