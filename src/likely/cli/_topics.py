"""`likely topics`: what a set of documents is about."""

from typing import Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel, row_counts
from likely.cli._terminal import progress_bar


def topics(
    table: options.TableFile,
    *,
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
    files: TablePageAndModel,
    drop: options.Drop = None,
    keep: options.Keep = None,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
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
    outputs = files.checked(table, "topics")
    from likely import reports
    from likely.factors import find_topics
    from likely.reports import wording

    with limits.applied():
        with progress_bar("Counting words"):
            data = reading.scan(table)
            found = find_topics(
                data, text=text or (), n_topics=k, drop=drop or (), keep=keep or (), random_state=seed
            )
            page = reports.render_topics(found)
        outputs.write(found.all_columns(), page, found.finder, as_json)
    shares = found.finder.model.shares_
    tops = [[word for word, _ in top] for top in found.top_words(8)]
    summary = [f"{wording.counted(len(tops), 'topic')} in {wording.counted(found.rows.n_rows, 'document')}."]
    for number, (share, top) in enumerate(zip(shares, tops, strict=True), 1):
        summary.append(f"{number:4} {wording.percent(share):>6}  {wording.some(top, 8)}")
    listed = [{"share": share, "words": top} for share, top in zip(shares, tops, strict=True)]
    outputs.announce(summary, {**row_counts(found.rows), "topics": listed}, found.notices, as_json)
