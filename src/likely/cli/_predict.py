"""`likely predict`: a row of predictions for each row of a table."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, load_fitted, read_costs, scan, write_result
from likely.cli._terminal import note, progress_bar, say_json, tell


def _level(value: str | float, flag: str) -> float:
    try:
        if 0 < float(value) < 1:
            return float(value)
    except ValueError:
        pass
    raise BadParameter(f"{value} is not a number between 0 and 1, such as 0.9.", param_hint=repr(flag))


def predict(
    model_file: options.ModelFile,
    table: options.TableFile,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            parser=options.path,
            help="A .csv, .parquet, .jsonl or .xlsx file to write.  [default: CSV on stdout]",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="A column of TABLE to copy, beside its identifiers. Repeat it for several."
        ),
    ] = None,
    interval: Annotated[
        float, Option(metavar="LEVEL", help="For numbers: the chance of lying between `lower` and `upper`.")
    ] = 0.9,
    quantiles: Annotated[
        list[str] | None,
        Option(metavar="LEVELS", help="For numbers: quantiles to add, such as 0.1,0.5,0.99."),
    ] = None,
    costs: options.Costs = None,
    abstain: options.Abstain = None,
    explain: Annotated[bool, Option("--explain", help="Add each row's three main reasons.")] = False,
    label_next: Annotated[
        int | None, Option(metavar="N", min=1, help="Write only the N rows that are most worth labelling.")
    ] = None,
    memory: options.Memory = None,
    dask: options.Dask = None,
    threads: options.Threads = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict new rows, with probabilities or intervals.

    Columns are matched by name, and extra ones are ignored. With --costs or --abstain, each row also gets
    the action that has the lowest expected cost.

    \b
    Examples:
      likely predict houses.likely new.csv -o prices.csv
      likely predict houses.likely new.csv --keep street --interval 0.8 --quantiles 0.99
      likely predict churn.likely customers.csv --costs costs.csv
      likely predict species.likely birds.csv --abstain 0.1 --explain
      likely predict species.likely unnamed.csv --label-next 20
    """
    interval = _level(interval, "--interval")
    levels = [_level(level, "--quantiles") for text in quantiles or [] for level in options.listed([text])]
    output = None if output == Path("-") else output
    check_outputs(output, inputs=[model_file, table, costs])
    from likely import compute, tables

    records: list[dict[str, Any]] = []

    def to_records(chunks: Any, _: None) -> None:
        for columns in chunks:
            records.extend(
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            )

    # A bar would be drawn over predictions that go to the terminal.
    bar = progress_bar("Predicting") if output is not None or not sys.stdout.isatty() else nullcontext()
    with bar, compute.memory_limit(memory), compute.threads(threads), compute.cluster(dask):
        asked = {
            name: value for name, value in {"explain": explain, "label_next": label_next}.items() if value
        }
        model = load_fitted(model_file, threads, "explain" if asked else "prediction_columns")
        n_rows, names, notices = tables.write_predictions(
            model,
            model.read_input(table, sheet, encoding, sep)
            if hasattr(model, "read_input")
            else scan(table, sheet, encoding, sep, decimal, dates),
            output,
            to_records if as_json and output is None else write_result,
            interval=interval,
            quantiles=levels,
            costs=read_costs(costs, encoding, decimal),
            abstain=abstain,
            keep=keep or (),
            **asked,
        )
    note(*notices)
    if as_json:
        result = {"rows": n_rows, "columns": names, "output": output, "notices": notices}
        say_json(result | ({"predictions": records} if output is None else {}))
    elif output is not None:
        tell(f"Wrote {n_rows:,} {'prediction' if n_rows == 1 else 'predictions'} to {output}")
