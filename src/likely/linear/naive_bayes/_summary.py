"""The table of what each class looks like."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


def summary_table(
    described: dict[str, dict[str, np.ndarray]],
    names: list[str],
    text_levels: dict[int, list[str]],
    classes: np.ndarray,
    prior: np.ndarray,
    frame_kind: str,
) -> Any:
    """One row for each class of each term, in the order of the columns. `described` is by kind."""
    K, fields = len(classes), ("probability", "mean", "sd", "evidence")
    parts: dict[str, list[Any]] = {name: [] for name in ("column", "kind", "level", *fields)}
    for kind, terms in described.items():
        columns, terms = terms["column"].tolist(), {**terms, "evidence": _evidence(terms, prior)}
        parts["column"] += columns
        parts["kind"] += [kind] * len(columns)
        levels = (
            terms["level"].tolist()
            if "level" in terms
            else [1 if j in text_levels else None for j in columns]
        )
        parts["level"] += [
            _level_name(level, text_levels.get(j)) for j, level in zip(columns, levels, strict=True)
        ]
        for name in fields:
            parts[name] += list(terms.get(name, np.full((len(columns), K), np.nan)))
    order = np.argsort(parts["column"], kind="stable")
    parts["column"] = [names[j] for j in parts["column"]]
    table: dict[str, Any] = {
        name: [parts[name][i] for i in order.repeat(K)] for name in ("column", "kind", "level")
    }
    table["class"] = classes.tolist() * len(order)
    table |= {name: np.reshape(parts[name], (-1, K))[order].ravel() for name in fields}
    return nw.from_dict(table, backend=frame_kind).to_native()  # type: ignore[arg-type]


def _level_name(level: float | None, texts: list[str] | None) -> str:
    if level is None:
        return ""
    return f"{level:.15g}" if texts is None else texts[int(level)]


def _evidence(terms: dict[str, np.ndarray], prior: np.ndarray) -> np.ndarray:
    """Each class against the others pooled, (terms, K)."""

    def of_others(values: np.ndarray) -> np.ndarray:
        return ((values @ prior)[:, None] - values * prior) / (1 - prior) if len(prior) > 1 else values

    if "probability" in terms:
        return np.log(terms["probability"] / of_others(terms["probability"]))
    return (terms["mean"] - of_others(terms["mean"])) / np.sqrt(terms["sd"] ** 2 @ prior)[:, None]
