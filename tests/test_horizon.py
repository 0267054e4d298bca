"""The rows that a horizon stands for, and future rows that do not match the past."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.panels.periods import calendar_of

COLUMNS = {"count": "count", "unit": "unit", "period": "period"}
pytestmark = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")


def table_of(periods, units=12):
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [[f"{at:02}" for at in range(units)], periods], names=["unit", "period"]
    )
    table = table.to_frame(index=False)
    table["size"], table["price"] = rng.integers(40, 90, len(table)), rng.normal(size=len(table))
    return table.assign(count=rng.binomial(table["size"], 0.2))


def reloaded(fit, folder):
    eb.save_fit(fit, folder / "fit.json")
    return eb.load_fit(folder / "fit.json")


@pytest.mark.parametrize(
    "labels",
    [
        [2019, 2020, 2021, 2022],
        [1990, 1995, 2000, 2005],
        [0.5, 1.0, 1.5, 2.0],
        ["1997/98", "1998/99", "1999/00", "2000/01"],
        ["week 8", "week 9", "week 10", "week 11"],
        ["2023-10", "2023-11", "2023-12", "2024-01"],
        [202310, 202311, 202312, 202401],
        ["Oct-23", "Nov-23", "Dec-23", "Jan-24"],
        ["Q2 2023", "Q3 2023", "Q4 2023", "Q1 2024"],
        ["2020-W51", "2020-W52", "2020-W53", "2021-W01"],
        ["2023-11-30", "2023-12-31", "2024-01-31", "2024-02-29"],
        [date(2024, 2, 12), date(2024, 2, 19), date(2024, 2, 26), date(2024, 3, 4)],
        list(pd.date_range("2023-11-30", periods=4, freq="ME")),
        list(pd.date_range("2020", periods=4, freq="YS")),
        list(pd.bdate_range("2024-01-01", periods=16)),
        list(pd.period_range("2023Q2", periods=4, freq="Q")),
        list(pd.period_range("2023-12-11", periods=4, freq="W")),
        list(pd.date_range("2023-10-29", periods=4, freq="h", tz="Europe/Berlin")),
        list(pd.date_range("2023-10-27", periods=4, freq="D", tz="Europe/Berlin")),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_periods_go_on_as_they_were_written(labels):
    past = pd.Series(labels[:-2])
    calendar = calendar_of(past)
    assert calendar.labels(calendar.times(past)[-1] + np.arange(1, 3), past.iloc[-1]) == labels[-2:]


@pytest.mark.parametrize("options", [{"exposure": "size"}, {"trials": "size"}], ids=["counts", "proportions"])
def test_a_horizon_is_the_last_rows_carried_forward(options, tmp_path):
    table = table_of(["2023Q1", "2023Q2", "2023Q3", "2023Q4"])[:-1]  # the last unit has left
    fit = eb.fit_panel(table, **COLUMNS, **options, covariates="price")
    last = table[table.period == "2023Q4"]
    future = pd.concat([last.assign(period=each) for each in ("2024Q1", "2024Q2")]).sort_values(
        ["unit", "period"]
    )
    expected = (
        future[["unit", "period"]].reset_index(drop=True).join(fit.forecast(future.reset_index()).to_frame())
    )
    for each in (fit, reloaded(fit, tmp_path)):
        with pytest.warns(eb.FitWarning, match="size.*price.* carried forward"):
            ahead = each.forecast(horizon=2)
        pd.testing.assert_frame_equal(ahead.to_frame(), expected, check_dtype=False)
        assert [notice.code for notice in ahead.notices] == ["absent", "carried-forward"]


def test_an_unfinished_last_period_loses_no_unit():
    table = table_of(range(6))
    early = (table.period == 5) & (table.unit < "02")
    fit = eb.fit_panel(table[table.period < 5], **COLUMNS)
    for each in (fit.update(table[early]), eb.fit_panel(table[early | (table.period < 5)], **COLUMNS)):
        with pytest.warns(eb.FitWarning, match="Only 2 of 12 units"):
            rows = each.forecast(horizon=1).to_frame()
        assert sorted(rows.unit) == sorted(set(table.unit)) and (rows.period == 6).all()


@pytest.mark.parametrize("horizon", [0, -1, 1.5, "3", True, 10**9])
def test_a_bad_horizon_is_refused(horizon):
    with pytest.raises(eb.InputError, match="horizon must be a whole number"):
        eb.fit_panel(table_of(range(3)), **COLUMNS).forecast(horizon=horizon)


def test_a_horizon_needs_periods_and_stands_alone():
    table = table_of(range(3))
    with pytest.raises(eb.InputError, match="without `period`"):
        eb.fit_panel(table, count="count", unit="unit", method="gamma").forecast(horizon=1)
    for given in ({}, {"future": table, "horizon": 1}, {"future": 3}):
        with pytest.raises(eb.InputError, match="horizon="):
            eb.fit_panel(table, **COLUMNS).forecast(**given)


def test_a_declared_format_is_kept(tmp_path):
    table = table_of(["01/02/2021", "01/03/2021", "01/04/2021"])
    with pytest.raises(eb.InputError, match="period_format"):
        eb.fit_panel(table, **COLUMNS)
    for form, label in (("%d/%m/%Y", "01/05/2021"), ("%m/%d/%Y", "01/05/2021")):
        fit = reloaded(eb.fit_panel(table, **COLUMNS, period_format=form), tmp_path)
        assert set(fit.forecast(horizon=1).to_frame().period) == {label}
        assert fit.forecast(horizon=9).to_frame().period[8] == {"%d/%m/%Y": "01/01/2022"}.get(
            form, "01/13/2021"
        )


@pytest.mark.parametrize("respell", [int, lambda name: f" {name}"])
def test_units_that_are_spelled_otherwise_are_refused(respell):
    table = table_of(range(4))
    fit, later = eb.fit_panel(table[table.period < 3], **COLUMNS), table[table.period == 3]
    for method in (fit.forecast, fit.update):
        with pytest.raises(eb.InputError, match="is not in the fit, which has '00'"):
            method(later.assign(unit=later.unit.map(respell)))


def test_days_are_not_forecast_as_months():
    fit = eb.fit_panel(table_of(pd.date_range("2023", periods=5, freq="MS")), **COLUMNS, exposure="size")
    days = table_of(pd.date_range("2023-06", periods=30))
    with pytest.raises(eb.InputError, match="step is that from 2023-04-01 to 2023-05-01"):
        fit.forecast(days)
    month = fit.forecast(days.assign(size=days["size"] / 30)).mean.sum()
    assert month == pytest.approx(0.2 * days["size"].sum() / 30, rel=0.15)


@pytest.mark.parametrize("options", [{"trials": 1}, {"trials": "one"}, {}], ids=["fixed", "column", "counts"])
def test_a_saved_fit_of_patients_forecasts_their_mix(options, tmp_path):
    rng, (ward, year) = np.random.default_rng(0), np.divmod(np.arange(9600) % 32, 4)
    frail, score = rng.random(9600) < 0.1 + 0.08 * ward, rng.normal(size=9600)
    odds = np.exp(-3 + 2 * frail + 0.5 * score + np.linspace(0.9, -0.9, 8)[ward])
    table = pd.DataFrame({"unit": ward, "period": year, "frail": frail, "score": score, "one": 1})
    table["count"] = rng.binomial(1, odds / (1 + odds))
    fit = eb.fit_panel(table, **COLUMNS, **options, covariates=["frail", "score"])
    with pytest.warns(eb.FitWarning, match="values of ('one', )?'frail', 'score' are carried forward"):
        ahead, whole = reloaded(fit, tmp_path).forecast(horizon=2), fit.forecast(horizon=2).totals("unit")
    assert len(ahead.to_frame()) == 16
    summed = ahead.totals("unit")
    np.testing.assert_allclose(summed.predicted, whole.predicted, rtol=0.03)
    wider = (summed - whole).eval("predicted_upper - predicted_lower") / whole.predicted
    assert wider.between(-0.04, 0.25).all()  # the sums cannot tell which patients are all but sure to live
    with pytest.raises(eb.InputError, match="no column 'frail'"):
        ahead.totals("frail")
