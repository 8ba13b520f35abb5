"""`likely predict`: a row of predictions for each row of a table."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, load_fitted, read, read_costs, write_result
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
    with progress_bar("Predicting"):
        asked = {
            name: value for name, value in {"explain": explain, "label_next": label_next}.items() if value
        }
        model = load_fitted(model_file, threads, "explain" if asked else "prediction_columns")
        cost_table = read_costs(costs, encoding, decimal)
        predictions = model.prediction_columns(
            read(table, sheet, encoding, sep, decimal, dates),
            interval=interval,
            quantiles=levels,
            costs=cost_table,
            abstain=abstain,
            keep=keep or (),
            **asked,
        )
    columns = predictions.columns
    n_rows = len(next(iter(columns.values())))
    if output is not None or not as_json:
        write_result(columns, output)
    note(*predictions.notices)
    if as_json:
        result = {"rows": n_rows, "columns": list(columns), "output": output, "notices": predictions.notices}
        if output is None:
            rows = zip(*columns.values(), strict=True)
            result["predictions"] = [dict(zip(columns, row, strict=True)) for row in rows]
        say_json(result)
    elif output is not None:
        tell(f"Wrote {n_rows:,} {'prediction' if n_rows == 1 else 'predictions'} to {output}")
