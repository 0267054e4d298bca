"""Forecasts of counts on panels whose right answer is known."""

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb

COLUMNS = {"count": "count", "unit": "unit", "period": "period", "progress": False}
pytestmark = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")


def long_form(count, periods=None):
    """A table from an array of periods by units."""
    period, unit = np.indices(count.shape).reshape(2, -1)
    return pd.DataFrame(
        {"unit": unit, "period": period if periods is None else periods[period], "count": count.ravel()}
    )


def ahead(table, steps=1, **options):
    """The forecast of the table's last periods from the ones before, and those rows."""
    later = table.period.isin(np.unique(table.period)[-steps:])
    fit = eb.fit_panel(table[~later], **COLUMNS, **options)
    return fit.forecast(table[later].drop(columns="count")), table[later]


def steady(units, periods, mean, seed=0, shape=4.0):
    """Constant gamma rates, for one period more than are learned from."""
    rng = np.random.default_rng(seed)
    return rng, np.tile(rng.gamma(shape, mean / shape, units), (periods + 1, 1))


@pytest.mark.parametrize("seed", range(3))
def test_a_book_of_rare_claims(seed):
    rng, rate = steady(5000, 5, 0.03, seed, shape=2)
    total = ahead(long_form(rng.poisson(rate)))[0].total()
    assert total.mean == pytest.approx(150, rel=0.15) and total.lower < 150 < total.upper


@pytest.mark.parametrize("seed", range(6))
def test_two_periods(seed):
    rng, rate = steady(200, 2, 10, seed)
    forecast, _ = ahead(long_form(count := rng.poisson(rate)))
    assert forecast.mean.sum() == pytest.approx(rate[-1].sum(), rel=0.06)
    assert forecast.mean.iloc[count[:2].sum(axis=0).argmin()] < 5


def test_one_shop():
    forecast, _ = ahead(long_form(np.array([[10], [11], [0]])))
    assert 9.5 < forecast.mean.item() < 12


@pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", ["zeros", "lumps"])
def test_false_zeros_and_lumps_keep_the_total(noise, seed):
    rng, rate = steady(200, 6, 30, seed)
    count = rng.poisson(
        rate * (rng.random(rate.shape) > 0.3 if noise == "zeros" else rng.gamma(0.2, 5, rate.shape))
    )
    assert ahead(long_form(count))[0].mean.sum() == pytest.approx(count[:-1].sum() / 6, rel=0.15)


def test_large_steady_counts_get_narrow_intervals_at_every_step():
    rate = np.tile([720, 3, 40, 5200, 15, 110, 0.7, 260], (212, 1))
    forecast, rows = ahead(long_form(np.random.default_rng(0).poisson(rate)), steps=12)
    lower, upper = (end[rows.unit == 0] for end in forecast.interval())
    np.testing.assert_allclose(lower, 676, rtol=0.02)
    np.testing.assert_allclose(upper, 764, rtol=0.02)


def test_opposite_seasons():
    rng, months = np.random.default_rng(0), pd.date_range("2020", periods=42, freq="MS")
    sign = np.resize([1, -1], 150)
    rate = rng.gamma(4, 2.5, 150) * np.exp(0.7 * sign * np.cos(np.arange(42)[:, None] * np.pi / 6))
    table = long_form(rng.poisson(rate), months).assign(truth=rate.ravel())
    fit = eb.fit_panel(table[table.period < months[36]], **COLUMNS)
    for month in months[[36, 41]]:
        for group in (0, 1):
            rows = table[(table.period == month) & (table.unit % 2 == group)]
            total = fit.forecast(rows).total()
            assert total.lower < rows.truth.sum() < total.upper < 1.5 * total.lower


def test_a_sharp_peak_in_week_51():
    rng, weeks = np.random.default_rng(0), pd.date_range("2022-01-03", periods=156, freq="7D")
    rate = rng.gamma(4, 2.5, 40) * np.where(weeks.isocalendar().week == 51, 4, 1)[:, None]
    forecast, rows = ahead(long_form(rng.poisson(rate), weeks), steps=4)
    np.testing.assert_allclose(forecast.mean.groupby(rows.period).sum(), rate[-4:].sum(axis=1), rtol=0.15)


