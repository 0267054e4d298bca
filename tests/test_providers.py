"""Observed against expected, rows that share a unit and a period, and the levels of small panels."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special

import eb_nbdev as eb
from eb_nbdev.show.providers import funnel, league

PATIENTS = {"count": "died", "trials": "one", "unit": "hospital", "covariates": "risk"}
BANDS = {"count": "deaths", "exposure": "people", "unit": "county", "covariates": "band"}


@cache
def patients(level: float = -2, hospitals: int = 150, drift: float = 0, seed: int = 0) -> pd.DataFrame:
    """Four years of patients. Hospitals differ in their patients' risks, and in their care."""
    rng = np.random.default_rng(seed)
    at = rng.permutation(np.repeat(np.arange(hospitals), rng.integers(20, 160, hospitals)))
    year, risk = rng.integers(4, size=len(at)), rng.normal(rng.normal(0, 0.5, hospitals)[at])
    care = rng.normal(0, 0.4, hospitals)[at] + rng.normal(0, drift, (hospitals, 4))[at, year]
    chance = special.expit(level + risk + care)
    columns = {"hospital": [f"{each:03}" for each in at], "year": 2020 + year, "risk": risk.round(1)}
    return pd.DataFrame(columns | {"died": rng.binomial(1, chance), "one": 1, "chance": chance})


@cache
def bands() -> pd.DataFrame:
    """Seven years of counties, in three age bands whose rates differ a hundredfold."""
    rng, (county, year, band) = np.random.default_rng(0), np.indices((80, 7, 3)).reshape(3, -1)
    people = rng.uniform(500, 5000, (80, 3)).round()[county, band]
    mean = people * np.array([0.001, 0.01, 0.1])[band] * rng.lognormal(0, 0.3, 80)[county]
    columns = {"county": county, "year": 2010 + year, "band": np.array([*"abc"])[band], "people": people}
    return pd.DataFrame(columns | {"deaths": rng.poisson(mean), "mean": mean})


@cache
def fitted(period: str | None) -> eb.PanelFit:
    return eb.fit_panel(patients(), **PATIENTS, period=period)


def coverage(table: pd.DataFrame, truth: pd.Series) -> float:
    return truth.between(table.lower, table.upper).mean()


@pytest.mark.parametrize(
    ("world", "options"),
    [
        ({}, {}),
        ({}, {"period": "year"}),
        ({"drift": 0.3}, {"period": "year"}),
        ({"level": 2}, {"period": "year"}),
        ({}, {"period": "year", "covariates": None}),
        ({"level": -4}, {"period": "year", "trials": None}),
    ],
    ids=["no period", "period", "drift", "a common outcome", "no covariates", "without trials"],
)
def test_ratios_cover(world, options):
    tables = []
    for rows in (patients(**world, seed=seed) for seed in range(5)):
        table = eb.fit_panel(rows, **PATIENTS | options).by_unit()
        sums = rows.groupby("hospital")[["died", "chance"]].sum()
        assert list(table) == ["observed", "expected", "ratio", "lower", "upper"]
        pd.testing.assert_series_equal(table.observed, sums.died, check_names=False)
        assert table.expected.sum() == pytest.approx(sums.died.sum(), rel=0.02)
        tables.append(table.assign(truth=sums.chance / table.expected))
    table = pd.concat(tables, ignore_index=True)
    assert 0.86 < coverage(table, truth := table.truth) < 0.94
    assert np.mean((table.ratio - truth) ** 2) < np.mean((table.observed / table.expected - truth) ** 2)


@pytest.mark.parametrize("period", [None, "year"])
def test_ratios_survive_a_file_and_an_update(period, tmp_path):
    rows = patients()
    eb.save_fit(before := eb.fit_panel(rows[rows.year < 2023], **PATIENTS, period=period), tmp_path / "fit")
    loaded = eb.load_fit(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.by_unit(), before.by_unit())
    pd.testing.assert_frame_equal(loaded.latest.top(), before.latest.top())
    updated, whole = loaded.update(rows[rows.year == 2023]).by_unit(), fitted(period).by_unit()
    assert updated.observed.equals(whole.observed)
    assert np.abs(updated.ratio / whole.ratio - 1).mean() < 0.03


