"""Options that come together, declared once: a command takes the whole group as one parameter."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import likely

if TYPE_CHECKING:
    from likely.tables import Table, TableStream

Threads = Annotated[int | None, Option(metavar="N", help="How many cores to use.  [default: all]")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it: each parameter that is a dataclass gives way to its fields, as options."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(group := parameter.annotation):
            groups[name] = group
            flat += [
                parameter.replace(name=f.name, annotation=f.type, default=f.default) for f in fields(group)
            ]
        else:
            flat.append(parameter)

    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    vars(flattened)["__signature__"] = inspect.Signature(flat)
    flattened.__name__, flattened.__doc__ = command.__name__, command.__doc__
    return flattened


@dataclass
class Limits:
    memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="The most memory to take, such as 2GB.  [default: what is available]"),
    ] = None
    threads: Threads = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        from likely import compute

        with compute.memory_limit(self.memory), compute.threads(self.threads):
            yield


@dataclass
class Dialect:
    """How a file is split into cells."""

    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet to read, if a workbook has several.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")] = None
    sep: Annotated[
        str | None, Option(metavar="CHAR", help="The character between cells, if it is unclear.")
    ] = None


@dataclass
class Reading(Dialect):
    """How a file is read as a table."""

    decimal: Annotated[
        str | None, Option(metavar="CHAR", help="The decimal mark, '.' or ',', if it is unclear.")
    ] = None
    dates: Annotated[
        str | None, Option(metavar="ORDER", help="day-first, month-first or year-first, if it is unclear.")
    ] = None

    def scan(self, table: Path) -> "TableStream":
        return likely.scan_table(table, **vars(self))

    def side_table(self, path: Path | None) -> "Table | None":
        """A small table beside the main one, if one was named. It has a sheet and a separator of its own."""
        if path is None:
            return None
        return likely.read_table(path, encoding=self.encoding, decimal=self.decimal, dates=self.dates)

    def costs(self, path: Path | None) -> Any:
        from likely.tables import read_costs

        return path and read_costs(self.side_table(path))
