"""Seasons are read or declared, and absent zeros are noticed."""

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.panels.missing import missing_zeros
from eb_nbdev.panels.periods import calendar_of, describe_season
from eb_nbdev.panels.rows import Roles, panel_from


def dates(step, periods=30):
    return pd.Series(pd.date_range("2020-01-01", periods=periods, freq=step))


@pytest.mark.parametrize(
    ("season", "cause"),
    [
        (-12, "is negative"),
        (1, "under 2"),
        (0.5, "under 2"),
        (True, "not a number"),
        (np.False_, "not a number"),
        ("12", "not a number"),
        ([7, 365], "not a number"),
        (np.nan, "not finite"),
        (np.inf, "not finite"),
    ],
)
def test_a_bad_season_is_refused(season, cause):
    with pytest.raises(eb.InputError, match=f"`season` must .* {cause}"):
        calendar_of(dates("D"), season)


@pytest.mark.parametrize(
    ("periods", "season", "used", "words"),
    [
        (dates("MS", 13), None, 12, "12 periods is used, read from the dates"),
        (dates("MS", 11), None, 0, "11 periods are less than one cycle of 12"),
        (dates("W", 60), None, 52.18, "52.18 periods"),
        (dates("W", 60), np.int64(13), 13, "13 periods is used, as declared"),
        (dates("W", 60), 0, 0, "No season is used, as declared"),
        (dates("YE"), None, 0, "a year holds fewer than two periods. If there is a cycle, declare"),
        (pd.Series(range(60)), None, 0, "plain numbers, not dates. If there is a cycle, declare"),
        ((dates("MS") - pd.Timestamp("1899-12-30")).dt.days, None, 12, "read from the dates"),
        (pd.Series([30_000, 35_000, 40_000, 45_000]), None, 0, "plain numbers"),
        (pd.Series(range(60)), 52.18, 52.18, "as declared"),
        (pd.Series(range(60)), 365, 0, "less than one cycle of 365, as declared"),
    ],
)
def test_the_season_is_described(periods, season, used, words):
    calendar = calendar_of(periods, season)
    span = np.ptp(calendar.times(periods))
    assert calendar.season(span) == used and words in describe_season(calendar, span)


def test_monday_follows_friday_where_weekends_never_occur():
    days = dates("B").drop(7)  # a holiday
    calendar = calendar_of(days)
    assert calendar.times(days).tolist() == days.index.tolist()
    with pytest.raises(eb.InputError, match=r"business days.*2020-03-07"):
        calendar.times(pd.Series(["2020-03-06", "2020-03-07"]))
    assert calendar_of(days[:5]).cycle == 7  # one missing weekend may be chance
    assert calendar_of(dates("W-MON")).cycle == 52.18


def test_hours_stay_whole_steps():
    hours = dates("h", 5000)
    np.testing.assert_allclose(calendar_of(hours).times(hours), range(5000), rtol=0, atol=1e-7)


def sales(seed, mean, units=150, months=18):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"part": np.arange(units).repeat(months), "month": np.tile(range(months), units)})
    frame["size"] = rng.lognormal(0, 0.5 * (seed % 2), len(frame))
    frame["sold"] = rng.poisson(rng.gamma(3, mean / 3, units)[frame.part] * frame["size"])
    return frame, rng


