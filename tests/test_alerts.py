"""Alerts: the list's rate and power, what may and may not judge a period, and bad input."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import eb_nbdev as eb
from eb_nbdev.panels.alerts import (
    Question,
    alerts_of,
    attainable,
    false_alarms,
    p_values,
    step_up,
    with_verdicts,
)
from eb_nbdev.panels.result import fitted_panel
from eb_nbdev.priors.components import Mixtures
from eb_nbdev.priors.posterior import Given
from eb_nbdev.studies.benchmarks.outbreaks import WORLDS, calm_score, list_scores

ADDED = ["expected", "expected_lower", "expected_upper", "p_value", "flagged"]


def table_of(mean, seed=0):
    """Poisson counts with these means, of shape (weeks, units)."""
    week, unit = np.divmod(np.arange(mean.size), mean.shape[1])
    return pd.DataFrame({"y": np.random.default_rng(seed).poisson(mean).ravel(), "unit": unit, "week": week})


def fit_of(table, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", eb.FitWarning)
        return eb.fit_panel(table, **{"count": "y", "unit": "unit", "period": "week"} | options)


def alerts(fit, rows=None, below=False):
    """The verdicts, and the notices' codes."""
    rows, verdicts, notices, _ = alerts_of(fitted_panel(fit), rows, Question(0.1, below))
    return with_verdicts(rows, verdicts, ""), [notice.code for notice in notices]


def reloaded(fit, folder):
    eb.save_fit(fit, folder / "fit.json")
    return eb.load_fit(folder / "fit.json")


def poisson(mean):
    return Given(Mixtures.from_dense(1, mean[:, None], 0))


@pytest.mark.parametrize("below", [False, True])
def test_expected_false_alarms_are_exact_for_small_counts_and_never_too_few(below):
    mean, limits, counts = (
        np.array([0.05, 0.7, 4, 9, 400]),
        np.geomspace(1e-6, 0.1, 40),
        np.arange(700)[:, None],
    )
    p = stats.poisson.cdf(counts, mean) if below else stats.poisson.sf(counts - 1, mean)
    each = np.array([(stats.poisson.pmf(counts, mean) * (p <= limit)).sum(axis=0) for limit in limits])
    steps = attainable(poisson(mean), np.ones(5), below)
    np.testing.assert_allclose(false_alarms(limits, steps[:, :4]), each[:, :4].sum(axis=1), atol=1e-12)
    assert (false_alarms(limits, steps) >= each.sum(axis=1) - 1e-12).all()


@pytest.mark.parametrize("size", [0.02, 2, 500])
def test_calm_periods_seldom_have_a_flag(size):
    rng, ones = np.random.default_rng(0), np.ones(200)
    rates = poisson(mean := size * rng.gamma(3, 1 / 3, 200))
    steps = attainable(rates, ones, False)
    raised = [step_up(p_values(rates, rng.poisson(mean), ones, False), steps, 0.1).any() for _ in range(1000)]
    assert 0.05 < np.mean(raised) < 0.115


def test_the_rate_holds_among_past_outbreaks():
    rng = np.random.default_rng(1)
    scores = pd.concat(
        {name: list_scores(WORLDS[name], 0.05, 5, rng) for name in ("sparse", "large", "common errors")}
    )
    assert scores.false.mean() < 0.1 + 2 * scores.false.sem()
    assert scores.found["sparse"].mean() > 0.2 and scores.found.drop("sparse").mean() > 0.7


def test_the_rate_holds_where_units_drift():
    rng = np.random.default_rng(0)
    scores = pd.Series([calm_score(WORLDS["drifting"], rng) for _ in range(40)])
    assert 0.05 < scores.mean() < 0.1 + 2 * scores.sem()


def test_a_lone_outbreak_is_found_among_thousands_of_large_counts():
    mean = np.full((8, 4000), 1000.0)
    mean[-1, 7] = 1500
    found, codes = alerts(fit_of(table_of(mean)))
    assert found.flagged.iloc[7] and found.flagged.sum() <= 2 and not codes


@pytest.mark.parametrize("units", [1, 40])
@pytest.mark.parametrize(
    "weeks", [[10, 11, 12, 24, 25], [27, 28], range(25, 31)], ids=["old", "recent", "going on"]
)
def test_an_outbreak_does_not_hide_the_next(units, weeks):
    mean = np.full((32, units), 15.0)
    mean[[*weeks, 31], 0] *= 4
    first = alerts(fit_of(table_of(mean)))[0].iloc[0]
    assert first.flagged and 12 < first.expected < 19


