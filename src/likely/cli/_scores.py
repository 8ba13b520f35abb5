"""An assessment as lines of a summary, and as JSON."""

from typing import TYPE_CHECKING, Any

from likely.cli._terminal import aligned

if TYPE_CHECKING:
    from likely.auto import Assessment

_HEADER = ["", "model", "+/-", "base rate"]
_MOST_TARGETS = 20


def rows_line(n_rows: int, n_blank: int) -> str:
    blank = f" ({n_blank:,} more {'has' if n_blank == 1 else 'have'} a blank target)"
    return f"{n_rows:,}{blank if n_blank else ''}"


def score_lines(assessment: "Assessment") -> list[str]:
    """The main scores beside those of the base rate."""
    from likely.reports import wording

    scores = [score for score in wording.scores(assessment) if score.is_main]
    rows = [[score.title, score.value, score.error, score.base] for score in scores]
    return aligned([_HEADER, *rows])


def target_lines(by_target: dict[str, "Assessment"]) -> list[str]:
    """Each target's headline score, if there are several."""
    from likely.reports import wording

    if len(by_target) < 2:
        return []
    headlines = {name: wording.scores(assessment)[0] for name, assessment in by_target.items()}
    rows = [
        [wording.clipped(name), score.value, score.error, score.base] for name, score in headlines.items()
    ]
    title = next(iter(headlines.values())).title
    lines = ["", f"{title} of each target:", *aligned([_HEADER, *rows[:_MOST_TARGETS]])]
    return lines + [f"  and {len(rows) - _MOST_TARGETS:,} more"] * (len(rows) > _MOST_TARGETS)


def scores_json(assessment: "Assessment") -> dict[str, Any]:
    return {
        "scores": assessment.scores,
        "standard_errors": assessment.errors,
        "base_rate_scores": assessment.base_scores,
        "beats_base_rate": assessment.beats_base_rate,
    }
