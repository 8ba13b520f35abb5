"""Data frames as arrays of numbers and category codes."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from likely.errors import InputError
from likely.tables import Schema, TreeEncoder, infer_schema, read_table


@dataclass
class FrameReader:
    """Finds columns by name. A frame of numbers is used as it is; any other is read by an inferred schema."""

    schema: Schema
    encoder: TreeEncoder | None  # None for a frame of numbers
    categorical: np.ndarray  # columns of the result that hold codes

    @classmethod
    def fit(cls, frame: Any, declared: np.ndarray) -> "FrameReader":
        """`declared` are the positions of columns whose numbers are codes."""
        table, dtypes = read_table(frame), nw.from_native(frame).collect_schema().dtypes()
        if all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes):
            return cls(infer_schema(table, as_is=True), None, declared)
        schema = infer_schema(table)
        if not schema.used:
            raise InputError("X has no column beside identifiers and constants. Add one to predict from.")
        encoder = TreeEncoder().fit(schema.read(table))
        typed = [position for position, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]
        names = {schema.columns[position].name for position in (*declared, *typed)}
        coded = [j for j, name in enumerate(encoder.names_) if name in names]
        return cls(schema, encoder, np.union1d(encoder.categorical_, coded).astype(np.intp))

    def __call__(self, frame: Any) -> np.ndarray:
        features = self.schema.read(frame)
        return features.values if self.encoder is None else self.encoder.transform(features)