@pytest.mark.parametrize(("factor", "code"), [(2, "general-rise"), (0.5, "general-fall")])
@pytest.mark.parametrize(("size", "units"), [(0.3, 800), (60, 60)])
def test_a_change_in_every_unit_is_one_notice_for_as_long_as_it_lasts(factor, code, size, units):
    mean = np.full((22, units), size, float)
    mean[-2:] *= factor
    mean[-2:, 0] = 10 * size + 10 if factor > 1 else 0
    table = table_of(mean)
    found, codes = alerts(fit_of(table[table.week < 20]), table[table.week >= 20], below=factor < 1)
    assert codes == [code, code] and found.flagged[found.unit > 0].sum() <= 3
    assert found.flagged[found.unit == 0].all() == (factor > 1 or size > 1)  # no 0 is too low for 0.15


def test_outbreaks_in_a_fifth_of_the_units_are_no_general_rise():
    mean = np.full((20, 100), 200.0)
    mean[-1, :20] *= 2
    found, codes = alerts(fit_of(table_of(mean)))
    assert found.flagged.iloc[:20].all() and not codes


def test_the_last_period_is_judged_alike_by_every_route(tmp_path):
    mean = np.full((12, 30), 20.0)
    mean[-2:, 3] *= 3
    table = table_of(mean).assign(size=2.0, unit=lambda rows: rows.unit.map("{:02}".format))
    table["week"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * table.week, "D")
    table = table.set_axis(table.index[::-1] + 100)
    early, last = fit_of(table[:300], exposure="size"), table[330:]
    updated, whole = early.update(table[300:]), fit_of(table, exposure="size")
    wanted = alerts(whole)[0]
    assert list(wanted) == ["y", "unit", "size", "week", *ADDED] and wanted.index.equals(last.index)
    assert wanted.flagged.iloc[3]
    for found in (
        alerts(early, table[300:])[0][30:],
        alerts(reloaded(early, tmp_path).update(table[300:330]), last)[0],
        alerts(updated)[0],
        alerts(reloaded(updated, tmp_path))[0],
    ):
        assert list(found.unit) == list(last.unit) and list(found.y) == list(last.y)
        np.testing.assert_allclose(found[ADDED].to_numpy(float), wanted[ADDED].to_numpy(float), rtol=1e-3)


def test_no_forecast_has_seen_the_counts_that_it_judges(tmp_path):
    table = table_of(np.full((8, 40), 20.0))
    table["fair"] = np.where(
        (table.week == 7) & (table.unit < 6) | (table.week == 2) & (table.unit == 9), 1, 0
    )
    risen = table.assign(y=table.y * np.where(table.week == 7, 1 + 4 * table.fair, 1))
    (calm, _), (found, codes) = (alerts(fit := fit_of(each, covariates="fair")) for each in (table, risen))
    pd.testing.assert_series_equal(found.expected, calm.expected)
    assert found.flagged.iloc[:6].all() and not codes
    assert "seen-period" in alerts(reloaded(fit, tmp_path))[1]


@pytest.mark.parametrize("below", [False, True])
@pytest.mark.parametrize("family", ["proportions", "effects"])
def test_other_families(family, below, tmp_path):
    rng, table = np.random.default_rng(0), table_of(np.zeros((14, 40)))
    move = (-1 if below else 1) * ((table.unit == 0) & ((table.week >= 10) | (table.week == 4)))
    if family == "proportions":
        table, options = table.assign(y=rng.binomial(400, 0.3 + 0.2 * move), n=400), {"trials": "n"}
    else:
        table = table.assign(y=rng.normal(5 + 4 * move, 0.5), s=0.5)
        options = {"count": None, "estimate": "y", "se": "s"}
    loaded = reloaded(fit_of(table[table.week < 10], **options), tmp_path)
    found, codes = alerts(loaded, table[table.week >= 10], below)
    assert found.flagged[found.unit == 0].all() and found.flagged.sum() <= 6 and not codes
    assert found.expected.mean() == pytest.approx(120 if family == "proportions" else 5, rel=0.05)
    updated = reloaded(loaded.update(table[table.week >= 10]), tmp_path)  # with the flagged rows too
    for fit in (fit_of(table, **options), updated):
        last = alerts(fit, None, below)[0]
        np.testing.assert_allclose(
            last[["y", *ADDED]].to_numpy(float), found[["y", *ADDED]][-40:].to_numpy(float), atol=0.01
        )
    together = table[table.week == 10].assign(y=lambda rows: np.ceil(rows.y * (0.5 if below else 1.5)))
    assert alerts(loaded, together, below)[1] == ["general-fall" if below else "general-rise"]


