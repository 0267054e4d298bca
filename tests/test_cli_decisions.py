"""Horizons, totals, alerts and units' ratios from the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
COLUMNS = {"count": "cases", "exposure": "people", "unit": "area", "period": "week"}
PANEL = " ".join(f"--{flag} {name}" for flag, name in COLUMNS.items())


@pytest.fixture
def weeks(cli):
    """Ten weeks in history.csv; and in new.csv an eleventh, with an outbreak in area 03."""
    rng, names = np.random.default_rng(0), [f"{at:02}" for at in range(12)]
    frame = pd.DataFrame(
        {"area": names * 11, "week": np.repeat([f"2024-W{at:02}" for at in range(1, 12)], 12)}
    )
    frame["region"], frame["people"] = np.resize([1, 2], 132), np.tile(rng.integers(20, 90, 12), 11)
    frame["cases"] = rng.poisson(frame.people * np.tile(rng.gamma(9, 0.03, 12), 11))
    frame.loc[123, "cases"] += 60
    frame[:120].to_csv("history.csv", index=False)
    frame[120:].to_csv("new.csv", index=False)
    return frame


def test_a_horizon_with_quantiles_and_paths(cli, weeks):
    ahead = eb.fit_panel(weeks[:120], **COLUMNS).forecast(horizon=2)
    done = cli(f"forecast history.csv {PANEL} --horizon 2 --quantile 0.5 0.95 --sample 3 --save-fit fit.json")
    assert done.table.week[:2].tolist() == ["2024-W11", "2024-W12"] and done.table.area[0] == "00"
    assert_allclose(done.table.predicted.astype(float), ahead.mean)
    assert_allclose(done.table["quantile_0.95"].astype(float), ahead.quantile(0.95))
    assert_allclose(done.table.filter(like="sample_").astype(float).T, ahead.sample(3, seed=0))
    assert "are carried forward" in done.err
    totals = cli("forecast fit.json --horizon 2 --totals area --level 0.8").table.set_index("area")
    assert_allclose(totals.astype(float), ahead.totals("area", 0.8))


def test_totals_by_a_column_that_the_fit_never_saw(cli, weeks):
    ahead = eb.fit_panel(weeks[:120], **COLUMNS).forecast(weeks[120:])
    totals = cli(f"forecast history.csv {PANEL} new.csv --totals region").table.set_index("region")
    assert_allclose(totals.astype(float), ahead.totals("region"))


def test_groups_have_their_own_horizons_and_totals(cli, weeks):
    rows = cli(f"forecast history.csv {PANEL} --by region --horizon 2 --save-fit fit.json").table
    sums = rows.predicted.astype(float).groupby([rows.region, rows.week]).sum()
    totals = cli("forecast fit.json --by region --horizon 2 --totals region week").table
    assert list(totals)[:2] == ["region", "week"]
    assert_allclose(totals.predicted.astype(float), sums)
    across = (
        cli("forecast fit.json --by region --horizon 2 --totals week").table.set_index("week").astype(float)
    )
    assert_allclose(across.predicted, sums.groupby(level=1).sum())
    ends = (
        totals.set_index("week")[["predicted_lower", "predicted_upper"]].astype(float).groupby("week").sum()
    )
    assert (across.predicted_lower > ends.predicted_lower).all() and (
        across.predicted_upper < ends.predicted_upper
    ).all()
    whole = cli("forecast fit.json --by region --horizon 2 --totals region").table
    assert_allclose(whole.predicted.astype(float), sums.groupby(level=0).sum())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--horizon 0", "horizon must be"),
        ("--horizon 1 --quantile 95", "between 0 and 1"),
        ("--horizon 1 --totals town", "town"),
        ("--horizon 1 --sample 1000000000000", "sample|draws"),
    ],
)
def test_bad_questions_are_refused(cli, weeks, flags, cause):
    assert cli(f"forecast history.csv {PANEL} {flags}").refused(cause)


@pytest.mark.parametrize("by", ["", "--by region"])
def test_a_weekly_job(cli, weeks, by):
    assert len(cli(f"alerts history.csv {PANEL} {by} --save-fit old.json").table) == 12
    assert cli(f"alerts old.json new.csv {by} -o old.json").refused("already in use")
    done = cli(f"alerts old.json new.csv {by} --save-fit old.json")
    assert list(done.table)[:5] == list(weeks) and "1 of 12 rows are flagged" in done.err
    assert done.table.area[done.table.flagged.str.lower() == "true"].tolist() == ["03"]
    again = cli(f"alerts old.json {by}").table.sort_values("area")
    assert_allclose(again.p_value.astype(float), done.table.p_value.astype(float), rtol=1e-3)
    assert cli(f"alerts old.json new.csv {by}").refused("later than")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_alerts_keep_the_table_s_columns(weeks, library):
    table = weeks.set_axis([0] * len(weeks))
    table = table if library == "pandas" else pytest.importorskip("polars").from_pandas(table)
    for found in (
        eb.fit_panel(table, **COLUMNS).alerts(),
        eb.fit_panel(table[:120], **COLUMNS).alerts(table[120:]),
    ):
        assert type(found) is type(table) and list(found.columns)[:5] == list(weeks)
        assert np.flatnonzero(found["flagged"]).tolist() == [3]


def test_by_unit(cli, weeks):
    expected = eb.fit_panel(weeks[:120], **COLUMNS).by_unit()
    for files in (f"history.csv {PANEL} --save-fit fit.json", "fit.json"):
        assert_allclose(cli(f"estimate {files} --by-unit").table.set_index("area").astype(float), expected)
    assert cli("estimate history.csv --count cases --by-unit").refused("needs --unit")
    assert "takes no --threshold" in cli("estimate fit.json --by-unit --threshold 0").err


def test_patients_are_one_trial_each(cli):
    rng, (month, ward, _) = np.random.default_rng(0), np.indices((5, 8, 60)).reshape(3, -1)
    died = rng.binomial(1, np.where((ward == 2) & (month == 4), 0.5, 0.1))
    rows = pd.DataFrame({"ward": ward, "month": month, "died": died})
    rows[month < 4].to_csv("history.csv", index=False)
    rows[month == 4].to_csv("new.csv", index=False)
    flags = "--count died --trials 1 --unit ward --period month --save-fit fit.json"
    assert list(cli(f"estimate history.csv {flags} --by-unit --ranks").table)[-3] == "rank"
    for found in (cli("alerts fit.json new.csv --save-fit fit.json").table, cli("alerts fit.json").table):
        assert found.trials.tolist() == ["60"] * 8 and found.ward[found.flagged == "True"].tolist() == ["2"]


def test_trials_that_are_headed_by_a_number(cli):
    pd.DataFrame({"won": [1, 20, 30], "2020": [10, 100, 50]}).to_csv("games.csv", index=False)
    assert float(cli("estimate games.csv --count won --trials 2020").table.rate[2]) > 0.4


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("estimate --by-unit", ["area", "eb_observed"]),
        ("forecast --horizon 1 --totals week", ["week", "eb_predicted"]),
        ("alerts", ["area", "week", "cases", "people", "eb_expected"]),
    ],
)
def test_every_table_takes_a_prefix(cli, weeks, command, names):
    assert list(cli(f"{command} {PANEL} history.csv --prefix eb_").table)[: len(names)] == names


def test_a_period_format(cli, weeks):
    weeks.assign(week=[f"{at // 12 + 1:02}/01/2024" for at in range(132)]).to_csv("days.csv", index=False)
    assert cli(f"forecast days.csv {PANEL} --horizon 1").refused("two ways")
    for form, label in (("%d/%m/%Y", "12/01/2024"), ("%m/%d/%Y", "12/01/2024")):
        ahead = cli(f"forecast days.csv {PANEL} --horizon 2 --period-format {form}").table.week
        assert ahead[:2].tolist() == [label, "13/01/2024" if form[1] == "d" else "01/01/2025"]


def test_a_new_unit_without_an_exposure_gets_no_forecast(cli, weeks):
    pd.DataFrame({"area": ["a", "b"], "people": [50, None]}).to_csv("future.csv", index=False)
    flags = "--count cases --exposure people --missing keep --quantile 0.9 --sample 2"
    results = cli(f"forecast history.csv future.csv {flags}").table.loc[:, "predicted":]
    assert results.shape == (2, 6) and (results.loc[0] != "").all() and (results.loc[1] == "").all()


def test_codes_of_digits_sort_as_numbers(cli, weeks):
    weeks.assign(area=weeks.area.astype(int)).to_csv("plain.csv", index=False)
    assert cli(f"estimate plain.csv {PANEL} --by-unit").table.area.tolist() == list(map(str, range(12)))


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (f"alerts history.csv {PANEL}", "--truncate 1"),
        (f"alerts history.csv {PANEL}", "--log-exposure"),
        (f"forecast history.csv {PANEL} --horizon 1", "--method robbins"),
        ("compare history.csv --count cases", "--df 4"),
        ("bonus-malus history.csv --count cases", "--trials 900"),
    ],
)
def test_the_help_does_not_offer_what_is_refused(cli, weeks, command, flags):
    assert flags.removeprefix("--method ").split()[0] not in cli(f"{command.split()[0]} --help").out
    assert cli(f"{command} {flags}").status