def test_patients_in_periods_are_smoothed_and_forecast():
    past, future = (rows := patients(drift=0.2))[rows.year < 2023], rows[rows.year == 2023]
    panel = eb.fit_panel(past, **PATIENTS, period="year")
    assert 0.85 < coverage(panel.estimates(), past.chance) < 0.97
    forecast = panel.forecast(future)
    assert forecast.total().lower < future.died.sum() < forecast.total().upper
    latest, last = panel.update(future).latest, future.groupby("hospital")
    assert latest.counts[last.size().index].tolist() == last.died.sum().tolist()
    assert latest.exposure[last.size().index].tolist() == last.size().tolist()


def test_patients_are_forecast_and_taken_in_at_their_own_risks():
    parts, covered = [], []
    for rows in (patients(drift=0.2, seed=seed) for seed in range(3)):
        panel, future = (
            eb.fit_panel(rows[rows.year < 2023], **PATIENTS, period="year"),
            rows[rows.year == 2023],
        )
        parts.append(future.assign(forecast=panel.forecast(future).mean))
        truth = future.groupby("hospital").chance.mean()
        covered.append(coverage(panel.update(future).latest.to_frame().loc[truth.index], truth))
    assert 0.85 < np.mean(covered) < 0.98
    sums = pd.concat(parts).eval("high = risk > 0").groupby("high")[["forecast", "chance"]].sum()
    assert_allclose(sums.forecast, sums.chance, rtol=0.06)


def test_age_bands_in_periods_are_smoothed():
    panel, rows = eb.fit_panel(bands(), **BANDS, period="year"), bands()
    assert 0.85 < coverage(panel.estimates(), rows["mean"] / rows.people) < 0.99
    table = panel.by_unit()
    assert 0.82 < coverage(table, rows.groupby("county")["mean"].sum() / table.expected) < 0.97


