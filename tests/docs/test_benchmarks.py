"""Nothing public escapes the benchmarks at two sizes."""

import likely
from benchmarks.case import find
from likely.cli import app


def measured(module):
    """A case is called `<module>/<name>+<name>-<size>`."""
    return {name for case in find(module) for name in case.name.split("/")[1].rsplit("-", 1)[0].split("+")}


def test_every_public_estimator_and_function_has_a_case():
    elsewhere = {"cluster", "InputError"}  # one has a module of its own, and the other does no work
    assert set(likely.__all__) - measured("tenfold_[mf]*") == elsewhere


def test_every_command_has_a_case():
    assert {command.callback.__name__ for command in app.registered_commands} <= measured("tenfold_commands")
