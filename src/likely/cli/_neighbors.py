"""`likely neighbors`: the rows most like each row."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import Outputs
from likely.cli._terminal import note, progress_bar, say_json, tell
from likely.errors import counted

if TYPE_CHECKING:
    from likely.tables import TableStream

_DEFAULT_K, _WORK_OVER_TABLE, _BYTES_OF_A_MATCH = 5, 2, 80


def neighbors(
    table: options.TableFile,
    *,
    like: Annotated[
        Path | None,
        options.file(
            "Find the rows of TABLE that are most like each row of this table.  [default: TABLE's own rows]"
        ),
    ] = None,
    k: Annotated[
        int | None,
        Option(
            "-k", "--neighbors", metavar="N", min=1, help=f"How many for each row.  [default: {_DEFAULT_K}]"
        ),
    ] = None,
    output: options.PrintedOutput = None,
    report: Annotated[
        Path | None,
        options.file("The HTML page.  [default: TABLE-neighbors.html]", "PAGE"),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column not to compare. Repeat it for several.")
    ] = None,
    keep: options.Keep = None,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, manhattan or cosine.")] = "euclidean",
    recall: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="Below 1, a large table is searched faster, finding this share of the nearest.",
        ),
    ] = 1.0,
    limits: Limits,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Find the rows most like each row.

    Numbers, categories, dates and texts are put on one scale, and identifiers are not compared. The result
    has a line for each row and neighbour; rows count from 1, without the header.

    \b
    Examples:
      likely neighbors customers.csv -o similar.csv
      likely neighbors sold.csv --like for_sale.csv -k 3 --drop price --keep price
    """
    output = options.unless_stdout(output)
    report = report or named_after(table, "-neighbors.html")
    check_outputs(output, report, inputs=[table, like])
    from likely import reports
    from likely.neighbors import match_rows

    with progress_bar("Searching"), limits.applied():
        streams = [reading.scan(path) for path in (table, like) if path]
        _require_room(streams, k or _DEFAULT_K)
        data, *queries = (stream.read() for stream in streams)
        kept = [data.find(name, "column to keep") for name in keep or ()]
        matches = match_rows(data, *queries, k=k, drop=drop or (), metric=metric, recall=recall)
        columns, page = matches.columns(kept), reports.render_neighbors(matches)
    Outputs(output, report, None).write([columns], page, None, as_json)
    set_aside = {column.name: column.reason for column in matches.schema.set_aside}
    if set_aside:
        note(f"Not compared, as identifiers or constants: {reports.wording.some(list(set_aside), 8)}.")
    note(*matches.notices)
    n_rows, k = matches.rows.shape
    if as_json:
        result = {"rows": n_rows, "k": k, "recall": matches.recall, "set_aside": set_aside}
        result |= {"columns": list(columns), "output": output, "report": report, "notices": matches.notices}
        if output is None:
            result["neighbors"] = reports.records(columns)
        say_json(result)
        return
    if output is not None:
        tell(f"Wrote {counted(k, 'neighbour')} for {counted(n_rows, 'row')} to {output}")
    tell(f"Report: {report}")


def _require_room(streams: "list[TableStream]", k: int) -> None:
    """The table, any queries (the last stream) and all the matches are held whole."""
    from likely.compute import working_memory

    n_matches = streams[-1].estimated_rows * min(k, streams[0].estimated_rows)
    n_bytes = _WORK_OVER_TABLE * sum(stream.estimated_bytes for stream in streams)
    working_memory(least=n_bytes + _BYTES_OF_A_MATCH * n_matches, job="Comparing these rows")
