"""The `likely` command: one module for each subcommand, which parses, calls the public API and prints.

These modules import NumPy and the rest of `likely` only inside functions, so that `--help` is quick.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import likely
from likely.cli import (
    _baskets,
    _cluster,
    _denoise,
    _detect,
    _evaluate,
    _explore,
    _fit,
    _graph,
    _impute,
    _inpaint,
    _neighbors,
    _predict,
    _recommend,
    _reduce,
    _topics,
)
from likely.cli._groups import with_groups
from likely.cli._running import run

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    _fit.fit,
    _predict.predict,
    _evaluate.evaluate,
    _explore.explore,
    _neighbors.neighbors,
    _cluster.cluster,
    _reduce.reduce,
    _topics.topics,
    _graph.graph,
    _impute.impute,
    _recommend.recommend,
    _baskets.baskets,
    _inpaint.inpaint,
    _denoise.denoise,
    _detect.detect,
):
    app.command()(with_groups(_command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"likely {likely.__version__}")
        raise typer.Exit


@app.callback()
def _likely(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Predict a column of a table, with honest probabilities and no tuning.

    \b
    Examples:
      likely fit houses.csv --target price
      likely predict houses.likely new.csv -o prices.csv
      likely fit --help
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    # Python's last collection of all that scikit-learn imported would add a quarter of a second to every run.
    atexit.register(gc.freeze)
    return run(app, list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