def test_the_order_of_patients_does_not_matter():
    shuffled = eb.fit_panel(patients().sample(frac=1, random_state=1), **PATIENTS, period="year")
    assert_allclose(shuffled.by_unit(), fitted("year").by_unit(), rtol=0.01)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (pd.concat([patients(), patients()]), PATIENTS, "appended twice"),
        (pd.concat([patients(), patients().query("year == 2021")]), PATIENTS, "appended twice.*in 2021"),
        (pd.concat([bands(), bands()[:1]]), BANDS, "one row in a period.*'0 in 2010'"),
        (pd.concat([bands(), bands()[:1].assign(deaths=99)]), BANDS, "one row in a period"),
        (bands(), BANDS | {"covariates": None}, "unless their covariates differ"),
    ],
    ids=["a file", "a year", "a row", "a row with another count", "bands that are not named"],
)
def test_plain_repeats_are_refused(rows, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_panel(rows, **options, period="year")


def test_estimates_have_no_ratio():
    with pytest.raises(eb.InputError, match="no observed and expected counts"):
        eb.fit_panel(bands().assign(se=1.0), estimate="mean", se="se", unit="county").by_unit()


def test_a_ratio_is_shown_with_the_units_own_figures():
    latest, table = fitted(None).latest, fitted(None).by_unit()
    sums, top = patients().groupby("hospital")[["died", "one"]].sum(), fitted(None).latest.top()
    assert_allclose(np.transpose([latest.counts[sums.index], latest.exposure[sums.index]]), sums)
    assert_allclose(top[["successes", "trials"]], sums.loc[top.index])
    assert_allclose(top[["expected", "rate"]], table.loc[top.index, ["expected", "ratio"]])
    assert_allclose(latest.predict(trials=latest.exposure).mean, latest.predict().mean)

    counties = eb.fit_panel(bands(), **BANDS).latest.top(80).sort_index()
    assert_allclose(counties.exposure, bands().groupby("county").people.sum())
    assert counties.expected.sum() == pytest.approx(bands().deaths.sum())


@pytest.mark.filterwarnings("ignore:More of the list")
def test_a_threshold_is_on_the_ratio():
    rows = patients(hospitals=400)
    table = eb.fit_table(rows, **PATIENTS, threshold=1.2, fdr=0.1)
    flagged = table.hospital[table.flagged].unique()
    ratios = eb.fit_panel(rows, **PATIENTS).by_unit()
    truth = rows.groupby("hospital").chance.sum() / ratios.expected
    assert set(ratios.index[ratios.lower > 1.2]) <= set(flagged) <= set(ratios.index[ratios.ratio > 1.2])
    assert len(flagged) >= 5 and truth[flagged].median() > 1.2


def test_rare_events_are_covered():
    covered = []
    for rows in (patients(level=-4, seed=seed) for seed in range(15)):  # about 2.5 deaths a hospital
        table = eb.fit_panel(rows, **PATIENTS).by_unit()
        covered.append(coverage(table, rows.groupby("hospital").chance.sum() / table.expected))
    assert 0.87 < np.mean(covered) < 0.94


@pytest.mark.filterwarnings("ignore:More of the list")
def test_flags_on_small_hospitals_hold_their_rate():
    false = []
    for rows in (patients(hospitals=400, seed=seed) for seed in range(12)):
        panel = eb.fit_panel(rows, **PATIENTS)
        truth = rows.groupby("hospital").chance.sum() / panel.by_unit().expected
        false.append(np.mean(truth[eb.discoveries(panel.latest, 1.2, fdr=0.1).index] < 1.2))
    assert 0.05 < np.mean(false) < 0.1 + 2 * pd.Series(false).sem()


@pytest.mark.filterwarnings("ignore:More of the list")
def test_a_threshold_in_another_unit_is_refused():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"cases": rng.poisson(rng.gamma(5, 1, 300)), "people": 100_000, "seen": 50})
    with pytest.raises(eb.InputError, match="per=100_000"):
        eb.fit_table(rows, count="cases", exposure="people", threshold=7, fdr=0.1)
    with pytest.raises(eb.InputError, match="percentage, write 0.8"):
        eb.discoveries(eb.fit(rows.cases, trials=rows.seen), 80)
    assert eb.fit_table(
        rows, count="cases", exposure="people", threshold=4, per=100_000, fdr=0.1
    ).flagged.any()


@pytest.mark.parametrize("options", [{"period": "year"}, {"covariates": "band"}, {}])
def test_a_panel_has_a_bonus_malus_table(options):
    rng, (driver, year) = np.random.default_rng(0), np.indices((2000, 4)).reshape(2, -1)
    claims = rng.poisson(rng.gamma(2, 0.15, 2000)[driver])
    rows = pd.DataFrame({"driver": driver, "year": year, "band": rng.choice([*"ab"], 8000), "claims": claims})
    table = eb.bonus_malus(
        eb.fit_panel(rows, count="claims", unit="driver", **options), years=[4], claims=range(3)
    )
    assert_allclose(table.loc[4], (2 + np.arange(3)) / (2 + 4 * 0.3), rtol=0.12)


def test_one_estimate_needs_no_list():
    fit = eb.fit(np.random.default_rng(0).normal(0, 0.5, 200), se=np.full(200, 0.3))
    assert fit.apply(0.6, se=0.3).mean == pytest.approx(fit.apply([0.6], se=[0.3]).mean)


def test_ranks_cover_and_both_pictures_show_every_side():
    table = (panel := fitted("year")).by_unit(ranks=True).sort_values("rank")
    truth = (patients().groupby("hospital").chance.sum() / table.expected).rank(ascending=False)[table.index]
    assert 0.84 < truth.between(table.rank_lower, table.rank_upper).mean() < 0.97
    dots = {line.get_label(): len(line.get_xdata()) for line in funnel(panel, ax=Figure().subplots()).lines}
    assert (dots["above expected"], dots["below expected"]) == (
        (table.lower > 1).sum(),
        (table.upper < 1).sum(),
    )
    names = [label.get_text()[:3] for label in league(panel, ax=Figure().subplots(), n=5).get_yticklabels()]
    assert names == [*table.index[:3], *table.index[-2:]]


