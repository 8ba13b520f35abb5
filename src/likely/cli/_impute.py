"""`likely impute`: the table with its blank cells filled in."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel
from likely.cli._terminal import aligned, progress_bar

_MOST_LINES, _MOST_DRAWS, _MOST_LEARNED_FROM = 10, 1000, 200_000
_TYPED_FORMATS = (".parquet", ".pq", ".xlsx", ".json", ".jsonl", ".ndjson")


def impute(
    table: options.TableFile,
    *,
    mark: Annotated[
        bool,
        Option(
            "--mark", help="Beside each filled cell, give its interval, or its probability if a category."
        ),
    ] = False,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="The chance that a marked interval holds the value.  [default: 0.9]"),
    ] = None,
    draws: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=_MOST_DRAWS,
            help="Write N completed copies, drawn at random, instead of best guesses.",
        ),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column of numbers that are codes. Repeat it for several."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column to copy as it is, neither used nor filled. Repeat it for several.",
        ),
    ] = None,
    files: TablePageAndModel,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Fill in the blank cells of a table, and say how sure each is.

    A number gets its expected value and a category its likeliest one, given the rest of the row. Every known
    cell stays as it was written. Best guesses vary less than real values, so for statistics use --draws.

    \b
    Examples:
      likely impute survey.csv
      likely impute survey.csv --mark -o filled.xlsx
      likely impute survey.csv --draws 20 --categorical postcode
      likely predict survey-imputed.likely new.csv
    """
    level = options.level(interval, "--interval") if interval is not None else 0.9 if mark else None
    outputs = files.checked(table, "imputed")
    from likely import Imputer, reports, tables
    from likely.reports import wording

    as_text = outputs.output is None or tables.output_format(outputs.output)[0] not in _TYPED_FORMATS
    with limits.applied():
        with progress_bar("Reading"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The blanks of")  # they are among the findings
            stream = reading.scan(table)
            sample, chunks = tables.in_chunks(stream, _MOST_LEARNED_FROM)
            fitted = Imputer(
                categorical=categorical or (), drop=drop or (), n_jobs=limits.threads, random_state=seed
            )
            fitted.fit(sample)
            n_rows = chunks.n_rows if isinstance(chunks, tables.TableStream) else len(sample)
            if n_rows > len(sample):
                fitted.recount(chunks)
                fitted.findings_.append(f"The model learned from {len(sample):,} of the {n_rows:,} rows.")
            page = reports.render_imputation(fitted, sample, n_rows)
        filled = fitted.filled_chunks(chunks, interval=level, n_draws=draws, as_text=as_text)
        outputs.write(_reported(filled, n_rows * (draws or 1)), page, fitted, as_json)
    counts = {name: n for name, n in fitted.n_blanks_.items() if n}
    summary = [
        f"Filled {wording.counted(sum(counts.values()), 'cell')} in {wording.counted(len(counts), 'column')}."
    ]
    emptiest = [
        [wording.clipped(name), f"{counts[name]:,}", wording.percent(fitted.held_out_[name].gain)]
        for name in sorted(counts, key=lambda name: -counts[name])[:_MOST_LINES]
    ]
    if emptiest:
        summary += aligned([["Column", "Filled", "Less error than a plain guess"], *emptiest])
    result = {
        "rows": n_rows,
        "rows_learned_from": len(sample),
        "filled": counts,
        "held_out": {name: skill._asdict() for name, skill in fitted.held_out_.items()},
        "unfilled": fitted.unfilled_,
    }
    outputs.announce(summary, result, fitted.findings_, as_json)


def _reported(chunks: Iterable[dict[str, Any]], n_rows: int) -> Iterator[dict[str, Any]]:
    from likely.compute import progress

    n_done = 0
    for columns in chunks:
        yield columns
        n_done += len(next(iter(columns.values())))
        progress("Filling the blanks", n_done / n_rows)
