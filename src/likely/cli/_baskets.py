"""`likely baskets`: which items go together, and what else a basket probably holds."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from likely.cli import _options as options
from likely.cli import _structure as structure
from likely.cli._terminal import aligned, progress_bar

_MOST_LINES = 10


def baskets(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            parser=options.path,
            help="One basket a line, (basket, item) rows, or a table of 0 and 1; or - for stdin.",
        ),
    ],
    min_support: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The least share of baskets that hold an itemset.  [default: 0.001, or more to stay small]",
        ),
    ] = None,
    min_confidence: Annotated[
        float, Option(metavar="SHARE", help="The least share of a rule's baskets in which it comes true.")
    ] = 0.1,
    max_size: Annotated[int | None, Option(metavar="N", help="The most items in an itemset or rule.")] = None,
    alpha: Annotated[
        float, Option(metavar="CHANCE", help="The accepted chance that any significant rule is false.")
    ] = 0.05,
    itemsets: Annotated[
        str | None, Option(metavar="KIND", help="List all, closed or maximal itemsets, instead of rules.")
    ] = None,
    given: Annotated[
        list[str] | None,
        Option(metavar="ITEM", help="Say what else a basket with this item holds. Repeat it for several."),
    ] = None,
    layout: Annotated[
        str | None, Option(metavar="NAME", help="lines, pairs or table, if the layout is unclear.")
    ] = None,
    basket: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column that names each row's basket. Repeat it for several."),
    ] = None,
    item: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that names each row's item.")
    ] = None,
    output: structure.Output = None,
    report: structure.Report = None,
    model: structure.Model = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    sep: options.Sep = None,
    as_json: options.AsJson = False,
) -> None:
    """Find which items go together in baskets.

    The result has a line for each rule, such as "baskets with tea tend to hold milk". Those that pass a test
    against chance come first. The model says what else a partly filled basket probably holds.

    \b
    Examples:
      likely baskets groceries.csv
      likely baskets groceries.csv --given flour --given sugar
      likely baskets sales.csv --basket InvoiceNo --item Description
      likely baskets groceries.csv --itemsets closed --min-support 0.01 -o sets.csv
    """
    outputs = structure.Outputs.checked(table, "baskets", output, report, model)
    from likely import compute, reports
    from likely.baskets import analyse_baskets, read_baskets

    with progress_bar("Reading baskets"), compute.threads(threads):
        data = read_baskets(
            table, layout=layout, basket=basket, item=item, sheet=sheet, encoding=encoding, sep=sep
        )
        found = analyse_baskets(
            data,
            "auto" if min_support is None else min_support,
            min_confidence,
            kind=itemsets,
            max_size=max_size,
            alpha=alpha,
            random_state=seed,
        )
        suggested, notices = _suggestions(found.model, given) if given else ([], [])
        columns, page = found.columns(), reports.render_baskets(found)
    outputs.write([columns], page, found.model, as_json)
    words = reports.wording
    summary = _summary(found, columns, words)
    if suggested:
        lines = [[words.clipped(row["item"]), words.percent(row["chance"])] for row in suggested]
        summary += ["", *aligned([[f"With {words.some(given or [])}", "Chance"], *lines])]
    result = {
        "baskets": len(data),
        "items": len(data.items),
        "layout": data.layout,
        "min_count": found.min_count,
        "itemsets": len(found.itemsets["count"]),
        "rules": found.rules and len(found.rules["count"]),
        "significant": found.rules and found.n_significant,
        "suggestions": suggested,
    }
    outputs.announce(summary, result, [*data.notices, *notices], as_json)


def _suggestions(model: Any, given: list[str]) -> tuple[list[dict[str, Any]], list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = model.suggest([set(given)], _MOST_LINES)
    return table[["item", "chance"]].to_dict("records"), [str(warning.message) for warning in caught]


def _summary(found: Any, columns: dict[str, Any], words: Any) -> list[str]:
    data, kind = found.data, "itemset" if found.kind == "all" else f"{found.kind} itemset"
    summary = [
        f"{words.counted(len(data), 'basket')} of {words.counted(len(data.items), 'item')} (--layout {data.layout}).",
        f"{words.counted(len(found.itemsets['count']), kind)} in at least {words.counted(found.min_count, 'basket')}.",
    ]
    if found.rules is None:
        heading = ["Commonest", "Baskets", "Support"]
        lines = [
            [words.clipped(items, 70), f"{count:,}", words.percent(support)]
            for items, count, support in zip(
                columns["itemset"][:_MOST_LINES], columns["count"], columns["support"], strict=False
            )
        ]
    else:
        n_rules = words.counted(len(columns["count"]), "rule")
        summary.append(f"{n_rules}, of which {found.n_significant:,} passed the test against chance.")
        heading = ["Strongest", "Baskets", "Confidence", "Lift"]
        lines = [
            [
                f"{words.clipped(columns['antecedent'][i], 46)} → {words.clipped(columns['consequent'][i], 30)}",
                f"{columns['count'][i]:,}",
                words.percent(columns["confidence"][i]),
                words.number(columns["lift"][i]),
            ]
            for i in range(min(_MOST_LINES, found.n_significant))
        ]
    return [*summary, *aligned([heading, *lines])] if lines else summary
