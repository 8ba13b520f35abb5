"""`likely baskets`: which items go together, and what else a basket probably holds."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from likely.cli import _options as options
from likely.cli._groups import Dialect, Limits
from likely.cli._outputs import TablePageAndModel
from likely.cli._terminal import aligned, progress_bar
from likely.errors import counted

_MOST_LINES = 10
_MEMORY_OVER_FILE = 6


def baskets(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            parser=options.path,
            help="One basket a line, (basket, item) rows, or a table of 0 and 1; or - for stdin.",
        ),
    ],
    *,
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
    files: TablePageAndModel,
    limits: Limits,
    seed: options.Seed = 0,
    dialect: Dialect,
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
    outputs = files.checked(table, "baskets")
    from likely import reports
    from likely.baskets import analyse_baskets, read_baskets
    from likely.reports import wording

    with progress_bar("Reading baskets"), limits.applied():
        _require_room(table)
        data = read_baskets(table, layout=layout, basket=basket, item=item, **vars(dialect))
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
    summary = _summary(found, columns)
    if suggested:
        lines = [[wording.clipped(row["item"]), wording.percent(row["chance"])] for row in suggested]
        summary += ["", *aligned([[f"With {wording.some(given or [])}", "Chance"], *lines])]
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


def _require_room(table: Path) -> None:
    """The baskets are held whole. What is found in them is checked against the memory as it grows."""
    from likely.compute import working_memory
    from likely.tables import table_files

    n_bytes = sum(part.stat().st_size for part in table_files(table) if part.is_file())
    working_memory(least=_MEMORY_OVER_FILE * n_bytes, job="Reading these baskets")


def _suggestions(model: Any, given: list[str]) -> tuple[list[dict[str, Any]], list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = model.suggest([set(given)], _MOST_LINES)
    return table[["item", "chance"]].to_dict("records"), [str(warning.message) for warning in caught]


def _summary(found: Any, columns: dict[str, Any]) -> list[str]:
    from likely.reports import records, wording

    first = records({name: values[:_MOST_LINES] for name, values in columns.items()})
    data, kind = found.data, "itemset" if found.kind == "all" else f"{found.kind} itemset"
    summary = [
        f"{counted(len(data), 'basket')} of {counted(len(data.items), 'item')} (--layout {data.layout}).",
        f"{counted(len(found.itemsets['count']), kind)} in at least {counted(found.min_count, 'basket')}.",
    ]
    if found.rules is None:
        heading = ["Commonest", "Baskets", "Support"]
        lines = [
            [wording.clipped(row["itemset"], 70), f"{row['count']:,}", wording.percent(row["support"])]
            for row in first
        ]
    else:
        n_rules = counted(len(columns["count"]), "rule")
        summary.append(f"{n_rules}, of which {found.n_significant:,} passed the test against chance.")
        heading = ["Strongest", "Baskets", "Confidence", "Lift"]
        lines = [
            [
                f"{wording.clipped(rule['antecedent'], 46)} → {wording.clipped(rule['consequent'], 30)}",
                f"{rule['count']:,}",
                wording.percent(rule["confidence"]),
                wording.number(rule["lift"]),
            ]
            for rule in first[: found.n_significant]
        ]
    return [*summary, *aligned([heading, *lines])] if lines else summary
