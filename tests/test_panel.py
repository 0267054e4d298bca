"""`fit_panel` as a user meets it: its results, its bad input, saving, and Dask."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import eb_nbdev as eb
from eb_nbdev.panels.periods import calendar_of
from eb_nbdev.studies.benchmarks.panel_worlds import MAPS, World, draw_world

COLUMNS = {"count": "count", "exposure": "exposure", "unit": "unit", "period": "period"}


def drawn(units=100, seed=0, **changes):
    past, future, pairs = draw_world(World(**{"periods": 4} | changes), units, np.random.default_rng(seed))
    return (
        past.assign(age=past.unit % 7 + past.period),
        future.assign(age=future.unit % 7 + future.period),
        pairs,
    )


def covered(truth, rows):
    return np.mean((rows.lower <= truth) & (truth <= rows.upper))


def reloaded(fit, folder):
    eb.save_fit(fit, folder / "fit.json")
    return eb.load_fit(folder / "fit.json")


PAST, FUTURE, _ = drawn()


@pytest.fixture(scope="module")
def panel():
    return eb.fit_panel(PAST, **COLUMNS, covariates=["age", "team"])


def test_rows_come_back_in_order_whatever_the_order(panel):
    shuffled = PAST.sample(frac=1, random_state=0)
    rows = eb.fit_panel(shuffled, **COLUMNS, covariates=["age", "team"]).to_frame()
    assert list(rows) == [*PAST, "rate", "sd", "lower", "upper", "baseline"]
    pd.testing.assert_frame_equal(rows[list(PAST)], shuffled)
    np.testing.assert_allclose(rows.rate.loc[PAST.index], panel.to_frame().rate, rtol=1e-3)


def test_latest_is_the_last_period_and_answers_questions(panel):
    last = panel.to_frame().query("period == 3").set_index("unit")
    np.testing.assert_allclose(panel.latest.mean[last.index], last.rate)
    absent = panel.latest.exposure == 0
    assert absent.any() and len(absent) == PAST.unit.nunique() and (panel.latest.sd[absent] > 0).all()
    assert len(eb.ranks(panel)) == len(absent)
    assert panel.latest.ratio.mean.mean() == pytest.approx(1, abs=0.15)


def test_a_forecast_takes_no_clue_from_its_exposure_or_its_other_rows(panel):
    mean = panel.forecast(FUTURE).mean
    np.testing.assert_allclose(panel.forecast(FUTURE.assign(exposure=3 * FUTURE.exposure)).mean, 3 * mean)
    np.testing.assert_allclose(panel.forecast(FUTURE[5:6]).mean, mean[5:6])


def test_doubt_grows_with_the_horizon_and_for_new_units():
    fit = eb.fit_panel(PAST, **COLUMNS)
    rows = pd.DataFrame({"unit": [0, 0, "new"], "period": [4, 9, 4], "exposure": 100.0})
    forecast = fit.forecast(rows)
    near, far, new = forecast.sd / forecast.mean
    assert near < far and near < new


def test_one_period_is_an_ordinary_fit_until_a_second_comes(tmp_path):
    first, second = (PAST[PAST.period == period] for period in (0, 1))
    fit, plain = eb.fit_panel(first, **COLUMNS), eb.fit(first["count"], first.exposure)
    columns = ["rate", "sd", "lower", "upper"]
    np.testing.assert_allclose(fit.to_frame()[columns], plain.to_frame()[columns])
    np.testing.assert_allclose(fit.forecast(first.assign(period=1)).total(), plain.predict().total())
    both = eb.fit_panel(PAST[PAST.period < 2], **COLUMNS).to_frame()
    np.testing.assert_allclose(
        reloaded(fit, tmp_path).update(second).to_frame().rate, both.rate[second.index], rtol=1e-3
    )


def test_the_exposure_s_unit_does_not_matter():
    fits = [eb.fit_panel(PAST.assign(exposure=PAST.exposure * by), **COLUMNS) for by in (1, 1e6)]
    np.testing.assert_allclose(fits[0].latest.mean, 1e6 * fits[1].latest.mean, rtol=5e-3)


def test_rows_without_a_period_share_a_ratio(tmp_path):
    rng, (unit, band) = np.random.default_rng(0), np.divmod(np.arange(600), 3)
    ratio, people = rng.gamma(8, 1 / 8, 200), rng.lognormal(5, 1, 600)
    table = pd.DataFrame({"county": unit, "age": np.array([*"abc"])[band], "people": people})
    table["deaths"] = rng.poisson(people * ratio[unit] * 0.01 * 5.0**band)
    fit = eb.fit_panel(table, count="deaths", exposure="people", unit="county", covariates="age")
    rows = fit.to_frame()
    np.testing.assert_allclose(rows.rate / rows.baseline, fit.latest.mean[unit])
    assert 0.84 < covered(ratio, fit.latest.to_frame()) < 0.96
    loaded = reloaded(fit, tmp_path)
    np.testing.assert_allclose(loaded.latest.mean, fit.latest.mean)
    np.testing.assert_allclose(loaded.forecast(table).mean, rows.rate * people)


@pytest.mark.parametrize("periods", [1, 3])
def test_a_map_helps_however_it_is_given(periods, tmp_path):
    from libpysal import graph, weights

    past, future, pairs = draw_world(
        MAPS["a smooth map"]._replace(periods=periods, size=2), 400, np.random.default_rng(0)
    )
    whole = graph.Graph.from_W(weights.lat2W(20, 20))
    plain, mapped, by_graph = (
        eb.fit_panel(past, **COLUMNS, neighbours=each) for each in (None, pairs.astype(str), whole)
    )
    errors = [np.mean((fit.to_frame().rate - past.truth) ** 2) for fit in (plain, mapped)]
    assert errors[1] < 0.85 * errors[0]
    np.testing.assert_allclose(by_graph.latest.mean, mapped.latest.mean)
    future = future.assign(unit=future.unit + 1)  # the last is new, and so an island
    np.testing.assert_allclose(reloaded(mapped, tmp_path).forecast(future).mean, mapped.forecast(future).mean)


def test_islands_keep_their_answer_and_a_meaningless_map_does_no_harm():
    past, _, pairs = draw_world(MAPS["a smooth map"], 400, np.random.default_rng(1))
    split = pairs[(pairs >= 20).all(axis=1) & ((pairs < 200).sum(axis=1) != 1)]
    scrambled = pd.DataFrame(np.random.default_rng(0).permutation(400)[pairs])
    plain, mapped, idle = (
        eb.fit_panel(past, **COLUMNS, neighbours=each).latest.mean for each in (None, split, scrambled)
    )
    np.testing.assert_allclose(mapped[:20], plain[:20])
    assert not np.allclose(mapped[20:], plain[20:], rtol=0.01)
    np.testing.assert_allclose(idle, plain)


def test_a_season_is_forecast():
    rng, (unit, quarter) = np.random.default_rng(0), np.divmod(np.arange(60 * 16), 16)
    rate = 20 * rng.lognormal(0, 0.3, 60)[unit] * np.array([2, 1, 0.5, 1])[quarter % 4]
    table = pd.DataFrame(
        {"u": unit, "q": [f"{2020 + q // 4}Q{1 + q % 4}" for q in quarter], "n": rng.poisson(rate)}
    )
    forecast = eb.fit_panel(table[quarter < 12], count="n", unit="u", period="q").forecast(
        table[quarter >= 12]
    )
    np.testing.assert_allclose((forecast.mean / rate[quarter >= 12]).groupby(table.q).mean(), 1, atol=0.1)


@pytest.mark.parametrize(
    "periods",
    [
        pd.Series(pd.PeriodIndex(["2023Q3", "2023Q4", "2024Q2"], freq="Q")),
        pd.Series(pd.PeriodIndex(["2021", "2022", "2024"], freq="Y")),
        pd.Series(pd.to_datetime(["2024-03-30", "2024-03-31", "2024-04-02"]).tz_localize("Europe/Paris")),
        pd.Series(pd.to_datetime(["2024-01-01", "2024-01-29", "2024-03-25"]).date),
        pd.Series(["Nov 2023", "Dec 2023", "Feb 2024"]),
        pd.Series(["Q4 2023", "Q1 2024", "Q3 2024"]),
        pd.Series(["FY9", "FY10", "FY12"]),
        pd.Series(["2020.0", "2021", "2023"]),
        pd.Series(
            pd.Categorical(["spring", "summer", "winter"], ["spring", "summer", "autumn", "winter"], True)
        ),
    ],
)
def test_a_gap_counts_as_time(periods):
    np.testing.assert_allclose(calendar_of(periods).times(periods), [0, 1, 3])


def changed(name, value):
    return PAST.assign(**{name: PAST[name].astype(object).mask(PAST.index == PAST.index[2], value)})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([PAST, PAST[2:3].set_axis([999])]), {}, r"one row in a period.*row 999 has"),
        (changed("period", "spring"), {}, r"cannot be put in order.*row \d has 'spring'"),
        (changed("period", None), {}, r"period must not be missing: row \d"),
        (changed("unit", None), {}, r"unit must not be missing: row \d"),
        (changed("count", 0.5), {}, r"whole numbers.*row \d has 0.5"),
        (changed("age", None), {"covariates": "age"}, r"'age' must not be missing: row \d"),
        (PAST, {"neighbours": pd.DataFrame([[0, 1], [1, 777]])}, r"one of the units.*row 1 has 777"),
        (PAST, {"neighbours": PAST}, "two columns"),
        (PAST, {"method": "robbins"}, "learns a prior|equal exposures"),
        (PAST, {"trials": "exposure"}, "cannot be used together"),
        (PAST, {"covariates": ["count"]}, "named twice"),
        (PAST.assign(count=0), {}, "Every count is zero"),
        (PAST[:0], {}, "no rows"),
        (pd.DataFrame({"unit": 0, "period": range(2001), "count": 1, "exposure": 1}), {}, "limit is 2,000"),
    ],
)
def test_bad_tables(table, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_panel(table, **COLUMNS | options)


def test_bad_futures(panel):
    for rows, message in [
        (FUTURE.assign(period=3), r"later than the fit's last period, 3: row \d+ has 3"),
        (FUTURE.drop(columns="age"), "no column called 'age'"),
        (FUTURE.assign(age=np.nan), r"'age' must not be missing: row \d"),
        (FUTURE.assign(period="soon"), "cannot be put in order"),
    ]:
        for call in (panel.forecast, panel.update):
            with pytest.raises(eb.InputError, match=message):
                call(rows)
    with pytest.warns(eb.FitWarning, match="has not seen 'team'"):
        assert np.isfinite(panel.forecast(FUTURE.assign(team="new")).mean).all()
    with pytest.warns(eb.FitWarning, match="spelled alike"):
        panel.forecast(FUTURE.assign(unit=FUTURE.unit + 1000))


@pytest.mark.parametrize(
    "table",
    [
        PAST[PAST.unit == 1],
        PAST.assign(unit=range(len(PAST))),
        PAST.assign(count=3, exposure=1.0),
        PAST.assign(count=PAST["count"] * (PAST.period != 3)),
        PAST.assign(count=PAST["count"] * (PAST.period != 3), exposure=PAST.exposure * (PAST.period != 3)),
        PAST.assign(count=1 * (PAST.index == PAST.index[5])),
        PAST.assign(count=PAST["count"].mask(PAST.index == PAST.index[5], 10**6)),
        PAST.assign(count=PAST["count"] * 10**8),
    ],
    ids=[
        "one unit",
        "no unit twice",
        "no spread",
        "a blank period",
        "an unseen period",
        "one event",
        "an outlier",
        "billions",
    ],
)
def test_hard_tables_get_finite_answers(table):
    fit = eb.fit_panel(table, **COLUMNS)
    rows, forecast = fit.estimates(), fit.forecast(table[:20].assign(period=4))
    assert np.isfinite(rows).all(axis=None) and (rows.lower <= rows.upper).all()
    assert np.isfinite(forecast.to_frame()).all(axis=None) and np.isfinite(forecast.total()).all()
    assert (rows.rate * table.exposure).sum() == pytest.approx(table["count"].sum(), rel=0.1, abs=2)
    assert all("nan" not in sentence for sentence in fit.summary())


def test_a_saved_fit_carries_on_without_its_rows(panel, tmp_path):
    loaded, later = reloaded(panel, tmp_path), FUTURE.assign(period=6)
    assert loaded.summary() == panel.summary()
    pd.testing.assert_frame_equal(loaded.latest.to_frame(), panel.latest.to_frame())
    ours, theirs = (fit.update(FUTURE).forecast(later.astype({"unit": str})) for fit in (panel, loaded))
    np.testing.assert_allclose(theirs.total(), ours.total())
    with pytest.raises(eb.InputError, match="not its rows"):
        loaded.to_frame()


def test_an_update_follows_a_crash():
    past, future, _ = drawn(400)
    future = future.assign(count=np.random.default_rng(0).poisson(future.truth * future.exposure / 3))
    rows = eb.fit_panel(past, **COLUMNS).update(future).to_frame()
    assert 0.84 < covered(rows.truth / 3, rows) < 0.96


def test_polars_in_polars_out():
    rows = eb.fit_panel(pl.from_pandas(PAST), **COLUMNS).to_frame()
    np.testing.assert_allclose(rows["rate"], eb.fit_panel(PAST, **COLUMNS).to_frame().rate)


@pytest.mark.parametrize("period", ["period", None])
def test_proportions_do_not_depend_on_what_is_a_success(period, tmp_path):
    past, future, _ = drawn(196, periods=4)
    chance = (
        past.truth / (past.truth + 3) if period else past.truth.groupby(past.unit).transform("first") / 20
    )
    past = past.assign(n=30, wins=np.random.default_rng(0).binomial(30, chance))
    options = {"trials": "n", "unit": "unit", "period": period, "covariates": "age", "method": "conjugate"}
    wins, losses = (eb.fit_panel(past.assign(x=x), count="x", **options) for x in (past.wins, 30 - past.wins))
    assert 0.85 < covered(chance, wins.estimates()) < 0.95
    np.testing.assert_allclose(wins.estimates().rate, 1 - losses.estimates().rate, atol=0.01)
    ours, theirs = (fit.forecast(future.assign(n=30)) for fit in (wins, reloaded(wins, tmp_path)))
    np.testing.assert_allclose(ours.total(), theirs.total())


@pytest.mark.parametrize("period", ["period", None])
def test_effects_do_not_depend_on_their_unit(period, tmp_path):
    past, future, _ = drawn(196, periods=4)
    own = np.log(past.truth if period else past.truth.groupby(past.unit).transform("first"))
    effect, se = own + 0.2 * past.age, past.exposure**-0.5
    estimate = np.random.default_rng(0).normal(effect, se)
    options = {
        "estimate": "y",
        "se": "se",
        "unit": "unit",
        "period": period,
        "covariates": "age",
        "method": "conjugate",
    }
    small, large = (eb.fit_panel(past.assign(y=by * estimate, se=by * se), **options) for by in (1, 1000))
    assert 0.85 < covered(effect, small.estimates()) < 0.95
    np.testing.assert_allclose(small.estimates().effect, large.estimates().effect / 1000, atol=0.005)
    forecast = reloaded(large, tmp_path).forecast(future.assign(se=500.0))
    np.testing.assert_allclose(forecast.mean, large.forecast(future.assign(se=500.0)).mean)
    assert forecast.mean.mean() == pytest.approx(
        1000 * np.mean(np.log(future.truth) + 0.2 * future.age), abs=150
    )
    assert large.summary()[-1].startswith("Effects are")


def test_dask_on_a_cluster_learns_from_a_sample(monkeypatch):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    past, future, _ = drawn(900)
    past = past.sort_values("period").reset_index(drop=True)
    monkeypatch.setattr("eb_nbdev.panels.partitions.SAMPLE", 2000)
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "processes": False,
        "host": "127.0.0.1",
        "protocol": "tcp",
    }
    with (
        LocalCluster(dashboard_address=None, **options) as cluster,
        Client(cluster),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", eb.FitWarning)
        for columns in (COLUMNS, COLUMNS | {"period": None}):
            lazy, eager = (
                eb.fit_panel(each, **columns, covariates="age") for each in (dd.from_pandas(past, 3), past)
            )
            rows = lazy.to_frame().compute()
            assert rows.index.equals(past.index) and rows.unit.equals(past.unit)
            assert np.abs(rows.rate / eager.to_frame().rate - 1).median() < 0.03
            assert set(lazy.latest.mean.index) == set(past.unit)
            assert lazy.forecast(future).total().mean == pytest.approx(
                eager.forecast(future).total().mean, rel=0.04
            )
        with pytest.raises(eb.InputError, match="Neighbours need the whole table"):
            eb.fit_panel(dd.from_pandas(past, 3), **COLUMNS, neighbours=[(0, 1)])