def long_form(rates: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    period, unit = np.indices(rates.shape).reshape(2, -1)
    return pd.DataFrame({"period": period, "unit": unit, "count": counts.ravel(), "rate": rates.ravel()})


@pytest.mark.parametrize(("periods", "units"), [(250, 20), (100, 3)])
def test_few_units_leave_their_periods_levels_in_doubt(periods, units):
    rng = np.random.default_rng(0)
    rates = 10 * np.exp(rng.normal(0, 0.5, units) + rng.normal(0, 0.2, (periods, 1)))
    rows = long_form(rates, rng.poisson(rates))
    panel = eb.fit_panel(rows, count="count", unit="unit", period="period", progress=False)
    assert 0.85 < coverage(panel.estimates(), rows.rate) < 0.96


@pytest.mark.parametrize("size", [20, 1000])
def test_an_update_follows_a_doubling_after_constant_periods(size):
    rates = (
        np.round(size * np.random.default_rng(0).lognormal(0, 0.5, 20)) * np.array([1] * 10 + [2])[:, None]
    )
    rows = long_form(rates, rates.astype(int))
    panel = eb.fit_panel(rows[rows.period < 10], count="count", unit="unit", period="period")
    levels = panel.update(rows[rows.period == 10]).levels.factor
    assert np.log(levels.iloc[-1] / levels.iloc[-2]) == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.filterwarnings("ignore:Each unit.s last values")
def test_age_bands_are_forecast_each_at_its_own_rate(tmp_path):
    past, future = bands().query("year < 2016"), bands().query("year == 2016")
    eb.save_fit(panel := eb.fit_panel(past, **BANDS, period="year"), tmp_path / "fit")
    forecast, loaded = panel.forecast(future), eb.load_fit(tmp_path / "fit")
    assert_allclose(forecast.mean.groupby(future.band).sum(), future.groupby("band")["mean"].sum(), rtol=0.06)
    assert forecast.total().lower < future.deaths.sum() < forecast.total().upper
    assert_allclose(loaded.forecast(future).mean, forecast.mean)
    assert loaded.forecast(horizon=1).total().mean == pytest.approx(forecast.total().mean, rel=0.01)


def test_one_period_of_patients_is_updated():
    rows = patients().query("year < 2022")
    updated = eb.fit_panel(rows.query("year == 2020"), **PATIENTS, period="year").update(
        rows.query("year == 2021")
    )
    assert_allclose(updated.by_unit(), eb.fit_panel(rows, **PATIENTS, period="year").by_unit(), rtol=0.01)


@pytest.mark.parametrize("period", [None, "year"])
def test_dask_gives_the_same_table(period):
    lazy = pytest.importorskip("dask.dataframe").from_pandas(patients(), npartitions=3)
    assert_allclose(
        eb.fit_panel(lazy, **PATIENTS, period=period).by_unit(), fitted(period).by_unit(), rtol=0.03
    )


def test_a_fit_of_ratios_is_saved_and_drawn_against_its_expected_counts(tmp_path):
    eb.save_fit(latest := fitted(None).latest, tmp_path / "fit")
    assert_allclose(eb.load_fit(tmp_path / "fit").mean, latest.mean)
    assert latest.plot(Figure().subplots(), kind="funnel").get_xlabel() == "expected count"
    assert "rank" in fitted(None).plot(Figure().subplots(), kind="league").get_xlabel()


def test_a_percentage_is_refused_without_fdr_too():
    with pytest.raises(eb.InputError, match="percentage"):
        eb.fit_table(bands(), count="deaths", trials="people", threshold=80)
