"""Reads and writes tables, finds what each column is, and turns columns into model inputs."""

from typing import TYPE_CHECKING, Any

from likely.tables._cells import spell
from likely.tables._encoders import DenseEncoder, TreeEncoder
from likely.tables._estimator_input import as_table, is_array
from likely.tables._features import Features
from likely.tables._frames import declared_order, to_frame
from likely.tables._infer import infer_schema
from likely.tables._labels import count_labels, read_costs, read_labels
from likely.tables._open import table_files
from likely.tables._pictures import picture_files, picture_format, read_picture, write_picture
from likely.tables._predictions import (
    NoteTally,
    Predictions,
    for_each_chunk,
    in_chunks,
    predictions_for,
    row_notices,
    write_predictions,
)
from likely.tables._raw import RawTable
from likely.tables._read import read_table
from likely.tables._scaling import Scaling
from likely.tables._schema import Column, Schema
from likely.tables._stream import TableStream, scan_table
from likely.tables._table import Table, name_key
from likely.tables._text import TextEncoder, Vocabulary
from likely.tables._words import MARKERS, TRUTH, Words, levels_of, match_levels, quoted
from likely.tables._write import output_format, write_table

if TYPE_CHECKING:
    from likely.tables._model import TableModel

__all__ = [
    "MARKERS",
    "TRUTH",
    "Column",
    "DenseEncoder",
    "Features",
    "NoteTally",
    "Predictions",
    "RawTable",
    "Scaling",
    "Schema",
    "Table",
    "TableModel",
    "TableStream",
    "TextEncoder",
    "TreeEncoder",
    "Words",
    "as_table",
    "count_labels",
    "declared_order",
    "for_each_chunk",
    "in_chunks",
    "infer_schema",
    "is_array",
    "levels_of",
    "match_levels",
    "name_key",
    "output_format",
    "picture_files",
    "picture_format",
    "predictions_for",
    "quoted",
    "read_costs",
    "read_labels",
    "read_picture",
    "read_table",
    "row_notices",
    "scan_table",
    "spell",
    "table_files",
    "to_frame",
    "write_picture",
    "write_predictions",
    "write_table",
]


def __getattr__(name: str) -> Any:
    """`TableModel` needs scikit-learn, which reading a table should not wait for."""
    if name not in ("TableModel", "SAVED_CLASSES"):
        raise AttributeError(f"module 'likely.tables' has no attribute {name!r}")
    from likely.tables._model import TableModel

    saved = Column, DenseEncoder, Scaling, Schema, TableModel, TextEncoder, TreeEncoder, Vocabulary
    return TableModel if name == "TableModel" else saved
