"""`likely explore`: a first look at any table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli import _structure as structure
from likely.cli._files import check_outputs, named_after, scan, write_result, writing_page
from likely.cli._terminal import note, progress_bar, say, say_json, tell

if TYPE_CHECKING:
    from likely.mixtures import Exploration

_MOST_LINES = 5


def explore(
    table: options.TableFile,
    target: Annotated[
        str | None,
        Option(
            "--target", "-t", metavar="COLUMN", help="A column to colour the plots by, and to relate to all."
        ),
    ] = None,
    output: structure.Output = None,
    report: structure.Report = None,
    drop: structure.Drop = None,
    memory: options.Memory = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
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
    output = None if output == Path("-") else output or named_after(table, "-explore.csv")
    report = report or named_after(table, "-explore.html")
    check_outputs(output, report, inputs=[table])
    from likely import reports
    from likely.mixtures import explore_table

    with progress_bar("Reading"), structure.limits(threads, memory):
        data = scan(table, sheet, encoding, sep, decimal, dates)
        found = explore_table(data, target, drop=drop or (), random_state=seed)
        page = reports.render_exploration(found)
    with writing_page(report, page):
        if output is not None or not as_json:
            write_result(found.columns(), output)
    note(*found.notices)
    if as_json:
        say_json(_result(found) | {"output": output, "report": report, "notices": found.notices})
    elif output is None:
        tell(*_summary(found), "", f"Report: {report}")
    else:
        say(*_summary(found), "", f"Table:  {output}", f"Report: {report}")


def _number(found: "Exploration", row: int) -> int:
    """From 1, in the whole input."""
    return int(found.table.positions[row]) + 1


def _result(found: "Exploration") -> dict[str, Any]:
    columns = found.columns()
    return {
        **structure.row_counts(found.rows),
        "columns": [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)],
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
    from likely.reports import column_kinds, wording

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
            + "; ".join(f"{clipped(c.column)} {clipped(c.value)} is {c.how}" for c in odd.cells)
            for odd in found.odd_rows
        ],
    }
    for title, items in sections.items():
        if items:
            lines += ["", f"{title}:", *items[:_MOST_LINES]]
    return lines
