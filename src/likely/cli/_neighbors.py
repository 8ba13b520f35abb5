"""`likely neighbors`: the rows most like each row."""

from pathlib import Path
from typing import Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after, read, write_result, writing_page
from likely.cli._terminal import note, progress_bar, say_json, tell


def neighbors(
    table: options.TableFile,
    like: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            parser=options.path,
            help="Find the rows of TABLE that are most like each row of this table.  [default: TABLE's own rows]",
        ),
    ] = None,
    k: Annotated[
        int | None,
        Option("-k", "--neighbors", metavar="N", min=1, help="How many for each row.  [default: 5]"),
    ] = None,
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
    report: Annotated[
        Path | None,
        Option(metavar="PAGE", parser=options.path, help="The HTML page.  [default: TABLE-neighbors.html]"),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column not to compare. Repeat it for several.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to copy, beside the identifiers. Repeat it for several."),
    ] = None,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, manhattan or cosine.")] = "euclidean",
    recall: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="Below 1, a large table is searched faster, finding this share of the nearest.",
        ),
    ] = 1.0,
    threads: options.Threads = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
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
    output = None if output == Path("-") else output
    report = report or named_after(table, "-neighbors.html")
    check_outputs(output, report, inputs=[table, like])
    from likely import compute, reports
    from likely.neighbors import match_rows

    with progress_bar("Searching"), compute.threads(threads):
        data = read(table, sheet, encoding, sep, decimal, dates)
        queries = like and read(like, sheet, encoding, sep, decimal, dates)
        kept = [data.find(name) for name in keep or ()]
        matches = match_rows(data, queries, k=k, drop=drop or (), metric=metric, recall=recall)
        columns, page = matches.columns(kept), reports.render_neighbors(matches)
    with writing_page(report, page):
        if output is not None or not as_json:
            write_result(columns, output)
    set_aside = {column.name: column.reason for column in matches.schema.set_aside}
    if set_aside:
        note(f"Not compared, as identifiers or constants: {reports.wording.some(list(set_aside), 8)}.")
    note(*matches.notices)
    n_rows, k = matches.rows.shape
    if as_json:
        result = {"rows": n_rows, "k": k, "recall": matches.recall, "set_aside": set_aside}
        result |= {"columns": list(columns), "output": output, "report": report, "notices": matches.notices}
        if output is None:
            lines = zip(*columns.values(), strict=True)
            result["neighbors"] = [dict(zip(columns, line, strict=True)) for line in lines]
        say_json(result)
        return
    if output is not None:
        counted = reports.wording.counted
        tell(f"Wrote {counted(k, 'neighbour')} for {counted(n_rows, 'row')} to {output}")
    tell(f"Report: {report}")
