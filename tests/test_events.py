"""A log's dates as people write them, and its unfinished periods."""

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")
ROAD = pd.DataFrame({"road": ["B"]})


def counted(times, every, roster=ROAD, **options):
    log = pd.DataFrame({"road": "B", "time": times})
    return eb.count_events(log, unit="road", period="time", every=every, roster=roster, **options)


def serial(times):
    return (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


@pytest.mark.parametrize(
    "form",
    [
        None,
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "Excel",
    ],
)
def test_a_part_day_is_left_out_and_named(form):
    times = pd.date_range("2024-03-10 00:10", "2024-03-14 13:10", freq="30min")
    written = times if form is None else serial(times) if form == "Excel" else times.strftime(form)
    with pytest.warns(eb.FitWarning, match="part of the day that holds 2024-03-14T13"):
        assert counted(written, "day").events.tolist() == [48] * 4


def office_log(seed, last):
    rng, days = np.random.default_rng(seed), pd.bdate_range("2024-01-01", "2024-03-13").delete([9, 30])
    times = days.repeat(30) + pd.to_timedelta(rng.uniform(9, 17, 30 * len(days)), "h")
    return times[times < last]


@pytest.mark.parametrize("seed", range(3))
def test_nights_weekends_and_holidays_neither_make_nor_hide_a_part_day(seed):
    assert counted(office_log(seed, "2024-03-14"), "day").day.max() == pd.Timestamp("2024-03-13")
    with pytest.warns(eb.FitWarning, match="part of the day"):
        assert counted(office_log(seed, "2024-03-13 12:00"), "day").day.max() == pd.Timestamp("2024-03-12")


@pytest.mark.parametrize("last", ["2023-06-30", "2023-07-03"])
def test_a_roster_s_months_after_the_log_are_no_collapse(last):
    roster = pd.DataFrame(
        {"road": "B", "month": pd.date_range("2023-04", "2023-12", freq="MS"), "traffic": 900}
    )
    with pytest.warns(eb.FitWarning, match=f"nothing of the roster's time beyond {last}. It is left out"):
        assert counted(pd.date_range("2023-04-01", last), "month", roster).events.tolist() == [30, 31, 30]


def test_a_roster_s_months_before_the_log_may_be_true_zeros():
    roster = pd.DataFrame({"road": "B", "month": pd.date_range("2023-03", "2023-06", freq="MS")})
    with pytest.warns(eb.FitWarning, match="beyond 2023-05-01. Give its true exposure"):
        assert counted(pd.date_range("2023-05-01", "2023-06-30"), "month", roster).events.tolist() == [
            0,
            0,
            31,
            30,
        ]


def test_a_part_month_with_its_true_exposure_stays():
    roster = pd.DataFrame({"road": "B", "month": ["2023-05", "2023-06", "2023-07"], "days": [31, 30, 3]})
    assert counted(pd.date_range("2023-05-01", "2023-07-03"), "month", roster).events.tolist() == [31, 30, 3]
    with pytest.warns(eb.FitWarning, match="holds 2023-07-03. It is left out"):
        table = counted(pd.date_range("2023-05-01", "2023-07-03"), "month", roster.assign(days=[31, 30, 31]))
    assert table.events.tolist() == [31, 30]


def test_dates_that_read_two_ways_need_a_format():
    dates = ["01/02/2021", "03/04/2021"]
    with pytest.raises(eb.InputError, match="two ways"):
        counted(dates, "month")
    assert counted(dates, "month", period_format="%d/%m/%Y").month.dt.month.tolist() == [2, 3, 4]
    with pytest.raises(eb.InputError, match="must hold dates"):
        counted(["2021-02", "2021-04"], "week")


@pytest.mark.parametrize(
    "periods",
    [
        ["2022Q4", "2023Q1", "2023Q2", "2023Q3"],
        ["week 8", "week 9", "week 10", "week 11"],
        [202151, 202152, 202201, 202202],
    ],
)
def test_a_labelled_period_with_no_event_is_kept(periods):
    table = counted([periods[at] for at in (3, 0, 1, 3)], None)
    assert (table.time.tolist(), table.events.tolist()) == (periods, [1, 1, 0, 2])


def test_the_command_line_takes_a_format(cli):
    pd.DataFrame({"road": "B", "time": ["01/02/2021", "03/04/2021"]}).to_csv("log.csv", index=False)
    run = "count log.csv --unit road --period time --every month"
    assert cli(run).refused("two ways")
    assert cli(run, "--period-format", "%m/%d/%Y").table.month.tolist() == [
        f"2021-0{at}-01" for at in (1, 2, 3)
    ]
