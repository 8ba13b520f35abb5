"""`likely graph`: which columns depend on each other directly."""

from typing import Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel, row_counts
from likely.cli._terminal import aligned, progress_bar

_MOST_LINES = 10


def graph(
    table: options.TableFile,
    *,
    alpha: Annotated[
        float | None,
        Option(
            metavar="PENALTY",
            help="From 0.0001 to 1; more leaves fewer links.  [default: by held-out likelihood]",
        ),
    ] = None,
    files: TablePageAndModel,
    drop: options.Drop = None,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Find which columns depend on each other directly.

    Two columns are linked if they still move together once all the others are known. The result has a line
    for each link, the strongest first. A link does not say which causes which.

    \b
    Examples:
      likely graph proteins.csv
      likely graph survey.csv --drop age --alpha 0.1 -o links.csv
      likely predict proteins-graph.likely new.csv
    """
    outputs = files.checked(table, "graph")
    from likely import reports
    from likely.graphs import find_network
    from likely.reports import wording

    with limits.applied():
        with progress_bar("Linking columns"):
            data = reading.scan(table)
            found = find_network(data, alpha=alpha, drop=drop or (), random_state=seed)
            columns, page = found.columns(), reports.render_network(found)
        outputs.write([columns], page, found.fitted, as_json)
    names, notices = found.fitted.names, found.notices
    if found.left_out:
        left_out = wording.some(found.left_out)
        notices = [*notices, f"Left out, as free text or with one known value: {left_out}."]
    strongest = [
        [
            f"{wording.clipped(names[a])} – {wording.clipped(names[b])}",
            f"{value:+.2f}" if signed else f"{value:.2f}",
        ]
        for a, b, value, signed in zip(
            found.source[:_MOST_LINES], found.target, found.partial, found.signed, strict=False
        )
    ]
    summary = [f"{wording.counted(len(found.source), 'link')} among {len(names):,} columns."]
    if strongest:
        summary += aligned([["Strongest", "Partial correlation"], *strongest])
    result = {
        **row_counts(found.rows),
        "columns": names,
        "links": len(found.source),
        "alpha": found.fitted.model.alpha_,
    }
    outputs.announce(summary, result, notices, as_json)
