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
        (pd.Series([43831, 43862, 43891, 43922]), None, 0, "plain numbers"),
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
