"""What the user should know of how the stacks came out."""

import math
from collections.abc import Sequence

from likely.auto._dataset import Dataset
from likely.auto._job import Family
from likely.auto._stacking import Stacked
from likely.errors import counted


def nothing_found(stacks: list[Stacked]) -> list[str]:
    """Where no family was fitted, as for a constant target or under a short budget, other findings say why."""
    names = [
        repr(stack.model.name)
        for stack in stacks
        if stack.members and not stack.model.assessment.beats_base_rate
    ]
    if not names:
        return []
    return [
        f"Nothing was found: the columns predict {', '.join(names)} no better than the base rate, beyond what chance "
        "would give."
    ]


def nothing_fitted(stacks: list[Stacked]) -> list[str]:
    names = [repr(stack.model.name) for stack in stacks if stack.unfinished and not stack.members]
    if not names:
        return []
    return [
        f"The budget left no time to fit any model of {', '.join(names)}, so every row gets the base rate. "
        "That says nothing of the columns: give a larger --budget, or none."
    ]


def blank_targets(data: Dataset, stacks: list[Stacked], families: Sequence[Family]) -> list[str]:
    if not data.n_blank:
        return []
    learners = {family.name for family in families if family.uses_unlabelled}
    rows = counted(data.n_blank, "row has a blank target and was", "rows have a blank target and were")
    if any(member.name in learners for stack in stacks for member in stack.kept):
        return [f"{rows} used as unlabelled data, which improved the held-out score."]
    return [f"{rows} left out."]


def rows_recur(stacks: list[Stacked]) -> list[str]:
    if not any(stack.model.recurring for stack in stacks):
        return []
    return [
        "Whole rows recur in this table, so a row with exactly the inputs of a training row is expected to have its "
        "target too, and gets a note. The held-out score is for rows that are new."
    ]


def rows_seen(data: Dataset, stacks: list[Stacked]) -> list[str]:
    if data.fold is None:
        return []
    by_rows: dict[int, dict[str, None]] = {}
    for member in (member for stack in stacks for member in stack.members):
        by_rows.setdefault(member.n_rows, {})[member.name] = None
    is_all = data.all_rows is not None and data.all_rows.is_all
    parts = [
        f"{', '.join(names)} saw {'all' if is_all and n > len(data.fold.train) else 'a sample of'} {n:,} training rows"
        for n, names in sorted(by_rows.items(), reverse=True)
    ]
    return [f"The table was streamed: {'; '.join(parts)}."] if parts else []


def narrow_intervals(stacks: list[Stacked]) -> list[str]:
    """Calibration fails where held-out rows are unlike each other, as later periods and new groups can be."""
    findings = []
    for stack in stacks:
        assessment = stack.model.assessment
        held = assessment.scores.get("coverage", 1.0)
        if held < min(0.85, 0.9 - 3 * math.sqrt(0.9 * 0.1 / assessment.n_rows)):
            findings.append(
                f"The 90% intervals for {stack.model.name!r} held only {held:.0%} of the held-out rows. "
                "Expect them to be too narrow for new rows too."
            )
    return findings
