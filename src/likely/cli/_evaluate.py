"""`likely evaluate`: how well a model predicts a table whose answers are known."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from likely.cli import _options as options
from likely.cli._files import check_outputs, load_fitted
from likely.cli._groups import Limits, Reading
from likely.cli._scores import rows_line, score_lines, scores_json, target_lines
from likely.cli._terminal import aligned, note, progress_bar, say, say_json
from likely.errors import counted

_SAME_TABLE = (
    "This table has the name and the number of rows of the one that the model was fitted on. "
    "If it is that table, these scores are too good: evaluate on new rows."
)


def evaluate(
    model_file: options.ModelFile,
    table: options.TableFile,
    *,
    report: Annotated[Path | None, options.file("Also write an HTML page.", "PAGE")] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also score each group of this column by itself.")
    ] = None,
    costs: options.Costs = None,
    abstain: options.Abstain = None,
    limits: Limits,
    dask: options.Dask = None,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Score a model on a table whose answers are known.

    Use rows that the model was not fitted on. With --costs or --abstain, it also shows what the model's
    decisions would have cost, beside always taking one action, and what abstaining more often would buy.

    \b
    Examples:
      likely evaluate houses.likely sold_in_june.csv --by town
      likely evaluate churn.likely last_quarter.csv --costs costs.csv --report check.html
    """
    check_outputs(report, inputs=[model_file, table, costs])
    from likely import reports

    with progress_bar("Scoring"):
        model = load_fitted(model_file, limits.threads, "evaluate")
        cost_table = reading.costs(costs)
        data = reading.scan(table)
        evaluation = model.evaluate(
            data, costs=cost_table, abstain=abstain, by=by, memory=limits.memory, dask=dask
        )
        n_rows = evaluation.assessment.n_rows + evaluation.n_blank
        if data.source == model.source_ and n_rows == model.n_rows_ + model.n_blank_:
            evaluation.notices = [_SAME_TABLE, *evaluation.notices]
        if report is not None:
            reports.write_page(reports.render_evaluation(model, evaluation, data.source, by), report)
    note(*evaluation.notices)
    if as_json:
        say_json(_json(model, evaluation) | {"report": report})
    else:
        say(*_summary(model, evaluation, by), *(["", f"Report: {report}"] if report else []))


def _summary(model: Any, evaluation: Any, by: str | None) -> list[str]:
    from likely.reports import wording

    assessment = evaluation.assessment
    lines = [
        f"Target: {wording.some(list(evaluation.by_target))}",
        f"Task:   {wording.task(model)}",
        f"Rows:   {rows_line(assessment.n_rows, evaluation.n_blank)}",
        "",
        *score_lines(assessment),
        *target_lines(evaluation.by_target),
    ]
    if evaluation.costs:
        rows = [[wording.clipped(policy), wording.number(cost)] for policy, cost in evaluation.costs.items()]
        lines += ["", "Average cost of a row:", *aligned(rows)]
        if "always abstain" in evaluation.costs:
            lines.append(f"It abstained {counted(evaluation.n_abstained, 'time')}.")
        if evaluation.trade is not None:
            lines += [
                "",
                "Abstaining on the least certain rows:",
                *aligned(wording.trade_table(evaluation.trade)),
            ]
    if evaluation.by_group:
        lines += [
            "",
            "Each group (chance alone gives a small one a large gap):",
            *aligned(wording.group_table(evaluation.by_group, by)),
        ]
    if not assessment.beats_base_rate:
        lines += ["", "On these rows the model does not beat the base rate by more than chance."]
    return lines


def _json(model: Any, evaluation: Any) -> dict[str, Any]:
    return {
        "task": model.task_,
        "rows": evaluation.assessment.n_rows,
        "blank_targets": evaluation.n_blank,
        **scores_json(evaluation.assessment),
        "targets": {name: scores_json(assessment) for name, assessment in evaluation.by_target.items()},
        "groups": {
            name: {"rows": each.n_rows, **scores_json(each)} for name, each in evaluation.by_group.items()
        },
        "costs": evaluation.costs,
        "abstained": evaluation.n_abstained,
        "abstaining": evaluation.trade and evaluation.trade._asdict(),
        "notices": evaluation.notices,
    }
