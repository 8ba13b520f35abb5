"""MkDocs hooks that generate the reference from the source, and publish the example scripts."""

from collections import defaultdict
from inspect import getmembers, isfunction
from pathlib import Path

import typer
from mkdocs.structure.files import File

import likely
from likely.cli import app

ROOT = Path(__file__).parents[1]

# Public names that are used through their package, such as `likely.plot.curve`.
_IN_PACKAGES = {
    "plot": likely.plot.__all__,
    "distributions": [
        *("Distribution", "Categorical", "Normal", "StudentT", "Quantiles", "Poisson", "NegativeBinomial"),
        *("Rounded", "MixtureDistribution", "Joint", "Decision"),
        *("log_loss", "brier", "crps", "coverage", "calibration_error"),
    ],
    "kernels": ["RBF", "Matern", "Linear", "Periodic", "Constant"],
    "selection": ["Curve"],
    "neighbors": ["similar_rows"],
    "mixtures": ["explore_table", "find_clusters"],
    "factors": ["reduce_table", "find_topics"],
    "graphs": ["find_network"],
    "baskets": ["read_baskets"],
    "tables": ["infer_schema", "write_table"],
}


def _api() -> dict[str, list[str]]:
    """For each package, the names to document."""
    packages = defaultdict(list)
    for name in likely.__all__:
        packages[getattr(likely, name).__module__.split(".")[1]].append(name)
    for package, names in _IN_PACKAGES.items():
        packages[package] += names
    return packages


def _entry(package: str, name: str) -> str:
    """A function, or a class with all its methods and properties, inherited and undocumented ones included."""
    found = getattr(getattr(likely, package), name)
    members = getmembers(found, lambda member: isfunction(member) or isinstance(member, property))
    public = [member for member, _ in members if not member.startswith("_")]
    return f"::: likely.{package}.{name}\n    options:\n      members: {public}"


def _package_page(package: str, names: list[str]) -> str:
    entries = [_entry(package, name) for name in names]
    return "\n\n".join([f"# likely.{package}", getattr(likely, package).__doc__, *entries])


def _api_index() -> str:
    def link(package: str, name: str) -> str:
        written = name if name in likely.__all__ else f"{package}.{name}"
        return f"[`{written}`](api/{package}.md#likely.{package}.{name})"

    lines = [
        f"| [{package}](api/{package}.md) | {', '.join(link(package, name) for name in names)} |"
        for package, names in _api().items()
    ]
    return "\n".join(["| Package | Names, after `likely.` |", "| --- | --- |", *lines])


def _commands() -> str:
    program = typer.main.get_command(app)
    top = typer.Context(program, info_name="likely", terminal_width=90)
    return "\n\n".join(
        f"## {name}\n\n```text\n{typer.Context(command, top, name).get_help()}\n```"
        for name, command in program.commands.items()
    )


def on_files(files, config):
    for package, names in _api().items():
        page = _package_page(package, names)
        files.append(File.generated(config, f"reference/api/{package}.md", content=page))
    for script in ROOT.glob("examples/**/*.py"):
        files.append(File.generated(config, script.relative_to(ROOT).as_posix(), abs_src_path=str(script)))


def on_page_markdown(markdown, page, config, files):
    generate = {"reference/api.md": _api_index, "reference/commands.md": _commands}.get(page.file.src_uri)
    if generate:
        return f"{markdown}\n\n{generate()}"
    # Pages link to the scripts where they lie in the repository, which is outside docs/.
    return markdown.replace("](../examples/", "](examples/")
