"""`likely predict`: a row of predictions for each row of a table."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, load_fitted, write_result
from likely.cli._groups import Limits, Reading
from likely.cli._terminal import note, progress_bar, say_json, tell
from likely.errors import InputError, counted


def predict(
    model_file: options.ModelFile,
    table: options.TableFile,
    *,
    output: options.PrintedOutput = None,
    keep: options.Keep = None,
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
    limits: Limits,
    dask: options.Dask = None,
    reading: Reading,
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
    interval = options.level(interval, "--interval")
    levels = [
        options.level(level, "--quantiles") for text in quantiles or [] for level in options.listed([text])
    ]
    output = options.unless_stdout(output)
    check_outputs(output, inputs=[model_file, table, costs])
    from likely import compute, tables

    asked = {name: value for name, value in {"explain": explain, "label_next": label_next}.items() if value}
    records: list[dict[str, Any]] = []
    actions: Counter[str] = Counter()

    def write(chunks: Iterable[dict[str, Any]], path: Path | None) -> None:
        if costs or abstain is not None:
            chunks = _counting(chunks, actions)
        if as_json and path is None:
            from likely import reports

            records.extend(chain.from_iterable(map(reports.records, chunks)))
        else:
            write_result(chunks, path)

    # A bar would be drawn over predictions that go to the terminal.
    bar = progress_bar("Predicting") if output is not None or not sys.stdout.isatty() else nullcontext()
    with bar, limits.applied(), compute.cluster(dask):
        model = load_fitted(model_file, limits.threads)
        if asked and not hasattr(model, "explain"):
            raise InputError(
                f"{model_file} was not made by `likely fit`. Leave out --explain and --label-next."
            )
        n_rows, names, notices = tables.write_predictions(
            model,
            model.read_input(table, reading.sheet, reading.encoding, reading.sep)
            if hasattr(model, "read_input")
            else reading.scan(table),
            output,
            write,
            interval=interval,
            quantiles=levels,
            costs=reading.costs(costs),
            abstain=abstain,
            keep=keep or (),
            **asked,
        )
    note(*notices)
    abstained = None if abstain is None else actions["abstain"]
    if as_json:
        result = {"rows": n_rows, "columns": names, "output": output, "notices": notices}
        result |= {"abstained": abstained, "actions": actions if costs else None}
        say_json(result | ({"predictions": records} if output is None else {}))
        return
    if output is not None:
        tell(f"Wrote {counted(n_rows, 'prediction')} to {output}")
    if costs and actions:
        tell(f"Actions: {', '.join(f'{action} {n:,}' for action, n in actions.most_common())}")
    if abstained is not None:
        noun = "row" if actions.total() == n_rows else "answer"  # a row has an answer for each target
        tell(f"Abstained on {abstained:,} of {counted(actions.total(), noun)}")


def _counting(chunks: Iterable[dict[str, Any]], actions: Counter[str]) -> Iterator[dict[str, Any]]:
    """The chunks, with each target's actions added to `actions`. Numbers, which need not repeat, count as one."""
    for columns in chunks:
        # A copied column, such as `transaction`, has no expected loss after it.
        for name, following in pairwise(columns):
            if name.endswith("action") and following == name.removesuffix("action") + "expected_loss":
                actions.update("a number" if isinstance(a, float) else str(a) for a in columns[name].tolist())
        yield columns
