"""The questions that `fit_table` answers, the kinds of table that it takes, and event logs."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
GAMMA = {"count": "x", "exposure": "e", "method": "gamma"}
KINDS = pytest.mark.parametrize("kind", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])


@pytest.fixture
def sites():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"g": rng.choice(["a", "b"], 200), "e": rng.lognormal(1, 1, 200), "z": rng.normal(size=200)}
    )
    return frame.assign(x=rng.poisson(frame.e * np.exp(frame.z / 2) * rng.gamma(3, 0.5, 200)))


def conjugate(sites):
    """Each site's posterior under the fitted gamma prior, from the textbook."""
    prior = eb.fit(sites.x, sites.e, method="gamma").prior
    return stats.gamma(prior.shape + sites.x, scale=1 / (prior.shape / prior.mean + sites.e)), prior


def test_the_default_columns(sites):
    plain = ["rate", "sd", "lower", "upper", "method"]
    assert list(eb.fit_table(sites, **GAMMA))[4:] == plain
    assert list(eb.fit_table(sites, **GAMMA, covariates="z"))[4:] == [*plain, "baseline", "ratio"]
    assert list(eb.fit_table(sites, count="x", method="mle"))[4:] == ["rate", "method"]


def test_low_rates_are_flagged(sites):
    posterior, _ = conjugate(sites)
    assert_allclose(
        eb.fit_table(sites, **GAMMA, threshold=1, below=True).prob_below, posterior.cdf(1), atol=1e-9
    )
    table = eb.fit_table(sites, **GAMMA, threshold=1, below=True, fdr=0.1)
    doubt = np.sort(posterior.sf(1))
    assert table.flagged.sum() == np.sum(np.cumsum(doubt) / np.arange(1, 201) <= 0.1) > 10
    assert "prob_above" not in table and table.rate[table.flagged].max() < 1
    strict = eb.fit_table(sites, **GAMMA, threshold=1, below=True, fdr=0.1, strict=True)
    assert_allclose(strict.p_value, stats.poisson.cdf(sites.x, sites.e))
    assert_allclose(strict.q_value, stats.false_discovery_control(strict.p_value))


@pytest.mark.parametrize("question", [{}, {"fdr": 0.1}, {"fdr": 0.1, "strict": True}, {"relative": True}])
def test_rates_per_thousand_are_those_of_exposures_in_thousands(sites, question):
    options = (
        GAMMA | question | {"threshold": 2 if "relative" in question else 2000, "excess": True, "by": "g"}
    )
    table = eb.fit_table(sites, **options, per=1000, predict="e")
    expected = eb.fit_table(sites.assign(e=sites.e / 1000), **options, predict="e")
    pd.testing.assert_frame_equal(table.drop(columns="e"), expected.drop(columns="e"), rtol=1e-6)


def test_expected_and_excess_counts_and_standardised_ratios(sites):
    posterior, _ = conjugate(sites)
    table, pooled = eb.fit_table(sites, **GAMMA, excess=True, level=0.8), sites.x.sum() / sites.e.sum()
    assert_allclose(table.expected, sites.e * pooled)
    for end, rate in {
        "": posterior.mean(),
        "_lower": posterior.ppf(0.1),
        "_upper": posterior.ppf(0.9),
    }.items():
        assert_allclose(table[f"ratio{end}"], rate / pooled, rtol=1e-6)
        assert_allclose(table[f"excess{end}"] + table.expected, sites.e * rate, rtol=1e-6)
    raw = eb.fit_table(sites, **GAMMA | {"method": "mle"}, excess=True)
    assert_allclose(raw.ratio, sites.x / raw.expected)  # the classical standardised ratio
    assert_allclose(raw.excess, sites.x - raw.expected)


def test_excess_ranks_count_units_within_the_group(sites):
    table = eb.fit_table(sites, **GAMMA, by="g", excess=True, ranks=True)
    assert_array_equal(table.excess_rank, table.groupby("g").excess.rank(method="min", ascending=False))
    classes = pd.DataFrame({"x": [0, 1, 9, 5], "n": [50, 20, 0, 3]})
    table = eb.fit_table(classes, count="x", frequency="n", excess=True, ranks=True)
    assert table.excess_rank.tolist() == [24, 4, pd.NA, 1]


