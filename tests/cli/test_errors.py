import warnings
from pathlib import Path

import pytest

import likely
from likely.tables import table_files

FIT = "fit left.csv --family linear"


@pytest.fixture
def bad_inputs(likely_command):
    Path("empty.csv").touch()
    Path("header.csv").write_text("usage,left\n")
    Path("partial.csv").write_text("noise,plan\n1,basic\n")
    Path("unlabelled.csv").write_text("usage,noise,plan\n1,1,basic\n")
    Path("cut.likely").write_bytes(Path("left.likely").read_bytes()[:-200])
    Path("link.csv").symlink_to("left.csv")
    Path("folder").mkdir()
    for earlier_output in "left.html", "out.csv", "empty.likely", "header.html":
        Path(earlier_output).write_text("precious")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{FIT} --target lefft", "'left'"),
        (FIT, "target"),
        (f"{FIT} -t left --drop nosie", "'noise'"),
        (f"{FIT} -t left --task clas", "class"),
        ("fit left.csv -t left --family lineal", "linear"),
        ("fit spend.csv -t spend --task count", "count"),
        (f"{FIT} -t plan --task ordinal", "order"),
        ("fit absent.csv -t left", "absent.csv"),
        ("fit empty.csv -t left", "empty"),
        ("fit header.csv -t left", "no rows"),
        (f"{FIT} -t left -o nowhere/m.likely", "Cannot write nowhere"),
        (f"{FIT} -t left --report nowhere/page.html", "Cannot write nowhere"),
        (f"{FIT} -t left -o folder", "folder"),
        (f"{FIT} -t left -o -", "stdout"),
        (f"{FIT} -t left -o left.csv", "overwrite the input"),
        (f"{FIT} -t left --report link.csv", "overwrite the input"),
        (f"{FIT} -t left -o same --report folder/../same", "different names"),
        (f"{FIT} -t left -o left.html", "different names"),
        (f"{FIT} -t left --budget 0", "--budget"),
        (f"{FIT} -t left --budget soon", "--budget"),
        (f"{FIT} -t left --seed -1", "--seed"),
        (f"{FIT} -t left --threads 0", "threads"),
        (f"{FIT} --targt left", "--target"),
        ("fit", "TABLE"),
        ("fti left.csv", "fti"),
        ("predict cut.likely left.csv -o out.csv", "damaged"),
        ("predict left.csv left.likely", "not a likely model"),
        ("predict absent.likely left.csv", "absent.likely"),
        ("predict left.likely partial.csv -o out.csv", "usage"),
        ("predict left.likely left.csv -o left.csv", "overwrite the input"),
        ("predict left.likely left.csv -o left.likely", "overwrite the input"),
        ("predict left.likely left.csv --costs out.csv -o out.csv", "overwrite the input"),
        ("predict left.likely left.csv --costs absent.csv", "absent.csv"),
        ("predict left.likely left.csv --abstain nan", "--abstain"),
        ("predict spend.likely spend.csv --interval 90", "--interval"),
        ("predict spend.likely spend.csv --quantiles 0.1,half", "--quantiles"),
        ("evaluate cut.likely left.csv --report left.html", "damaged"),
        ("evaluate left.likely unlabelled.csv --report left.html", "'left'"),
        ("evaluate left.likely left.csv --report left.likely", "overwrite the input"),
    ],
)
def test_an_error_is_one_line_and_touches_no_file(refusal, bad_inputs, line, cause):
    assert cause in refusal(line)


@pytest.mark.parametrize(
    ("table", "output", "is_refused"),
    [
        ("[p]", "[p]/out.csv", True),
        ("[p]", "[p]/../out.csv", False),
        ("[p]/*.csv", "[p]/out.csv", True),
        ("[p]/*.csv", "[p]/out.tsv", False),
        ("[p]/*.csv", "[p]/old/out.csv", False),
        ("[p]/*.csv", "link/out.csv", True),
        ("[p]/**/*.csv", "[p]/out.csv", True),
        ("[p]/**", "[p]/old/out.tsv", True),
        ("[p]/**", "[p]/page.html", False),
        ("l*.csv", "later.csv", True),
        ("l*.csv", "out.csv", False),
    ],
)
def test_an_output_may_not_become_a_part_of_the_input(likely_command, table, output, is_refused):
    Path("[p]/old").mkdir(parents=True)
    Path("link").symlink_to("[p]")
    Path("[p]/1.csv").write_bytes(Path("left.csv").read_bytes())
    before = table_files(table)
    result = likely_command(f"predict left.likely {table} -o {output}")
    assert ("would be read as a part of" in result.err, result.status) == (is_refused, is_refused)
    assert table_files(table) == before


def test_outputs_are_checked_before_the_table_is_read(likely_command):
    assert "Cannot write" in likely_command("fit absent.csv -t left -o nowhere/m.likely").err


def test_a_tilde_does_not_hide_that_the_output_is_the_input(likely_command, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "overwrite the input" in likely_command("predict left.likely ~/left.csv -o left.csv").err


def test_a_plain_estimator_is_refused_by_name(likely_command, rng):
    likely.save(likely.LinearRegressor().fit(rng.normal(size=(20, 2)), rng.normal(size=20)), "plain.likely")
    for command in "predict", "evaluate":
        assert "holds a LinearRegressor" in likely_command(f"{command} plain.likely left.csv").err


@pytest.mark.parametrize("step", ["likely.reports.render_report", "likely.auto.AutoClassifier.save"])
@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, ""),
        (MemoryError(), 1, "not enough memory"),
        (OSError(28, "No space left on device"), 1, "space left"),
        (ZeroDivisionError("two\nlines"), 1, "ZeroDivisionError: two lines"),
    ],
)
def test_a_late_failure_replaces_neither_output(
    likely_command, bad_inputs, files, monkeypatch, step, failure, status, message
):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr("likely.auto.fit", lambda *_, **__: likely.load("left.likely"))
    monkeypatch.setattr(step, fail)
    before = files()
    result = likely_command(f"{FIT} -t left -o empty.likely")
    assert (result.status, result.out, result.err.count("\n")) == (status, "", bool(message))
    assert message in result.err
    assert files() == before


def test_only_the_librarys_own_warnings_are_shown(likely_command, monkeypatch):
    def warn_and_fit(*_, **__):
        warnings.warn("overflow in exp", RuntimeWarning, stacklevel=2)
        warnings.warn("from another package", UserWarning, stacklevel=1)
        warnings.warn("The fit did not converge.", UserWarning, stacklevel=2)
        return likely.load("left.likely")

    monkeypatch.setattr("likely.auto.fit", warn_and_fit)
    notes = likely_command(f"{FIT} -t left").err
    assert notes.endswith("Note: The fit did not converge.\n")
    assert "overflow" not in notes and "another package" not in notes


def test_debugging_keeps_the_traceback(likely_command, monkeypatch):
    monkeypatch.setenv("LIKELY_DEBUG", "1")
    with pytest.raises(likely.InputError):
        likely_command("fit absent.csv -t left")


def test_a_format_that_cannot_be_written_is_refused_before_any_work(likely_command):
    result = likely_command("predict absent.likely left.csv -o out.xls")
    assert result.status == 1
    assert "Cannot write out.xls" in result.err
