"""Evaluating a model on a table of any length, a chunk at a time."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from likely.auto._evaluation import Answered, Evaluation, evaluation_of, known_answers, unseen_notices
from likely.auto._marginals import drift_notices
from likely.auto._merging import merge_evaluations
from likely.auto._predictor import Predictor
from likely.auto._roles import Roles, row_groups, row_weights
from likely.auto._subgroups import Subgroups
from likely.errors import InputError
from likely.tables import NoteTally, Table, TableStream, for_each_chunk, in_chunks


class _Part(NamedTuple):
    evaluation: Evaluation | None  # None where no row of the chunk can be scored
    n_blank: int
    unseen: Counter[Any]  # classes that the model does not know
    notes: list[str]


@dataclass(eq=False)
class Evaluator:
    predictor: Predictor
    roles: Roles
    costs: Any
    abstain: float | None

    def __call__(self, stream: TableStream, by: str | None) -> Evaluation:
        sample, chunks = in_chunks(stream)
        if not len(sample):
            raise InputError("The table has no rows. Give a table with at least one row.")
        subgroups = None if by is None else Subgroups(sample, by)
        scored, n_blank, unseen, notes = [], 0, Counter[Any](), NoteTally()
        for part in for_each_chunk(partial(self._score, subgroups, isinstance(chunks, list)), chunks):
            scored += [] if part.evaluation is None else [part.evaluation]
            n_blank, unseen = n_blank + part.n_blank, unseen + part.unseen
            notes.add(part.notes)
        if n_blank and not scored:
            raise InputError(
                "The target is blank in every row, so there is nothing to score. Use predict for such a table."
            )
        if not scored:
            raise InputError(
                "Every weight is zero, which leaves no rows. Give some rows a weight above zero."
            )
        evaluation = merge_evaluations(scored)
        if subgroups is not None:
            found = evaluation.by_group
            evaluation.by_group = {name: found[name] for name in subgroups.names if name in found}
        drift = drift_notices(self.predictor.drift(self.predictor.schema.read(sample)))
        evaluation.n_blank, evaluation.notices = n_blank, unseen_notices(unseen) + drift + notes.notices()
        return evaluation

    def _score(self, subgroups: Subgroups | None, is_all: bool, chunk: Table) -> _Part:
        predictor, roles, unseen = self.predictor, self.roles, Counter[Any]()
        answers, blank = known_answers(chunk, predictor.targets, unseen, is_all)
        weight, kept = None, ~blank
        if roles.weight is not None and chunk.matches(roles.weight):
            weight = row_weights(chunk, roles.weight, blank)
            kept = weight > 0
        if not kept.any():
            return _Part(None, int(blank.sum()), unseen, [])
        table = chunk.take(kept)
        features = predictor.schema.read(table)
        each = predictor.each_dist(features)
        predictor.add_notes(features)
        rows = Answered(
            table,
            [values[kept] for values in answers],
            each,
            predictor.joined(each),
            None if weight is None else weight[kept],
            row_groups(table, roles.group)
            if roles.group is not None and table.matches(roles.group)
            else None,
        )
        members = {} if subgroups is None else subgroups(table)
        evaluation = evaluation_of(rows, predictor.targets, self.costs, self.abstain, members)
        return _Part(evaluation, int(blank.sum()), unseen, list(features.notes.values()))