def test_a_group_with_no_events_has_no_excess(sites):
    table = eb.fit_table(
        sites.assign(x=sites.x * (sites.g == "a")), count="x", by="g", excess=True, ranks=True
    )
    for name in ("ratio_upper", "excess", "excess_lower", "excess_rank"):
        assert table[name].isna().equals(sites.g == "b")


def test_credibility_is_buhlmann_and_straubs(sites):
    _, prior = conjugate(sites)
    table = eb.fit_table(sites, **GAMMA, credibility=True)
    assert_allclose(table.credibility, sites.e / (sites.e + prior.mean / prior.sd**2))


@pytest.mark.parametrize(
    "question", [{}, {"fdr": 0.1}, {"fdr": 0.1, "strict": True}, {"fdr": 0.1, "below": True}]
)
def test_a_group_with_no_events_has_no_baseline_to_be_beyond(question):
    frame = pd.DataFrame({"g": ["a"] * 60 + ["b"] * 10, "x": [40] * 15 + [2, 3, 4] * 15 + [0] * 10})
    options = {"count": "x", "by": "g", "relative": True, "threshold": 1.5} | question
    with pytest.warns(eb.FitWarning, match="In g b: There are no events, and so no baseline"):
        table = eb.fit_table(frame, **options)
    pd.testing.assert_frame_equal(table[:60], eb.fit_table(frame[:60], **options), rtol=1e-4)
    for empty in (table[60:], eb.fit_table(frame[60:], **options)):
        assert empty.loc[:, "ratio":].drop(columns="flagged", errors="ignore").isna().all().all()
        assert not question or empty.flagged.tolist() == [False] * 10


@pytest.mark.parametrize("nothing", [{"e": 0.0, "x": 0}, {"n": 0}], ids=["exposure", "frequency"])
def test_a_group_in_which_nothing_was_observed(sites, nothing):
    sites = sites.assign(n=1)
    frame = pd.concat([sites[:5].assign(g="c", **nothing), sites], ignore_index=True)
    options = GAMMA | {"by": "g", "frequency": "n"}
    with pytest.raises(eb.InputError, match="In g c: Nothing was observed.*missing='keep'"):
        eb.fit_table(frame, **options)
    with pytest.warns(eb.FitWarning, match="In g c: Nothing was observed"):
        table = eb.fit_table(frame, **options, missing="keep", ranks=True, predict=1)
    assert table.loc[:4, "rate":].isna().all().all()
    assert_allclose(table.rate[5:], eb.fit_table(sites, **options).rate)
    assert set(eb.fit_groups(frame, **options, missing="keep")) == {"a", "b"}
    with pytest.raises(eb.InputError, match="Nothing was observed"):
        eb.fit_table(frame[:5], **options, missing="keep")


def test_reuse_takes_its_covariates_from_the_frame(sites):
    fit = eb.fit(sites.x, sites.e, covariates=sites[["z", "g"]], method="gamma")
    later = sites[:50].rename(columns=str.upper)
    table = eb.fit_table(later, count="x", exposure="e", reuse=fit)
    assert_allclose(table.rate, fit.apply(later.X, later.E, covariates=sites[["z", "g"]][:50]).mean)
    with pytest.raises(eb.InputError, match="no column called 'z'"):
        eb.fit_table(later.drop(columns="Z"), count="x", exposure="e", reuse=fit)


def test_a_fit_with_exposures_is_not_reused_without(sites, tmp_path):
    eb.save_fit(eb.fit_groups(sites, **GAMMA, by="g"), tmp_path / "fit.json", rows=False)
    for reuse in (eb.load_fit(tmp_path / "fit.json"), eb.fit(sites.x, sites.e)):
        with pytest.raises(eb.InputError, match="made with an exposure"):
            eb.fit_table(sites, count="x", by="g", reuse=reuse)
    assert eb.fit_table(sites, count="x", reuse=eb.fit(sites.x)).rate.notna().all()


