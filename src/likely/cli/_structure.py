"""What the commands that find structure in a table share: a table, a page and a model as their outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

import likely
from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after, write_result, writing_page
from likely.cli._terminal import note, progress_bar, say, say_json, tell

if TYPE_CHECKING:
    from likely.factors import TableRows

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        parser=options.path,
        help="A .csv, .parquet, .jsonl or .xlsx file to write, or - for stdout.  [default: named after TABLE]",
    ),
]
Report = Annotated[
    Path | None,
    Option(metavar="PAGE", parser=options.path, help="The HTML page.  [default: named after TABLE]"),
]
Model = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        parser=options.path,
        help="The model, for `likely predict`.  [default: named after TABLE]",
    ),
]
Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeat it for several.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A column to copy, beside the identifiers. Repeat it for several."),
]


@contextmanager
def limits(threads: int | None, memory: str | None) -> Iterator[None]:
    from likely import compute

    with compute.memory_limit(memory), compute.threads(threads):
        yield


def row_counts(rows: "TableRows") -> dict[str, int]:
    """For --json. Counts in the rest of a result are among the rows learned from."""
    return {"rows": rows.n_rows, "rows_learned_from": len(rows.table)}


class Outputs(NamedTuple):
    output: Path | None  # None for stdout
    report: Path
    model: Path

    @classmethod
    def checked(
        cls,
        table: Path,
        word: str,
        output: Path | None,
        report: Path | None,
        model: Path | None,
        *more: Path | None,
    ) -> "Outputs":
        """Those not named are TABLE-`word`.csv, .html and .likely."""
        outputs = cls(
            None if output == Path("-") else output or named_after(table, f"-{word}.csv"),
            report or named_after(table, f"-{word}.html"),
            model or named_after(table, f"-{word}.likely"),
        )
        check_outputs(*outputs, *more, inputs=[table])
        return outputs

    def write(self, chunks: Iterable[Mapping[str, Any]], page: str, model: Any, as_json: bool) -> None:
        # A bar would be drawn over a table that goes to the terminal.
        with progress_bar("Writing") if self.output else nullcontext(), writing_page(self.report, page):
            if self.output is not None or not as_json:
                write_result(chunks, self.output)
            likely.save(model, self.model)

    def announce(
        self, summary: Sequence[str], result: dict[str, Any], notices: list[str], as_json: bool
    ) -> None:
        """Print the summary, or else the result as JSON, and where the outputs went."""
        note(*notices)
        if as_json:
            say_json(result | self._asdict() | {"notices": notices})
        elif self.output is None:
            tell(*summary, "", f"Model:  {self.model}", f"Report: {self.report}")
        else:
            say(*summary, "", f"Table:  {self.output}", f"Model:  {self.model}", f"Report: {self.report}")
