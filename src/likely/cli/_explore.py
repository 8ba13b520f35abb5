"""`likely explore`: a first look at any table."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TableAndPage, row_counts
from likely.cli._terminal import progress_bar

if TYPE_CHECKING:
    from likely.mixtures import Exploration

_MOST_LINES = 5


def explore(
    table: options.TableFile,
    *,
    target: Annotated[
        str | None,
        Option(
            "--target", "-t", metavar="COLUMN", help="A column to colour the plots by, and to relate to all."
        ),
    ] = None,
    files: TableAndPage,
    drop: options.Drop = None,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Take a first look at a table.

    The page shows each column's kind, distribution and gaps, a scatter matrix, the strongest dependencies
    and the oddest rows. The result has a line for each column.

    \b
    Examples:
      likely explore houses.csv
      likely explore birds.csv --target species -o columns.xlsx
    """
    outputs = files.checked(table, "explore")
    from likely import reports
    from likely.mixtures import explore_table

    with progress_bar("Reading"), limits.applied():
        data = reading.scan(table)
        found = explore_table(data, target, drop=drop or (), random_state=seed)
        page = reports.render_exploration(found)
    outputs.write([found.columns()], page, None, as_json)
    outputs.announce(_summary(found), _result(found), found.notices, as_json)


def _number(found: "Exploration", row: int) -> int:
    """From 1, in the whole input."""
    return int(found.table.positions[row]) + 1


def _result(found: "Exploration") -> dict[str, Any]:
    from likely.reports import records

    return {
        **row_counts(found.rows),
        "columns": records(found.columns()),
        "dependencies": [pair._asdict() for pair in found.dependencies],
        "odd_rows": [
            {
                "row": _number(found, odd.row),
                "surprise": odd.surprise,
                "cells": [cell._asdict() for cell in odd.cells],
            }
            for odd in found.odd_rows
        ],
    }


def _summary(found: "Exploration") -> list[str]:
    from likely.reports import column_kinds, how_odd, wording

    clipped = wording.clipped
    lines = [f"{found.rows.n_rows:,} rows; {column_kinds(found)}."]
    gapped = sorted((each for each in found.profiles if each.n_blank), key=lambda each: -each.n_blank)
    sections = {
        "Most gaps": [
            f"{wording.percent(each.n_blank / len(found.table)):>6}  {clipped(each.name)}" for each in gapped
        ],
        f"Most related to {clipped(found.target)}": [
            f"{pair.strength:6.2f}  {clipped(pair.first)}" for pair in found.with_target
        ],
        "Strongest dependencies": [
            f"{pair.strength:6.2f}  {clipped(pair.first)} and {clipped(pair.second)}"
            for pair in found.dependencies
        ],
        "Oddest rows, each cell against rows that are otherwise alike": [
            f"{_number(found, odd.row):6}  "
            + "; ".join(
                f"{clipped(c.column)} {clipped(c.value) or 'blank'} is {how_odd(found, c)}" for c in odd.cells
            )
            for odd in found.odd_rows
        ],
    }
    for title, items in sections.items():
        if items:
            lines += ["", f"{title}:", *items[:_MOST_LINES]]
    return lines
