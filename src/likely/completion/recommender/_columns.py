"""Optional tables of users or of items, as features."""

from typing import Any, NamedTuple

import numpy as np

from likely.completion.recommender._identifiers import Identifiers, Mentions, table_mentions
from likely.errors import InputError, counted
from likely.tables import DenseEncoder, Schema, Table, infer_schema, read_table


class Listing(NamedTuple):
    """A table with a row for each user, or for each item."""

    table: Table
    key: str  # the column that says whose row it is
    mentions: Mentions
    role: str

    @classmethod
    def read(cls, source: Any, name: str | None, role: str) -> "Listing | None":
        """Its key is the column called `name`, as in the pairs, and otherwise the first."""
        if source is None:
            return None
        table = read_table(source)
        key = next(iter(table.matches(name) if name else []), table.names[0])
        return cls(table, key, table_mentions(table, key, role), role)

    def codes(self, known: Identifiers) -> np.ndarray:
        codes = known.codes(self.mentions)
        if (repeats := np.bincount(codes, minlength=len(known))[: len(known)]).max(initial=0) > 1:
            raise InputError(
                f"The table of {self.role}s has {repeats.max()} rows for {known.labels.item(repeats.argmax())!r} "
                f"in column {self.key!r}. Give each {self.role} one row, with its identifier first."
            )
        return codes

    def notices(self, paired: Mentions, known: Identifiers) -> list[str]:
        """How many of those in the pairs have no row here. If none has, the key is the wrong column."""
        wanted = known.codes(paired.each_once())
        n_absent = len(np.setdiff1d(wanted, self.codes(known)))
        if n_absent == len(set(wanted.tolist())):
            raise InputError(
                f"Column {self.key!r} of the table of {self.role}s names none of the {self.role}s in the pairs. "
                "Put their identifiers in its first column."
            )
        absent = counted(n_absent, f"{self.role} has", f"{self.role}s have")
        return (
            [f"{absent} no row in the table of {self.role}s, and count as average there."] if n_absent else []
        )


class Description(NamedTuple):
    """How a listing's columns become centred features."""

    schema: Schema
    encoder: DenseEncoder
    centre: np.ndarray

    @classmethod
    def fit(cls, listing: Listing | None) -> "Description | None":
        if listing is None:
            return None
        schema = infer_schema(listing.table, exclude=[listing.key])
        schema.columns = [column for column in schema.columns if column.kind != "text"]
        if not schema.used:
            return None
        features = schema.read(listing.table)
        encoder = DenseEncoder(squash=True, normalise_skew=True).fit(features)
        return cls(schema, encoder, encoder.transform(features).mean(axis=0))


def features_of(description: Description | None, listing: Listing | None, known: Identifiers) -> np.ndarray:
    """A row for each code, the unknown one included. Those that are not listed get the average, 0."""
    features = np.zeros((len(known) + 1, 0 if description is None else len(description.centre)), np.float32)
    if description is not None and listing is not None:
        encoded = description.encoder.transform(description.schema.read(listing.table))
        features[listing.codes(known)] = encoded - description.centre
    return features
