"""Filling in a template, and writing the page."""

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import likely
from likely.reports import wording
from likely.reports._figures import MOST_PLOTS
from likely.storage import atomic_output

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("likely.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        wording.number,
        wording.percent,
        wording.counted,
        wording.clipped,
        wording.some,
        wording.about_family,
    )
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(version=likely.__version__, most_plots=MOST_PLOTS)
    return environment


def render_page(template: str, **context: Any) -> str:
    """The page that `template`, which extends base.html, makes of `context`. All text is escaped.

    Templates have the filters number, percent, counted, clipped, some and about_family, and the macros of parts.html.
    """
    return wording.showable(_environment().get_template(template).render(context))


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Columns of equal length as a dict for each row."""
    plain = [values.tolist() if hasattr(values, "tolist") else values for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*plain, strict=True)]


def write_page(html: str, path: str | os.PathLike[str]) -> None:
    """Write a page, whole or not at all."""
    with atomic_output(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
