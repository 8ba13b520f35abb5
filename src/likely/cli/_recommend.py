"""`likely recommend`: the items that each user would like best, from ratings or clicks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, load_fitted, write_result
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel
from likely.cli._terminal import aligned, note, progress_bar, say_json, tell
from likely.errors import InputError, counted

_FOUND = "  [default: found by its name]"


def recommend(
    table: options.TableFile,
    *,
    user: Annotated[str | None, Option(metavar="COLUMN", help=f"Who rated or chose.{_FOUND}")] = None,
    item: Annotated[str | None, Option(metavar="COLUMN", help=f"What was rated or chosen.{_FOUND}")] = None,
    rating: Annotated[str | None, Option(metavar="COLUMN", help=f"The ratings.{_FOUND}")] = None,
    clicks: Annotated[
        bool, Option("--clicks", help="Each row is a click or a purchase, with no rating.")
    ] = False,
    users: Annotated[
        Path | None, options.file("A table with a row for each user: its identifier, and columns.")
    ] = None,
    items: Annotated[
        Path | None, options.file("A table with a row for each item: its identifier, and columns.")
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="The length of each list.")] = 10,
    for_users: Annotated[
        list[str] | None,
        Option("--for", metavar="USER", help="List only for this user. Repeat it for several."),
    ] = None,
    similar_to: Annotated[
        list[str] | None,
        Option(metavar="ITEM", help="List the items most like this one instead. Repeat it for several."),
    ] = None,
    using: Annotated[
        Path | None, options.file("A saved model, which serves the users in TABLE without a refit.")
    ] = None,
    files: TablePageAndModel,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """List the unseen items that each user would like best.

    TABLE has a row for each rating, click or purchase. It may also be a saved model (.likely). With a saved
    model, there or as --using, nothing is fitted and only the lists are written, by default to stdout.

    \b
    Examples:
      likely recommend ratings.csv --items films.csv
      likely recommend orders.csv --user customer --item sku --clicks --top 5
      likely recommend ratings-recommended.likely --for 17
      likely recommend ratings-recommended.likely --similar-to Alien
      likely recommend newcomers.csv --using ratings-recommended.likely
      likely predict ratings-recommended.likely pairs.csv
    """
    if for_users and similar_to:
        raise InputError("--for and --similar-to ask for different lists. Give only one of them.")
    is_saved = table.suffix == ".likely"
    if is_saved and (using or users):
        raise InputError("With a saved model as TABLE there are no new users. Leave out --using and --users.")
    if (is_saved or using) and (files.report or files.model or items):
        raise InputError("With a saved model nothing is fitted. Leave out --report, --model and --items.")

    def rows(fitted: Any = None) -> Any:
        from likely.completion import read_log

        return read_log(
            reading.scan(table),
            user=user,
            item=item,
            rating=rating,
            clicks=clicks or (fitted is not None and not fitted.has_ratings),
            trained=(fitted and fitted.pair_names_) or (),
        )

    def lists(fitted: Any) -> dict[str, Any]:
        if similar_to:
            return _rounded(fitted.similarity_columns(similar_to, top))
        return _rounded(fitted.recommendation_columns(for_users, top))

    if is_saved or using:
        output = options.unless_stdout(files.output)
        check_outputs(output, inputs=[table, using, users])
        with limits.applied(), progress_bar("Recommending"):
            fitted, notices = _load(using or table, limits.threads), []
            if using:
                log = rows(fitted)
                fitted = fitted.with_users(log.pairs, log.ratings, users=reading.side_table(users))
                notices = [*log.notices, *fitted.findings_]
            columns = lists(fitted)
        _deliver(columns, output, notices, as_json)
        return
    outputs = files.checked(table, "recommended", inputs=[users, items])
    from likely import Recommender, reports

    with limits.applied(), progress_bar("Recommending"):
        log, fitted = rows(), Recommender(n_jobs=limits.threads, random_state=seed)
        fitted.fit(log.pairs, log.ratings, users=reading.side_table(users), items=reading.side_table(items))
        columns, notices = lists(fitted), [*log.notices, *fitted.findings_]
        page = reports.render_recommendations(fitted, log.pairs.source, notices)
    outputs.write([columns], page, fitted, as_json)
    names = dict(zip(["user", "item", "rating"], [*log.pairs.names, log.rating_name], strict=True))
    counts = {"user": len(fitted.users_), "item": len(fitted.items_), "rating": len(fitted.seen_.items)}
    result = {"users": counts["user"], "items": counts["item"], "pairs": counts["rating"], "columns": names}
    result |= {"n_factors": fitted.n_factors_, "held_out": fitted.held_out_}
    outputs.announce(_summary(fitted, names, counts), result, notices, as_json)


def _summary(fitted: Any, names: dict[str, Any], counts: dict[str, int]) -> list[str]:
    from likely.reports import wording

    taken = [
        f"{wording.counted(counts[role], role)} ({wording.clipped(name)})"
        if name
        else wording.counted(counts[role], "click")
        for role, name in names.items()
    ]
    lines, scores = [f"{taken[0]}, {taken[1]} and {taken[2]}."], fitted.held_out_.values()
    if scores and fitted.has_ratings:
        lines += aligned([["Held out", "Model", "Mean rating"], ["RMSE", *map(wording.number, scores)]])
    elif scores:
        lines += aligned(
            [["Held out", "Model", "Most popular"], ["Recall at 10", *map(wording.percent, scores)]]
        )
    return lines


def _load(path: Path, threads: int | None) -> Any:
    fitted = load_fitted(path, threads)
    if not hasattr(fitted, "recommend"):
        raise InputError(f"{path} was not made by `likely recommend`. Use it with `likely predict`.")
    return fitted


def _rounded(columns: dict[str, Any]) -> dict[str, Any]:
    digits = {"mean": 4, "similarity": 4, "probability": 7}
    return {name: c.astype(float).round(digits[name]) if name in digits else c for name, c in columns.items()}


def _deliver(columns: dict[str, Any], output: Path | None, notices: list[str], as_json: bool) -> None:
    if output is not None or not as_json:
        write_result(columns, output)
    note(*notices)
    n_rows = len(columns["rank"])
    if as_json:
        from likely.reports import records

        lists = None if output else records(columns)
        say_json({"rows": n_rows, "output": output, "lists": lists, "notices": notices})
    elif output is not None:
        tell(f"Wrote {counted(n_rows, 'row')} to {output}")
