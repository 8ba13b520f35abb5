"""`likely impute`: the table with its blank cells filled in."""

import warnings
from typing import Annotated

from typer import BadParameter, Option

from likely.cli import _options as options
from likely.cli import _structure as structure
from likely.cli._files import read
from likely.cli._terminal import aligned, progress_bar

_MOST_LINES = 10
_TYPED_FORMATS = (".parquet", ".pq", ".xlsx", ".json", ".jsonl", ".ndjson")


def impute(
    table: options.TableFile,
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
            metavar="N", min=1, help="Write N completed copies, drawn at random, instead of best guesses."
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
    output: structure.Output = None,
    report: structure.Report = None,
    model: structure.Model = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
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
    if interval is not None and not 0 < interval < 1:
        raise BadParameter(
            f"{interval} is not a number between 0 and 1, such as 0.9.", param_hint="'--interval'"
        )
    outputs = structure.Outputs.checked(table, "imputed", output, report, model)
    from likely import Imputer, reports, tables

    as_text = outputs.output is None or tables.output_format(outputs.output)[0] not in _TYPED_FORMATS
    with progress_bar("Filling the blanks"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The blanks of")  # they are among the findings
        data = read(table, sheet, encoding, sep, decimal, dates)
        fitted = Imputer(
            categorical=categorical or (), drop=drop or (), n_jobs=threads, random_state=seed
        ).fit(data)
        level = interval or (0.9 if mark else None)
        columns, _ = fitted.filled_columns(data, interval=level, n_draws=draws, as_text=as_text)
        page = reports.render_imputation(fitted, data)
    outputs.write([columns], page, fitted, as_json)
    words, counts = reports.wording, {name: n for name, n in fitted.n_blanks_.items() if n}
    summary = [
        f"Filled {words.counted(sum(counts.values()), 'cell')} in {words.counted(len(counts), 'column')}."
    ]
    emptiest = [
        [words.clipped(name), f"{counts[name]:,}", words.percent(fitted.held_out_[name].gain)]
        for name in sorted(counts, key=lambda name: -counts[name])[:_MOST_LINES]
    ]
    if emptiest:
        summary += aligned([["Column", "Filled", "Less error than a plain guess"], *emptiest])
    result = {
        "rows": len(data),
        "filled": counts,
        "held_out": {name: skill._asdict() for name, skill in fitted.held_out_.items()},
        "unfilled": fitted.unfilled_,
    }
    outputs.announce(summary, result, fitted.findings_, as_json)