@pytest.mark.parametrize(
    ("season", "periods"), [(5, 30), (12, 13), (13, 40), (24, 100), (26, 80), (168, 500), (365, 800)]
)
def test_any_declared_season(season, periods):
    rng = np.random.default_rng(0)
    rate = rng.gamma(8, 5, 30) * np.exp(0.6 * np.sin(2 * np.pi * np.arange(periods + 4)[:, None] / season))
    forecast, rows = ahead(long_form(rng.poisson(rate)), steps=4, season=season)
    np.testing.assert_allclose(forecast.mean.groupby(rows.period).sum(), rate[-4:].sum(axis=1), rtol=0.15)


@pytest.mark.parametrize("fault", ["typo", "one report", "zeros"])
def test_a_faulty_last_period_is_named_and_moves_no_other_unit(fault):
    rng, rate = steady(100, 12, 17)
    clean = long_form(rng.poisson(rate))
    last, cell = clean.period == 11, (clean.period == 11) & (clean.unit == 7)
    table, message = {
        "typo": (clean.assign(count=clean["count"].mask(cell, 1700)), "unit '7' has 1,700"),
        "one report": (
            clean.assign(count=clean["count"].mask(cell, round(10 * rate[0, 7])))[~last | cell],
            "unit '7' has",
        ),
        "zeros": (clean.assign(count=clean["count"] * ~last), "Every count in 11 is zero"),
    }[fault]
    with pytest.warns(eb.FitWarning, match=message):
        forecast, rows = ahead(table)
    others, usual = rows.unit != 7, ahead(clean)[0].mean
    assert forecast.mean[others].sum() == pytest.approx(usual[others].sum(), rel=0.03)
    np.testing.assert_allclose(forecast.mean[others], usual[others], rtol=0.15, atol=0.5)


def drifting(units=60, periods=30, seed=0):
    rng = np.random.default_rng(seed)
    exposure, rate = (
        rng.lognormal(3, 0.5, (periods, units)),
        np.exp(rng.normal(0, 0.08, (periods, units)).cumsum(axis=0)),
    )
    return long_form(rng.poisson(rate * exposure)).assign(exposure=exposure.ravel())


@pytest.mark.parametrize("cells", [2**16, 1000])
def test_order_and_the_exposure_s_unit_do_not_matter(cells, monkeypatch):
    monkeypatch.setattr("eb_nbdev.panels.transformer.BLOCK_CELLS", cells)
    table = drifting(150)
    usual = ahead(table, 2, exposure="exposure")[0]
    for changed in (table.sample(frac=1, random_state=0), table.assign(exposure=table.exposure * 1e-9)):
        forecast = ahead(changed, 2, exposure="exposure")[0]
        np.testing.assert_allclose(forecast.mean.sort_index(), usual.mean, rtol=1e-4)
        np.testing.assert_allclose(forecast.sd.sort_index(), usual.sd, rtol=1e-3)


def test_blocks_of_units_give_nearly_the_same_forecasts(monkeypatch):
    table = drifting(400)
    whole = ahead(table, exposure="exposure")[0]
    monkeypatch.setattr("eb_nbdev.panels.transformer.BLOCK_CELLS", 3000)
    blocks = ahead(table, exposure="exposure")[0]
    assert 0 < np.abs((blocks.mean - whole.mean) / whole.sd).mean() < 0.08
    assert blocks.mean.sum() == pytest.approx(whole.mean.sum(), rel=0.01)


def test_intervals_go_on_widening_where_rates_drift():
    fit = eb.fit_panel(drifting(periods=60), **COLUMNS, exposure="exposure")
    rows = long_form(np.zeros((6, 60)), 59 + np.array([1, 8, 30, 100, 300, 1000])).assign(exposure=100.0)
    forecast = fit.forecast(rows)
    assert (np.diff((forecast.sd / forecast.mean).groupby(rows.period).median()) > 0).all()


@pytest.mark.parametrize("mean", [1e6, 2e9])
def test_counts_beyond_the_trained_range(mean):
    rng, rate = steady(30, 12, mean)
    forecast, rows = ahead(long_form(rng.poisson(rate)))
    np.testing.assert_allclose(forecast.mean, rate[-1], rtol=0.01)
    assert rows["count"].between(*forecast.interval()).mean() > 0.75


