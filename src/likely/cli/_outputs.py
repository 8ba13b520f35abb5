"""What the commands that analyse a table write and say: a table, a page and mostly a model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import likely
from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after, write_result, writing_page
from likely.cli._terminal import note, progress_bar, say, say_json, tell

if TYPE_CHECKING:
    from likely.factors import TableRows

_DEFAULT = "  [default: named after TABLE]"


@dataclass
class TableAndPage:
    """The outputs' names, as they were given."""

    output: Annotated[Path | None, options.output(f"{options.FORMATS}, or - for stdout.{_DEFAULT}")] = None
    report: Annotated[Path | None, options.file(f"The HTML page.{_DEFAULT}", "PAGE")] = None

    def checked(
        self, table: Path, word: str, *more: Path | None, inputs: Sequence[Path | None] = ()
    ) -> "Outputs":
        """Those not named are TABLE-`word`.csv, .html and .likely. `more` are further outputs to check."""
        outputs = Outputs(
            options.unless_stdout(self.output or named_after(table, f"-{word}.csv")),
            self.report or named_after(table, f"-{word}.html"),
            self._model(table, word),
        )
        check_outputs(*outputs, *more, inputs=[table, *inputs])
        return outputs

    def _model(self, table: Path, word: str) -> Path | None:
        return None


@dataclass
class TablePageAndModel(TableAndPage):
    model: Annotated[Path | None, options.file(f"The model, for `likely predict`.{_DEFAULT}")] = None

    def _model(self, table: Path, word: str) -> Path:
        return self.model or named_after(table, f"-{word}.likely")


class Outputs(NamedTuple):
    output: Path | None  # None for stdout
    report: Path
    model: Path | None

    def write(self, chunks: Iterable[Mapping[str, Any]], page: str, model: Any, as_json: bool) -> None:
        # A bar would be drawn over a table that goes to the terminal.
        with progress_bar("Writing") if self.output else nullcontext(), writing_page(self.report, page):
            if self.output or not as_json:
                write_result(chunks, self.output)
            if self.model:
                likely.save(model, self.model)

    def announce(
        self, summary: Sequence[str], result: dict[str, Any], notices: list[str], as_json: bool
    ) -> None:
        """Print the summary, or else the result as JSON, and where the outputs went."""
        note(*notices)
        if as_json:
            model = {"model": self.model} if self.model else {}
            say_json(result | {"output": self.output, "report": self.report, **model, "notices": notices})
            return
        files = {"Table:": self.output, "Model:": self.model, "Report:": self.report}
        lines = [f"{title:7} {path}" for title, path in files.items() if path]
        (say if self.output else tell)(*summary, "", *lines)


def row_counts(rows: "TableRows") -> dict[str, int]:
    """For --json. Counts in the rest of a result are among the rows learned from."""
    return {"rows": rows.n_rows, "rows_learned_from": len(rows.table)}
