"""A unit or a future row that only adds up the others is left out and named."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb
from eb_nbdev.panels.aggregates import find_aggregates
from eb_nbdev.panels.rows import Roles

COLUMNS = {"count": "deaths", "exposure": "people", "unit": "state", "period": "year"}
FLAGS = " ".join(f"--{role} {name}" for role, name in COLUMNS.items())
ROLES = Roles("deaths", "state", "people", "year")
pytestmark = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")


def states(units=12, years=5, mean=30, seed=0):
    rng = np.random.default_rng(seed)
    unit, year = np.divmod(np.arange(units * years), years)
    people = rng.integers(500, 1500, units)[unit] + 10 * year
    deaths = rng.poisson(people * rng.gamma(5, mean / 5000, units)[unit])
    return pd.DataFrame(
        {"state": [f"s{at}" for at in unit], "year": 2019 + year, "deaths": deaths, "people": people}
    )


def with_total(frame, name):
    total = frame.groupby("year", as_index=False)[["deaths", "people"]].sum().assign(state=name)
    return pd.concat([frame, total], ignore_index=True)


PAST, LATER = (rows.reset_index(drop=True) for _, rows in states().groupby(states().year == 2023))


@pytest.fixture(scope="module")
def plain():
    return eb.fit_panel(PAST, **COLUMNS)


@pytest.mark.parametrize("kind", ["pandas", "polars", "dask"])
def test_a_country_among_its_states_changes_nothing(plain, kind, tmp_path):
    table = with_total(PAST, "Deutschland")
    table = pl.from_pandas(table) if kind == "polars" else table
    table = pytest.importorskip("dask.dataframe").from_pandas(table, 3) if kind == "dask" else table
    with pytest.warns(eb.FitWarning, match="Left out as a total of other units: 'Deutschland'"):
        fit = eb.fit_panel(table, **COLUMNS)
    assert len(fit.to_frame()) == len(PAST)
    eb.save_fit(fit, tmp_path / "fit.json")
    with pytest.warns(eb.FitWarning, match="'Deutschland'"):  # only its name shows what it is
        ahead = eb.load_fit(tmp_path / "fit.json").forecast(
            with_total(LATER[:3], "Deutschland").assign(people=900)
        )
    assert_allclose(ahead.mean, plain.forecast(LATER[:3].assign(people=900)).mean, rtol=1e-3)


@pytest.mark.parametrize("name", ["Total", "Total, all states"])
def test_a_total_among_later_rows_changes_nothing(plain, name):
    for ask in (
        lambda rows: plain.forecast(rows).to_frame(),
        plain.alerts,
        lambda rows: plain.update(rows).to_frame(),
    ):
        with pytest.warns(eb.FitWarning, match=f"total of other units: '{name}'"):
            pd.testing.assert_frame_equal(ask(with_total(LATER, name)), ask(LATER))


def test_a_table_keeps_the_rows_of_a_total(plain):
    table = with_total(PAST, "Deutschland")
    with pytest.warns(eb.FitWarning, match="'Deutschland'"):
        assert_allclose(eb.fit_table(table, **COLUMNS).rate, [*plain.to_frame().rate, *[np.nan] * 4])
    assert eb.fit_table(table, **COLUMNS, fit_totals=True).rate.notna().all()
    assert "Deutschland" in eb.fit_panel(table, **COLUMNS, fit_totals=True).latest.mean.index


@pytest.mark.filterwarnings("default::eb_nbdev.FitWarning")
@pytest.mark.parametrize(
    ("command", "result"),
    [
        (f"forecast {{}}past.csv {{}}later.csv {FLAGS}", "predicted"),
        (f"alerts {{}}past.csv {{}}later.csv {FLAGS} --save-fit fit.json", "p_value"),
        ("forecast past.csv {1}later.csv --count deaths --exposure people --method gamma", "predicted"),
    ],
)
@pytest.mark.parametrize("name", ["Total", "Deutschland"])
def test_the_command_line_leaves_a_total_empty(cli, command, result, name):
    for stem, rows in (("past", PAST), ("later", LATER)):
        rows.to_csv(f"{stem}.csv", index=False)
        with_total(rows, name).to_csv(f"all_{stem}.csv", index=False)
    expected, done = (cli(command.format(prefix, prefix)) for prefix in ("", "all_"))
    if name != "Total" and "--unit" not in command:  # one exposure that adds up might be chance
        assert "looks like a total. That is not certain" in done.err
    else:
        assert done.table[result].tolist() == [*expected.table[result], ""] and "total" in done.err
        assert "predicted total" not in done.err or done.err.endswith(expected.err)


def test_totals_are_found_in_any_order_and_level():
    frame = states()
    halves = [with_total(frame[:30], "North total"), with_total(frame[30:], "South total")]
    assert find_aggregates(pd.concat(halves), ROLES).names == ("North total", "South total")
    shuffled = with_total(frame, 99).sample(frac=1, random_state=0)
    assert find_aggregates(shuffled, ROLES._replace(exposure=None)).names == ("99",)
    bands = pd.concat([shuffled.assign(age="young"), shuffled.assign(age="old")])
    assert find_aggregates(bands, ROLES).names == ("99",)
    assert find_aggregates(with_total(frame, "Total")[5:], ROLES).names == ("Total",)  # a state is withheld


def test_ordinary_units_are_kept():
    for seed in range(150):
        frame = states(2 + seed % 4, 2 + seed % 3, (0.5, 3, 30)[seed // 50], seed)
        assert not find_aggregates(frame, ROLES._replace(exposure=None)).names
    assert not find_aggregates(states().replace("s1", "Total Wine"), ROLES).notices
    assert not find_aggregates(states(3).assign(deaths=np.repeat([10, 20, 30], 5)), ROLES).names
    fitted = pd.Index(["Total", *LATER.state])
    assert not find_aggregates(with_total(LATER, "Total"), ROLES, fitted).notices