def notices(frame):
    roles = Roles("sold", "part", "size", "month")
    return missing_zeros(panel_from(frame, roles, calendar_of(frame.month)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mean", [0.1, 0.5, 2])
def test_absent_zeros_are_noticed(seed, mean):
    frame, _ = sales(seed, mean)
    assert "missing zeros" in notices(frame[frame.sold > 0])[0].text


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mean", [0.5, 40, 1e6])
def test_units_that_come_and_go_raise_no_alarm(seed, mean):
    frame, rng = sales(seed, mean)
    present = frame[(frame.month - rng.integers(12, size=150)[frame.part]).between(0, 5)]
    assert not notices(present)
    assert not notices(present.assign(sold=3))
    assert not notices(present.assign(sold=10 * present.sold + 100))  # no mixture fits, but no zeros are due


def steps(history, later=(), **options):
    """The times of a history and then of later labels, by the history's calendar."""
    history = pd.Series(history)
    calendar = calendar_of(history, **options)
    return [*calendar.times(history), *(calendar.times(pd.Series(later)) if len(later) else [])]


MONTH_ENDS = pd.date_range("2020-07-31", periods=20, freq="ME")
MONDAYS = pd.date_range("2019-01-07", periods=160, freq="7D")


@pytest.mark.parametrize(
    ("days", "form", "kind"),
    [
        *(
            (MONTH_ENDS, form, str)
            for form in [
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%d.%m.%Y",
                "%d-%m-%Y",
                "%d %b %Y",
                "%B %d, %Y",
                "%d-%b-%y",
                "%m/%d/%y",
                "%d/%m/%Y %H:%M",
                "%m/%d/%Y %I:%M:%S %p",
                "%d%b%Y",
                "%m/%Y",
                "%b-%y",
                "%Y %b",
                "%Y.%m",
                "%m.%Y",
                "%Y%m",
            ]
        ),
        (MONTH_ENDS, "%Y.%m", float),
        (MONTH_ENDS, "%m.%Y", float),
        (MONDAYS, "%G%V", int),
        (MONDAYS, "%G%V", float),
        (MONDAYS, "%G-%V", str),
    ],
)
def test_labels_are_read_as_their_dates_are(days, form, kind):
    labels = [kind(label) for label in days.strftime(form)]
    assert steps(labels[:-4], labels[-4:]) == steps(labels[:-4], days[-4:]) == list(range(len(days)))
    assert calendar_of(pd.Series(labels)).cycle == calendar_of(pd.Series(days)).cycle


@pytest.mark.parametrize(
    ("history", "later"),
    [
        (range(202401, 202414), [202414]),
        ([202152, *range(202201, 202211)], [202211]),
        (["FY96", "FY97", "FY98", "FY99"], ["FY00", "FY01"]),
        (["FY98", "FY99", "FY00", "FY01"], ["FY02"]),
        (["FY2018-19", "FY2019-20"], ["FY2020-21"]),
        (["2023/24 Q3", "2023/24 Q4", "2024/25 Q1"], ["2024/25 Q2"]),
        (["Q3 FY2023", "Q4 FY2023"], ["Q1 FY2024"]),
        (["2014-W52", "2014-W53", "2015-W01"], ["2015-W02"]),
        ([201452, 201453, 201501], [201502]),
        (pd.Categorical([49, 50, 51, 52, 1], [49, 50, 51, 52, 1, 2], True), [2]),
        (pd.Categorical([49, 50, 51], [49, 50, 51, 52, 1, 2], True), [52, 1]),
        (pd.Categorical(["01/02/2021", "01/03/2021"], ordered=True), []),
        # Plain numbers that only resemble dates.
        (range(2001, 2013), [2013]),
        (range(1001, 1005), [1005]),
        (range(2295, 2305), [2305]),
        (range(199990, 200020), [200020]),
        ([2022.5, 2023.0, 2023.5], [2024.0]),
        ([2021.1, 2022.1], [2023.1]),
    ],
)
def test_periods_follow_one_another(history, later):
    np.testing.assert_allclose(steps(history, later), range(len(history) + len(later)), atol=1e-9)


@pytest.mark.parametrize(
    ("history", "later", "form", "message"),
    [
        (["01/11/2021", "01/12/2021"], ["01/01/2022"], "%d/%m/%Y", "2021-11-01 .* or 2021-01-11 .*%m/%d/%Y"),
        (["01/11/2021", "01/12/2021"], ["01/13/2021"], "%m/%d/%Y", "two ways"),
        ([2311, 2312], [2401], "%y%m", "'2311' may be the month 2023-11 .* or a plain number"),
        ([2311, 2312], [2313], "number", "two ways"),
        ([2022.4, 2023.1], [2023.8], "number", "'2022.4' may be a quarter, to be written '2022Q4'"),
        ([1911, 1912, 2001], [2002], "%y%m", "two ways"),
        ([202411, 202412], [202413], "%G%V", "period_format=.*'202413'"),
        (["2025-W51", "2025-W52"], ["2025-W53", "2026-W01"], "CDC", "period_format=.*'2025-W53'"),
        (["wk 52 of 2021", "wk 1 of 2022"], ["wk 2 of 2022"], "wk %V of %G", "period_format="),
    ],
)
def test_a_format_settles_what_is_refused_without_it(history, later, form, message):
    with pytest.raises(eb.InputError, match=message):
        steps(history, later)
    np.testing.assert_allclose(steps(history, later, period_format=form), range(len(history) + len(later)))


@pytest.mark.parametrize(
    "labels",
    [
        [201452, 201453, 201501, 201502],
        ["2014-W52", "2014-W53", "2015-W01", "2015-W02"],
        ["FY99 Q3", "FY99 Q4", "FY00 Q1", "FY00 Q2"],
        list(pd.period_range("2020Q3", periods=4, freq="Q-MAR")),
        [45260, 45291, 45322, 45351],
        ["07", "08", "09", "10"],
    ],
)
def test_later_periods_are_written_as_the_earlier_ones_are(labels):
    assert calendar_of(pd.Series(labels[:2])).labels(np.array([2, 3]), labels[1]) == labels[2:]


def test_a_thirteenth_month_is_not_taken_for_a_week():
    with pytest.raises(eb.InputError, match="look like months, except for '202313'"):
        steps([100 * year + part for year in (2023, 2024) for part in range(1, 14)])


@pytest.mark.parametrize("form", ["", "weeks", "%Q", "%Y%Y", 7, "%d/%m/%Y"])
def test_a_format_that_cannot_be_used_is_named(form):
    with pytest.raises(eb.InputError, match="period_format"):
        steps(["2021-03", "2021-04"], period_format=form)


def test_time_zones():
    hours = pd.date_range("2023-10-28 20:00", periods=12, freq="h", tz="Europe/Paris")
    for history, later in (
        (hours[:9], hours[9:]),
        (hours[:3], hours[3:].tz_convert("UTC")),
        (hours[:9], hours[9:].tz_localize(None)),
        (hours[:9].map(str), hours[9:].map(str)),
    ):
        np.testing.assert_allclose(steps(history, later), range(12), atol=1e-6)
    for step in ("MS", "D"):
        days = pd.date_range("2023-03-20", periods=12, freq=step, tz="Europe/Paris")
        assert steps(days[:9], days[9:].tz_convert("UTC")) == list(range(12))
        assert steps(days[:9], days[9:].tz_localize(None).tz_localize("Asia/Tokyo")) == list(range(12))


def test_numbered_weeks_are_forecast_as_dated_ones_are():
    frame = pd.DataFrame({"area": np.arange(5).repeat(160), "week": np.tile(MONDAYS, 5)})
    frame["cases"] = np.random.default_rng(0).poisson(20 + 10 * np.cos(frame.week.dt.day_of_year / 58))
    past, means = frame.week < "2022", []
    for table in (frame, frame.assign(week=frame.week.dt.strftime("%G%V").astype(int))):
        fit = eb.fit_panel(table[past], count="cases", unit="area", period="week")
        means.append(fit.forecast(table[~past]).mean)
    np.testing.assert_allclose(*means)


def history(periods, units=6):
    frame = pd.DataFrame({"area": np.arange(units).repeat(len(periods)), "when": np.tile(periods, units)})
    return frame.assign(cases=np.random.default_rng(0).poisson(10 + 5 * frame.area))


@pytest.mark.parametrize(
    ("step", "name", "parts"),
    [
        ("7D", "week", lambda days: (days.isocalendar().year, days.isocalendar().week)),
        ("MS", "Month", lambda days: (days.year, days.month)),
        ("MS", "period", lambda days: (days.year, days.month_name())),
        ("QS", "quarter", lambda days: (days.year.astype(float), days.quarter)),
    ],
)
def test_a_year_and_its_part_may_be_two_columns(cli, step, name, parts):
    frame = history(pd.date_range("2020-10-26", periods=14, freq=step))
    past = frame.when < frame.when.max()
    expected = (
        eb.fit_panel(frame[past], count="cases", unit="area", period="when").forecast(frame[~past]).mean
    )
    frame["year"], frame[name] = map(np.asarray, parts(pd.DatetimeIndex(frame.pop("when"))))
    fit = eb.fit_panel(frame[past], count="cases", unit="area", period=["year", name])
    np.testing.assert_allclose(
        [fit.forecast(frame[~past]).mean, fit.forecast(horizon=1).mean], [expected] * 2
    )
    frame[past].to_csv("past.csv", index=False)
    frame[~past].to_csv("next.csv", index=False)
    cli(f"estimate past.csv --count cases --unit area --period year+{name} --save-fit fit.json")
    np.testing.assert_allclose(
        cli("forecast fit.json next.csv").table.predicted.astype(float), expected, 1e-3
    )


def test_two_columns_of_a_dask_table_and_of_a_report(tmp_path):
    frame = history([51, 52, 1, 2]).rename(columns={"when": "week"})
    frame["year"] = 2021 + (frame.week < 9)
    options = {"count": "cases", "unit": "area", "period": ["year", "week"]}
    lazy = eb.fit_panel(pytest.importorskip("dask.dataframe").from_pandas(frame, 2), **options)
    assert set(lazy.forecast(horizon=1).to_frame()["year+week"]) == {"2022-W03"}
    eb.report(frame, tmp_path / "page.html", **options, compare=False)
    assert "2022-W02" in (tmp_path / "page.html").read_text()
    with pytest.raises(eb.InputError, match="'t' does not say which"):
        eb.fit_panel(frame.assign(t=frame.week), count="cases", unit="area", period=["year", "t"])


def test_a_column_for_each_period_is_shown_the_long_form(cli):
    wide = pd.DataFrame({"geo": ["AT", "BE"], "2022 ": [5, 7], "2023 ": [6, 9]})
    for count in ("deaths", ["2022 ", "2023 "]):
        with pytest.raises(eb.InputError, match="unit,period,count / A,2022,12 / A,2023,9.*melt"):
            eb.fit_panel(wide, count=count, unit="geo", period="year")
    wide.rename(columns={"geo": r"freq,geo\TIME_PERIOD"}).to_csv("wide.tsv", sep="\t", index=False)
    assert cli("estimate wide.tsv --count deaths --unit geo --period year").refused("must be made long")


@pytest.mark.parametrize("period", [None, "when"])
def test_one_trial_a_row_needs_no_column(cli, period):
    frame = history(np.arange(60) % 3).assign(one=1)
    frame["cases"] = np.random.default_rng(0).binomial(1, 0.1 + 0.1 * frame.area)
    fit, expected = (
        eb.fit_panel(frame, count="cases", unit="area", period=period, trials=n) for n in (1, "one")
    )
    np.testing.assert_allclose(fit.to_frame().rate, expected.to_frame().rate)
    frame.drop(columns="one").to_csv("past.csv", index=False)
    (later := frame[::60].assign(when=3)).drop(columns=["one", "cases"]).to_csv("next.csv", index=False)
    done = cli(
        f"estimate past.csv --count cases --unit area --trials 1 --save-fit fit.json {'--period when' * bool(period)}"
    )
    np.testing.assert_allclose(done.table.rate.astype(float), expected.to_frame().rate, 0.01)
    mean = expected.forecast(later).mean
    np.testing.assert_allclose(eb.load_fit("fit.json").forecast(later[["area", "when"]]).mean, mean, 0.01)
    np.testing.assert_allclose(cli("forecast fit.json next.csv").table.predicted.astype(float), mean, 0.01)


def test_a_last_period_that_may_be_unfinished_is_named():
    frame = history(range(6))
    part = frame.when == 5
    frame["cases"] //= 1 + 9 * part
    with pytest.warns(eb.FitWarning, match="counts in 5 add up to .* unfinished"):
        eb.fit_panel(frame, count="cases", unit="area", period="when")
    fit = eb.fit_panel(
        frame.assign(days=30 - 27 * part), count="cases", exposure="days", unit="area", period="when"
    )
    assert not fit.notices


def test_future_ids_in_upper_case_are_refused_with_an_example(cli):
    frame = history(range(4)).assign(area=lambda rows: "area " + rows.area.astype(str))
    frame[frame.when < 3].to_csv("past.csv", index=False)
    frame[frame.when == 3].replace("area 2", "AREA 2").to_csv("next.csv", index=False)
    done = cli("forecast past.csv next.csv --count cases --unit area --period when")
    assert done.refused("'AREA 2' is not in the fit, which has 'area 2'")