def test_new_units_need_neither_counts_nor_exposures(sites):
    fit = eb.fit(sites.x, sites.e, covariates=sites[["z"]], method="gamma")
    quotes = pd.DataFrame({"z": [-1.0, 0.5], "term": [2, 3]})
    table = eb.fit_table(quotes, reuse=fit, predict="term", credibility=True)
    expected = fit.predict(quotes.term, new=True, covariates=quotes[["z"]]).to_frame()
    assert_allclose(table[list(expected)].astype(float), expected)
    assert_allclose(table.credibility, 0, atol=1e-12)
    plain = eb.fit(sites.x, sites.e)
    assert_allclose(
        eb.fit_table(quotes, reuse=plain)[["rate", "sd"]], [[plain.prior.mean, plain.prior.sd]] * 2
    )
    assert len(eb.fit_table(pl.from_pandas(quotes), reuse=plain)) == 2
    with pytest.raises(eb.InputError, match="predict='term'"):
        eb.fit_table(quotes, exposure="term", reuse=fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": None}, "Name the column of counts"),
        ({"below": True}, "below needs a threshold"),
        ({"per": 0}, "per must be a positive number"),
        ({"per": "1k"}, "per must be a positive number"),
        ({"period": "g"}, "need `unit`"),
        ({"unit": "g", "censor": 9}, "censor cannot be combined"),
        ({"unit": "g", "period": "z", "predict": 1}, "forecast"),
        ({"reuse": "fit.json"}, "as from load_fit"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(sites, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_table(sites, **GAMMA | options)


@KINDS
def test_a_table_comes_back_as_the_kind_that_it_was(sites, kind):
    sites = sites.assign(x=sites.x.astype("Int64").mask(sites.index == 3), id=np.uint64(2**63 + 1))
    options = GAMMA | {
        "by": "G",
        "covariates": "#3",
        "missing": "keep",
        "threshold": 2,
        "fdr": 0.1,
        "predict": "e",
    }
    given, expected = kind(sites), eb.fit_table(sites, **options)
    table = eb.fit_table(given, **options)
    assert type(table) is type(given) and table.select(list(sites)).equals(given)
    result = pl.DataFrame(table)
    assert result.row(3)[5:] == (None,) * 13 and result.schema["predicted_upper"] == pl.Int64
    assert result.equals(pl.from_pandas(expected))
    fits = eb.fit_groups(given, **GAMMA, by="g", covariates="z", missing="keep")
    assert_allclose(fits["a"].mean, expected.rate[sites.g == "a"].dropna())


@KINDS
def test_a_matrix_and_a_comparison_come_back_as_their_kind(sites, kind):
    counts = sites[["x"]].assign(y=sites.x // 2)
    given = kind(sites)
    fits, expected = (
        eb.fit_matrix(kind(counts), given["e"], method="gamma"),
        eb.fit_matrix(counts, sites.e, method="gamma"),
    )
    assert type(fits.mean) is type(fits.interval()[1]) is type(fits.to_frame()) is type(given)
    assert pl.DataFrame(fits.mean).equals(pl.from_pandas(expected.mean))
    assert pl.DataFrame(fits.to_frame())["column"].to_list() == ["x", "y"]
    options = {"methods": ["gamma", "mle"], "folds": 2}
    scores = eb.compare(given["x"], given["e"], groups=given["g"], covariates=given.select(["z"]), **options)
    expected = eb.compare(sites.x, sites.e, groups=sites.g, covariates=sites[["z"]], **options)
    assert type(scores) is type(given) and pl.DataFrame(scores).equals(pl.from_pandas(expected.reset_index()))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.LazyFrame({"x": [1, 2]}), "Collect"),
        ({"x": [1, 2]}, "but got a dict"),
        (pl.DataFrame({"x": [1, -2]}), "row 1 has -2"),
        (pa.table({"x": [1, 2], "Rate": [0, 0]}), "prefix"),
        (pa.table({"y": [1, 2]}), "The columns are 'y'"),
    ],
)
def test_a_bad_table_of_another_kind(table, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_table(table, count="x", method="gamma")


LOG = pd.DataFrame(
    {"road": ["B", "007", "B", "B"], "day": ["2021-12-31", "2023-01-01", "2021-02-03", "2023-06-30"]}
)
ROADS = pd.DataFrame({"Road": ["007", "A", "B"], "miles": [1.0, 2.0, 3.0]}, [7, 8, 9])


def test_units_with_no_event_are_kept():
    table = eb.count_events(LOG, unit="road", roster=ROADS, name="crashes")
    assert table.equals(ROADS.assign(crashes=[1, 0, 3]))
    assert eb.count_events(LOG[:0], unit="road", roster=ROADS).events.tolist() == [0, 0, 0]
    with pytest.warns(eb.FitWarning, match=r"had no event.*truncate=\(1, None\)"):
        assert eb.count_events(LOG, unit="road").to_dict("list") == {"road": ["B", "007"], "events": [3, 1]}


@pytest.mark.parametrize(
    "dates",
    [
        LOG.day,
        pd.to_datetime(LOG.day),
        pd.to_datetime(LOG.day).dt.date,
        pd.to_datetime(LOG.day).dt.tz_localize("Asia/Tokyo"),
    ],
    ids=["text", "timestamps", "dates", "zoned"],
)
def test_periods_with_no_event_are_kept(dates):
    log = LOG.assign(day=dates)
    table = eb.count_events(log, unit="road", period="day", every="year", roster=ROADS)
    assert (
        table.year.tolist() == [2021, 2022, 2023] * 3 and table.miles.tolist() == [1] * 3 + [2] * 3 + [3] * 3
    )
    assert table.events.tolist() == [0, 0, 1, 0, 0, 0, 2, 0, 1]
    months = eb.count_events(log, unit="road", period="day", every="month", roster=ROADS)
    assert len(months) == 3 * 29 and months.month[months.events > 0].min() == pd.Timestamp("2021-02-01")


def test_a_roster_may_give_each_period_its_exposure():
    roster = pd.DataFrame(
        {"road": ["B", "B", "B", "007"], "year": [2023, 2022, 2021, 2023], "traffic": [5, 4, 3, 9]}
    )
    expected = roster.assign(events=[1, 0, 2, 1])
    assert eb.count_events(LOG, unit="road", period="day", every="year", roster=roster).equals(expected)
    by_year = LOG.assign(year=[2021.0, 2023, 2021, 2023])
    assert eb.count_events(by_year, unit="road", period="year", roster=roster).equals(expected)
    assert eb.count_events(by_year, unit=["road", "year"], roster=roster).equals(expected)


@KINDS
def test_a_log_comes_back_as_its_kind(kind):
    table = eb.count_events(kind(LOG), unit="road", period="day", every="quarter", roster=ROADS)
    assert type(table) is type(kind(LOG)) and pl.DataFrame(table)["events"].sum() == 4 and len(table) == 30


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG, {"roster": ROADS[1:]}, "must match a row of the roster.*row 1 has '007'"),
        (LOG, {"roster": ROADS.assign(Road=[7, 8, 9])}, "same type"),
        (LOG, {"roster": ROADS.iloc[[0, 2, 2]]}, "must not repeat.*row 9 has 'B'"),
        (LOG.assign(road=["B", None, "B", "B"]), {}, "'road' must not be blank: row 1"),
        (LOG.assign(day="03/04/2024"), {"period": "day", "every": "year"}, "two ways.*period_format"),
        (LOG.assign(day=2021), {"period": "day", "every": "month"}, "must hold dates.*row 0"),
        (LOG.assign(day="2021"), {"period": "day", "every": "month"}, "must hold dates.*row 0"),
        (LOG, {"period": "day", "every": "decade"}, "every must be one of"),
        (LOG, {"every": "year"}, "every needs"),
        (LOG, {"roster": ROADS, "name": "miles"}, "already a column called 'miles'"),
        (LOG[:0], {"roster": ROADS, "period": "day"}, "periods are unknown"),
        (pd.DataFrame({"road": range(9000), "day": range(9000)}), {"period": "day"}, "longer periods"),
    ],
)
def test_no_event_goes_uncounted(log, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.count_events(log, unit="road", **options)


def daily_log(first, last, step="D"):
    return pd.DataFrame({"road": "B", "day": pd.date_range(first, last, freq=step)})


def by_dates(log, every, roster=ROADS[2:]):
    return eb.count_events(log, unit="road", period="day", every=every, roster=roster)


def test_a_part_period_is_left_out_and_named():
    with pytest.warns(eb.FitWarning, match="part of the month that holds 2023-07-03. It is left out"):
        assert by_dates(daily_log("2023-04-01", "2023-07-03"), "month").events.tolist() == [30, 31, 30]
    with pytest.warns(eb.FitWarning, match="2023-03-28"):
        assert by_dates(daily_log("2023-03-28", "2023-05-31"), "month").events.tolist() == [30, 31]


@pytest.mark.parametrize(
    ("log", "every"),
    [
        (daily_log("2023-01-02", "2023-03-31", "B"), "week"),
        (daily_log("2021-01-01", "2023-12-01", "MS"), "month"),
        (daily_log("2021-01-01", "2023-12-01", "MS"), "year"),
        (daily_log("2021-01-04", "2023-12-22"), "year"),
    ],
)
def test_a_quiet_end_is_no_part_period(log, every):
    assert by_dates(log, every).events.sum() == len(log)


@pytest.mark.parametrize(
    ("every", "dates", "first", "last", "counts"),
    [
        ("week", ["2023-01-01", "2023-01-08"], "2023-01-01", "2023-01-14", [7, 7]),
        ("year", ["2022-04-01", "2023-04-01"], "2022-04-01", "2024-03-31", [365, 366]),
        ("year", ["2022-04-06", "2023-04-06"], "2022-04-06", "2024-04-05", [365, 366]),
        ("year", ["2023-03-31", "2024-03-31"], "2022-04-01", "2024-03-31", [365, 366]),
        ("year", ["2023-12-31", "2024-12-31"], "2023-01-01", "2024-12-31", [365, 366]),
        ("quarter", ["2023-02-01", "2023-05-01"], "2023-02-01", "2023-07-31", [89, 92]),
        ("month", ["2023-01-31", "2023-02-28"], "2023-01-01", "2023-02-28", [31, 28]),
    ],
)
def test_events_fall_in_the_roster_s_own_periods(every, dates, first, last, counts):
    roster = pd.DataFrame({"road": "B", every: dates})
    assert by_dates(daily_log(first, last), every, roster).events.tolist() == counts


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_year_with_no_event_is_kept(kind):
    log = pd.DataFrame({"road": "B", "year": map(kind, [2022, 2019, 2020, 2022])})
    table = eb.count_events(log, unit="road", period="year", roster=ROADS[2:])
    assert table.year.tolist() == list(map(kind, range(2019, 2023))) and table.events.tolist() == [1, 1, 0, 2]


def test_a_polars_roster_keeps_its_types():
    roster = pl.DataFrame({"road": ["007", "B"], "opened": [0, 9], "id": [2**60 + 1, None]}).cast(
        {"opened": pl.Date, "road": pl.Enum(["B", "007"])}
    )
    table = eb.count_events(pl.from_pandas(LOG), unit="road", period="day", every="year", roster=roster)
    assert (
        table.select(roster.columns).equals(roster[[0, 0, 0, 1, 1, 1]]) and table["opened"].dtype == pl.Date
    )
    assert table["events"].to_list() == [0, 0, 1, 2, 0, 1]


@pytest.mark.parametrize(("dtype", "first"), [(pl.Int64, 2**60), (pl.Int128, 2**60), (pl.Int128, 2**100)])
def test_long_ids_stay_apart(dtype, first):
    ids = pl.Series([first, first + 1, None] * 2, dtype=dtype)
    table = pl.DataFrame({"id": ids, "x": pl.Series([1, 20, 5] * 2, dtype=dtype)})
    rated = eb.fit_table(table, count="x", by="id", method="gamma")
    assert_allclose(rated["rate"], [1, 20, 5] * 2, rtol=1e-3)
    assert rated["id"].equals(ids)


def test_an_arrow_record_batch_is_a_table(sites):
    batch = pa.RecordBatch.from_pandas(sites)
    assert_allclose(eb.fit_table(batch, **GAMMA)["rate"], eb.fit_table(sites, **GAMMA).rate)


@pytest.mark.parametrize("kind", ["pandas", "polars", "dask"])
@pytest.mark.parametrize("more", [{}, {"by": "g"}, {"unit": "ward"}], ids=["plain", "groups", "panel"])
def test_one_number_of_trials_for_every_row(kind, more):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ward": np.arange(300) % 30, "g": np.arange(300) % 2, "one": 1})
    frame["died"] = rng.binomial(1, rng.beta(2, 4, 30)[frame.ward])
    table = pl.from_pandas(frame) if kind == "polars" else frame
    if kind == "dask":
        table = pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
    rated, expected = (
        eb.fit_table(table, count="died", trials=trials, method="beta", **more) for trials in (1, "one")
    )
    assert list(rated.columns) == list(expected.columns)
    assert_allclose(np.asarray(rated["rate"]), np.asarray(expected["rate"]))