@pytest.mark.parametrize(("period", "typo"), [(0, 1700), (6, 1700), (6, 300), (10, 170_000)])
def test_an_earlier_typo_is_named_and_moves_no_forecast(period, typo):
    rng, rate = steady(100, 12, 17)
    count = rng.poisson(rate)
    usual = ahead(long_form(count))[0].mean
    count[period, 7] = typo
    with pytest.warns(eb.FitWarning, match=f"Unit '7' has {typo:,}, {11 - period} period") as caught:
        forecast, _ = ahead(long_form(count))
    assert len({str(each.message) for each in caught}) == 1
    np.testing.assert_allclose(forecast.mean, usual, rtol=0.1)


def test_a_large_unit_that_has_long_been_absent_keeps_its_rate():
    table = long_form(np.random.default_rng(0).poisson(np.tile([500, 2, 3, 1, 4], (121, 1))))
    forecast, rows = ahead(table[(table.unit > 0) | (table.period < 20) | (table.period == 120)])
    lower, upper = (end[rows.unit == 0].item() for end in forecast.interval())
    assert lower < 500 < upper and forecast.mean[rows.unit == 0].item() == pytest.approx(500, rel=0.2)


def test_growth_does_not_turn_back():
    forecast, _ = ahead(long_form(np.array([10, 20, 40, 80, 160, 320, 0, 0, 0, 0, 0])[:, None]), steps=5)
    assert forecast.mean.iloc[0] == pytest.approx(640, rel=0.15)
    assert forecast.mean.min() > 1.5 * 320 and forecast.mean.iloc[-1] > forecast.mean.iloc[0]


@pytest.mark.parametrize(("periods", "growth", "steps"), [(10, 1.1, 7), (10, 0.9, 2), (36, 1.03, 6)])
def test_steady_growth_goes_on(periods, growth, steps):
    rng, rate = steady(100, periods + steps - 1, 100)
    rate = rate * growth ** np.arange(len(rate))[:, None]
    forecast, rows = ahead(long_form(rng.poisson(rate)), steps)
    np.testing.assert_allclose(forecast.mean.groupby(rows.period).sum(), rate[-steps:].sum(axis=1), rtol=0.08)


def test_a_total_accelerates_where_each_unit_keeps_its_trend():
    rng, ratios, held = np.random.default_rng(0), [], []
    for _ in range(8):
        rate = rng.gamma(4, 1.5, 100) * np.exp((np.arange(18)[:, None] - 3) * rng.normal(0, 0.1, 100))
        forecast, future = ahead(long_form(rng.poisson(rate)), 6)
        total = forecast.total()
        ratios.append(total.mean / rate[12:].sum())
        held.append(total.lower <= future["count"].sum() <= total.upper)
    assert np.mean(ratios) == pytest.approx(1, abs=0.1) and sum(held) >= 7


def test_a_level_that_is_hard_to_foresee_widens_the_totals(monkeypatch):
    rng = np.random.default_rng(0)
    slope = np.repeat(0.08 * (-1) ** np.arange(9), rng.integers(12, 30, 9))[:112]
    table = long_form(rng.poisson(rng.gamma(4, 50, 20) * np.exp(slope.cumsum())[:, None]))
    forecast, future = ahead(table, 12)
    near = ahead(table[table.period < 102], 2)[0]
    np.testing.assert_allclose(near.sd, forecast.sd[future.period < 102], rtol=1e-5)
    totals, sums = forecast.totals("period").iloc[-1], forecast.sample(2000, 0)[:, -20:].sum(axis=1)
    assert np.mean((totals.predicted_lower <= sums) & (sums <= totals.predicted_upper)) == pytest.approx(
        0.9, abs=0.04
    )
    monkeypatch.setattr("eb_nbdev.panels.calibration.RIDGE", np.inf)
    assert forecast.total().sd > 1.2 * ahead(table, 12)[0].total().sd


def test_one_crash_in_a_short_history_is_not_counted_twice(monkeypatch):
    rng, rate = steady(60, 9, 50)
    level = np.array([1, 1.1, 1.04, 1.16, 1.1, 1.2, 0.7, 0.6, 0.63, 0.6])
    table = long_form(rng.poisson(rate * level[:, None]))
    usual = ahead(table)[0].total()
    monkeypatch.setattr("eb_nbdev.panels.calibration.RIDGE", np.inf)
    assert ahead(table)[0].total() == usual
