"""Numbers and dates as people write them."""

import os

import numpy as np
import pandas as pd
import pytest

from likely.errors import InputError
from likely.tables import infer_schema, read_table
from likely.tables._numbers import read_numbers

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "1.000", ",5"], [1234.5, 1000, 0.5]),
        (["1\u00a0234,5", "1\u202f000", "7"], [1234.5, 1000, 7]),
        (["1'234.50", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200", "-$3", "$-4", "($5.50)", "$ (6)"], [1200, -3, -4, -5.5, -6]),
        (["12,50 €", "1.000 €"], [12.5, 1000]),
        (["EUR 3", "4 EUR"], [3, 4]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["70 kg", "81.5kg"], [70, 81.5]),
        (["−1.5", "2-", "+3", "１２", "1E3", "1,5e-2"], [-1.5, -2, 3, 12, 1000, 0.015]),
        (["950", "1,234"], [950, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1", "", "NA", "N/A", "?", "null", "#N/A", "-", "None", "#DIV/0!"], [1, *[nan] * 9]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(read_table({"x": cells}).numbers("x"), expected)


@pytest.mark.parametrize(
    "cell", ["1,2,3", "12,34.5", "1_000", "0x10", "inf", "1e999", "--5", "(5", "1 2", "<5"]
)
def test_what_is_no_number_is_named(cell):
    with pytest.raises(InputError, match=r"'x' must hold numbers, but row 2 is"):
        read_table({"x": ["1.5", cell]}).numbers("x")


def test_formatted_numbers_read_back(rng):
    values = np.round(rng.normal(size=300) * 10.0 ** rng.integers(0, 9, 300), 2)
    for group, mark in [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]:
        cells = [f"{value:,.2f}".translate({44: group, 46: mark}) for value in values]
        np.testing.assert_array_equal(read_table({"x": cells}).numbers("x"), values)


@pytest.mark.parametrize("content", ["a;b\n1.234;x\n5.678;y\n", 'a,b\n"1,234",x\n"5,678",y\n'])
def test_an_ambiguous_mark_is_refused_until_named(content, saved):
    with pytest.raises(InputError, match=r"'1.234'.*--decimal"):
        infer_schema(saved(content))
    readings = {read_table(saved(content), decimal=mark).numbers("a")[0] for mark in ".,"}
    assert readings == {1.234, 1234}


def test_other_columns_settle_the_mark(saved):
    assert read_table(saved("a;b\n1.234;0,5\n")).numbers("a")[0] == 1234
    assert read_table(saved("a;b\n1.234;0.5\n")).numbers("a")[0] == 1.234


def test_a_bare_fraction_among_percentages_is_not_guessed():
    cells = {"rate": ["5%", "0.07", "0.5%", "12", "0"]}
    schema = infer_schema(cells)
    np.testing.assert_array_equal(schema.read(cells).values[:, 0], [5, nan, 0.5, 12, 0])
    assert "row 2 is '0.07'" in schema.notices[0]


def test_many_words_are_read_as_each_is_alone(rng):
    pieces = [*"0123456789" * 3, *"..,,-+ e$", "NA"]
    words = ["".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(1000)]
    alone = [np.concatenate(read_numbers([word])[:3]) for word in words]
    np.testing.assert_array_equal(np.transpose(read_numbers(words)[:3]), alone)


def test_mixed_currencies_are_refused():
    with pytest.raises(InputError, match=r"mixes \$ and €"):
        infer_schema({"price": [f"{'$€'[i % 2]}{i}.5" for i in range(30)]})


FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%d.%m.%y"]
FORMATS += ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y"]
FORMATS += ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT"]


@pytest.mark.parametrize("form", FORMATS)
def test_dates_read_back(form, rng):
    days = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 60 * 365, 200), "D")
    times = days + pd.to_timedelta(rng.integers(0, 86400, 200) * (":" in form), "s")
    table = read_table({"when": list(times.strftime(form))})
    assert table.times("when").tolist() == [time.timestamp() for time in times]
    assert infer_schema(table).columns[0].kind == "date"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-01T12:00:00+05:30", "2024-03-01 06:30"),
        ("2024-03-01 23:00 -0800", "2024-03-02 07:00"),
        ("Mar 1st, 2024 at 12:15 am EST", "2024-03-01 05:15"),
        ("1. März 2024", "2024-03-01"),
        ("2024-03", "2024-03-01"),
        ("Mar-24", "2024-03-01"),
        ("Fri Mar  1 10:00:00 +0100 2024", "2024-03-01 09:00"),
        ("Q2 2024", "2024-04-01"),
        ("01.02.2024", "2024-02-01"),
    ],
)
def test_one_date(cell, expected):
    assert read_table({"when": [cell]}).times("when")[0] == pd.Timestamp(expected).timestamp()


def test_an_impossible_date_is_named():
    with pytest.raises(InputError, match="row 2 is '2023-02-29'"):
        read_table({"when": ["2023-02-28", "2023-02-29"]}).times("when")


def test_an_ambiguous_order_is_refused_until_settled():
    cells = {"when": ["01/02/2024", "03/04/2024"]}
    with pytest.raises(InputError, match=r"'01/02/2024'.*--dates day-first or --dates month-first"):
        infer_schema(cells)
    february, january = (pd.Timestamp(day).timestamp() for day in ("2024-02-01", "2024-01-02"))
    assert read_table(cells, dates="day-first").times("when")[0] == february
    assert read_table(cells, dates="month-first").times("when")[0] == january
    assert read_table(cells | {"other": ["25/12/2023", ""]}).times("when")[0] == february


@pytest.mark.parametrize(
    "cells",
    [["13/01/2024", "14/01/2024", "01/13/2024", "01/02/2024"], [f"24-03-{day:02}" for day in range(1, 29)]],
)
def test_mixed_orders_and_leading_short_years_are_not_guessed(cells):
    with pytest.raises(InputError, match="--dates"):
        infer_schema({"when": cells})


def test_any_cell_is_read_or_refused(rng):
    pieces = [*"0123456789" * 2, *".,-/: %$()eE+T'²٣", "2024", "Jan", "pm", "UTC", "99", "NA", "\0", "\ud800"]
    for _ in range(20 * int(os.environ.get("LIKELY_FUZZ", 15))):
        cells = ["".join(rng.choice(np.array(pieces, object), rng.integers(1, 7))) for _ in range(2)]
        for trained in (cells, ["1.5", "2"], ["2024-01-01", "2025-01-01"]):
            try:
                assert not np.isinf(infer_schema({"x": trained}).read({"x": cells}).values).any()
            except InputError as error:
                assert "\n" not in str(error)
