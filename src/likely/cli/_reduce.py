"""`likely reduce`: many columns as a few components."""

import re
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from likely.cli import _options as options
from likely.cli._files import write_result
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel, row_counts
from likely.cli._terminal import progress_bar

_MOST_LINES = 10


def reduce(
    table: options.TableFile,
    *,
    k: Annotated[
        int | None,
        Option("-k", "--components", metavar="N", min=1, help="How many.  [default: by the evidence]"),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="pca, factors (factor analysis) or ica (independent components).")
    ] = "pca",
    files: TablePageAndModel,
    drop: options.Drop = None,
    keep: options.Keep = None,
    loadings: Annotated[Path | None, options.file("Also write the loadings, as a table.")] = None,
    color: Annotated[
        str | None,
        Option("--color", "--colour", metavar="COLUMN", help="A column to colour the map by, not to use."),
    ] = None,
    scale: Annotated[
        bool | None,
        Option("--scale/--no-scale", help="Put the columns on one scale.  [default: unless pictures]"),
    ] = None,
    shape: Annotated[
        str | None,
        Option(metavar="HxW", help="Each row is a picture of this size.  [default: squares are found]"),
    ] = None,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Sum up many columns in a few components.

    Numbers, categories and dates are used, and may have gaps. The result has each row's scores.

    \b
    Examples:
      likely reduce wines.csv --color variety
      likely reduce survey.csv --method factors --loadings loadings.csv
      likely reduce faces.csv --shape 112x92 -k 20
      likely predict wines-components.likely new.csv
    """
    sides = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX×,]\s*([0-9]{1,6})\s*", shape or "")
    if shape is not None and not sides:
        raise BadParameter(f"{shape} is not a height and width, such as 28x28.", param_hint="'--shape'")
    outputs = files.checked(table, "components", loadings)
    from likely import reports
    from likely.factors import METHODS, reduce_table
    from likely.reports import wording

    with limits.applied():
        with progress_bar("Reducing"):
            found = reduce_table(
                reading.scan(table),
                method=method,
                n_components=k,
                drop=drop or (),
                keep=keep or (),
                color=color,
                scale=scale,
                shape=[int(side) for side in sides.groups()] if sides else None,
                random_state=seed,
            )
            page = reports.render_reduction(found)
        outputs.write(found.all_columns(), page, found.reducer, as_json)
    if loadings is not None:
        write_result(found.loading_columns(), loadings)
    k = len(found.explained)
    summary = [
        f"{wording.percent(found.explained.sum())} of the variance is in {wording.counted(k, METHODS[method])}."
    ]
    for j, share in enumerate(found.explained[:_MOST_LINES]):
        strongest = (f"{wording.clipped(name, 28)} {value:+.2f}" for name, value in found.strongest(j, 3))
        summary.append(f"{j + 1:4} {wording.percent(share):>6}  {', '.join(strongest)}")
    result = {
        **row_counts(found.rows),
        "method": method,
        "components": k,
        "variance_explained": found.explained,
        "columns": found.reducer.names,
    }
    outputs.announce(summary, result, found.notices, as_json)