@pytest.mark.parametrize("trials", [None, "one"])
def test_a_unit_s_patients_are_judged_together_at_their_own_risks(trials, tmp_path):
    rng, (month, unit, _) = np.random.default_rng(0), np.indices((8, 20, 150)).reshape(3, -1)
    risk = rng.normal(1.3 * ((unit == 1) & (month == 7)))  # one has sicker patients, and one worse care
    chance = special.expit(-2.7 + 0.8 * risk + 1.3 * ((unit == 0) & (month == 7)))
    table = pd.DataFrame({"y": rng.binomial(1, chance), "unit": unit, "week": month, "risk": risk, "one": 1})
    early = fit_of(table[month < 7], trials=trials, covariates="risk")
    last = table[month == 7].assign(chance=chance[month == 7]).groupby("unit").sum()
    for found in (
        alerts(reloaded(early, tmp_path), table[month == 7])[0],
        alerts(fit_of(table, trials=trials, covariates="risk"))[0],
        alerts(reloaded(early.update(table[month == 7]), tmp_path))[0],
    ):
        assert list(found) == ["unit", "week", "y", *["one"] * bool(trials), *ADDED]
        assert list(found.y) == list(last.y) and list(found.unit[found.flagged]) == [0]
        np.testing.assert_allclose(found.expected[1:], last.chance[1:], rtol=0.25)


def test_a_table_may_have_its_own_expected_counts():
    table = table_of(np.full((5, 12), 9.0)).assign(expected=9.0)
    fit = fit_of(table, exposure="expected")
    found = fit.alerts()
    assert list(found)[3:] == ["expected", *(name.replace("expected", "predicted") for name in ADDED)]
    prefixed = fit.alerts(prefix="eb_")
    assert list(prefixed)[4:] == [f"eb_{name}" for name in ADDED]
    assert (found.expected == 9).all() and found.predicted.equals(prefixed.eb_expected)


def test_a_fit_that_was_saved_without_its_units_is_refused(tmp_path):
    table = table_of(np.full((4, 12), 9.0))
    eb.save_fit(fit_of(table[:36]), tmp_path / "fit.json", rows=False)
    with pytest.raises(eb.InputError, match="saved without them"):
        eb.load_fit(tmp_path / "fit.json").alerts(table[36:])


def test_rows_in_any_order_with_new_units_and_no_exposure():
    table = table_of(np.full((6, 12), 9.0)).assign(size=1.0)
    rows = pd.DataFrame(
        {"y": [0, 70, 8, 9], "unit": [1, 2, 99, 2], "week": [6, 7, 6, 6], "size": [0, 1, 1, 1]}
    )
    found = alerts(fit_of(table, exposure="size"), rows.set_axis(list("aabc")))[0]
    assert list(found.index) == list("aabc") and list(found.flagged) == [False, True, False, False]
    assert found.flagged.dtype == bool and list(found.iloc[0][["expected", "p_value"]]) == [0, 1]


def test_a_fit_of_one_period_judges_later_ones():
    mean = np.full((3, 40), 20.0)
    mean[2, 0] = 100
    table = table_of(mean)
    found = alerts(fit_of(table[:40]), table[40:])[0]
    assert found.flagged[80] and found.flagged.sum() <= 2
    assert alerts(fit_of(table[40:]))[0].flagged[80]


def test_bad_input():
    table = table_of(np.full((4, 12), 9.0))
    fit, later = fit_of(table), table[:12].assign(week=4)
    for call, cause in [
        (lambda: fit.alerts(table[-3:]), "later than the fit's last period"),
        (lambda: fit.alerts(later[:0]), "empty"),
        (lambda: fit.alerts(pd.concat([later, later])), "one row in a period"),
        (lambda: fit.alerts(later.assign(y=-1)), "Counts"),
        (lambda: fit.alerts(later.drop(columns="y")), "'y'"),
        (lambda: fit.alerts(fdr=10), "fdr"),
        (lambda: fit_of(table[:12]).alerts(), "only one"),
        (lambda: fit_of(table, period=None).alerts(), "needs `period`"),
    ]:
        with pytest.raises(eb.InputError, match=cause):
            call()
