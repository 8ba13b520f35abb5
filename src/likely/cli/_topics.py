"""`likely topics`: what a set of documents is about."""

from typing import Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli import _structure as structure
from likely.cli._files import scan
from likely.cli._terminal import progress_bar


def topics(
    table: options.TableFile,
    text: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column of text to read. Repeat it for several.  [default: all free text]",
        ),
    ] = None,
    k: Annotated[
        int | None,
        Option("-k", "--topics", metavar="N", min=1, help="How many.  [default: by held-out likelihood]"),
    ] = None,
    output: structure.Output = None,
    report: structure.Report = None,
    model: structure.Model = None,
    drop: structure.Drop = None,
    keep: structure.Keep = None,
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
    """Find the topics of documents.

    TABLE has a column of text, or a column of counts for each word, or is a folder of text files. The result
    has each document's main topic and its share of every topic.

    \b
    Examples:
      likely topics reviews.csv --text comment
      likely topics letters/ -k 8
      likely predict reviews-topics.likely new.csv
    """
    outputs = structure.Outputs.checked(table, "topics", output, report, model)
    from likely import reports
    from likely.factors import find_topics

    with structure.limits(threads, memory):
        with progress_bar("Counting words"):
            data = scan(table, sheet, encoding, sep, decimal, dates)
            found = find_topics(
                data, text=text or (), n_topics=k, drop=drop or (), keep=keep or (), random_state=seed
            )
            page = reports.render_topics(found)
        outputs.write(found.all_columns(), page, found.finder, as_json)
    words, shares = reports.wording, found.finder.model.shares_
    tops = [[word for word, _ in top] for top in found.top_words(8)]
    summary = [f"{words.counted(len(tops), 'topic')} in {words.counted(found.rows.n_rows, 'document')}."]
    for number, (share, top) in enumerate(zip(shares, tops, strict=True), 1):
        summary.append(f"{number:4} {words.percent(share):>6}  {words.some(top, 8)}")
    listed = [{"share": share, "words": top} for share, top in zip(shares, tops, strict=True)]
    outputs.announce(summary, {**structure.row_counts(found.rows), "topics": listed}, found.notices, as_json)
