"""`likely fit`: from a table to a model file and a page."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from likely.cli import _options as options
from likely.cli._budget import seconds_for_fitting
from likely.cli._files import check_outputs, named_after, writing_page
from likely.cli._groups import Limits, Reading
from likely.cli._scores import rows_line, score_lines, scores_json, target_lines
from likely.cli._terminal import note, progress_bar, say, say_json

_MOST_REASONS = 6


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise BadParameter("give a number of seconds above 0.")
    return seconds


def fit(
    table: options.TableFile,
    *,
    target: Annotated[
        list[str] | None,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict. Repeat it for several. A folder of documents or pictures needs none.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        options.output("The model file.  [default: the table's name, .likely]"),
    ] = None,
    report: Annotated[
        Path | None,
        options.file("The HTML page.  [default: the table's name, .html]", "PAGE"),
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="KIND", help="class, ordinal, multilabel, real or count.  [default: inferred]"),
    ] = None,
    order: Annotated[
        list[str] | None,
        Option(metavar="LEVELS", help="The target's levels, lowest first: low,medium,high. Or repeat it."),
    ] = None,
    drop: options.Drop = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Rows that share this value, such as a customer, are held out together."
        ),
    ] = None,
    time_column: Annotated[
        str | None,
        Option("--time", metavar="COLUMN", help="Score only on rows later than those learned from."),
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="How much each row counts.")] = None,
    families: Annotated[
        list[str] | None,
        Option(
            "--families",
            "--family",
            metavar="NAMES",
            help="The kinds of model to try, such as linear,boosted.  [default: those that suit the table]",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", callback=_positive, help="A time limit for the whole command."),
    ] = None,
    limits: Limits,
    dask: options.Dask = None,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Learn to predict a column; write a model and a report.

    Several kinds of model are tried, blended and calibrated, and the result is scored on rows that were
    held out from it.

    \b
    Examples:
      likely fit houses.csv --target price
      likely fit churn.xlsx --target left --drop exit_survey --group customer --budget 30
      likely fit survey.csv --target rating --order low,medium,high
      likely fit songs.csv --target happy --target calm --target loud
      likely fit emails/        (a folder of documents or pictures, one subfolder for each class)
    """
    started = time.monotonic()
    output, report = output or named_after(table, ".likely"), report or named_after(table, ".html")
    check_outputs(output, report, inputs=[table])
    with progress_bar("Reading the table"):
        data = reading.scan(table)
        from likely import auto, reports

        if budget is not None:
            budget = seconds_for_fitting(started + budget, n_targets=len(target or ()))
        model = auto.fit(
            data,
            target[0] if target and len(target) == 1 else target,
            task=task,
            drop=drop or (),
            group=group,
            time=time_column,
            weight=weight,
            order=options.listed(order) or None,
            families=options.listed(families) or None,
            budget=budget,
            memory=limits.memory,
            dask=dask,
            n_jobs=limits.threads,
            random_state=seed,
        )
        with writing_page(report, reports.render_report(model)):
            model.save(output)
    if as_json:
        note(*model.findings_)
        say_json(_json(model) | {"model": output, "report": report, "seconds": time.monotonic() - started})
    else:
        # The summary itself starts with any leak, which is the first finding.
        note(*(model.findings_[1:] if model.leak_ else model.findings_))
        say(*_summary(model), "", f"Model:  {output}", f"Report: {report}")


def _summary(model: Any) -> list[str]:
    from likely.reports import wording

    lines = [
        *([model.findings_[0], ""] if model.leak_ else []),
        f"Target:  {wording.some([target.name for target in model.targets_])}",
        f"Task:    {wording.task(model)}",
        f"Rows:    {rows_line(model.n_rows_, model.n_blank_)}",
        f"Columns: {len(model.schema_.used):,} used",
    ]
    reasons = list(wording.set_aside(model).items())
    lines += [f"  set aside {wording.some(names)}: {reason}" for reason, names in reasons[:_MOST_REASONS]]
    if n_more := sum(len(names) for _, names in reasons[_MOST_REASONS:]):
        lines.append(f"  set aside {n_more:,} more: see the report")
    lines += ["", f"On held-out rows ({model.validation_}):", *score_lines(model.assessment_)]
    if check := model.time_check_:
        lines += ["", shortfall[1]] if (shortfall := wording.shortfall(model)) else []
        other = check.shuffled if check.is_headline else check.forward
        lines += ["", *wording.time_check(check), *score_lines(other)]
    lines += target_lines({target.name: target.assessment for target in model.targets_})
    if len(model.targets_) == 1 and (curve := model.targets_[0].learning_curve):
        lines += ["", wording.more_rows(curve)]
    return lines


def _json(model: Any) -> dict[str, Any]:
    from likely.reports import wording

    leak, check = model.leak_, model.time_check_
    return {
        "task": model.task_,
        "rows": model.n_rows_,
        "blank_targets": model.n_blank_,
        "columns": {column.name: column.kind for column in model.schema_.used},
        "set_aside": {name: reason for reason, names in wording.set_aside(model).items() for name in names},
        "validation": model.validation_,
        **scores_json(model.assessment_),
        "leak": leak and {"columns": leak.columns, "scores_without": leak.without and leak.without.scores},
        "time_check": check
        and {
            "column": check.column,
            "forward": check.forward.scores,
            "shuffled": check.shuffled.scores,
            "is_headline": check.is_headline,
        },
        "targets": {
            target.name: {
                **scores_json(target.assessment),
                "leaderboard": [
                    {
                        "family": entry.family,
                        target.leaderboard_score: entry.score,
                        "weight": entry.weight,
                        "folds": entry.folds,
                        "rows": entry.rows,
                    }
                    for entry in target.leaderboard
                ],
                "importance": target.importance,
                "more_rows_would_help": target.learning_curve and target.learning_curve.more_would_help,
                "words": {heading: dict(words) for heading, words in target.words.items()},
            }
            for target in model.targets_
        },
        "findings": model.findings_,
    }
