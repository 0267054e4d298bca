"""The baselines and the state-space model, on panels whose right answers are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from releases import panels

import eb_nbdev as eb
from eb_nbdev.estimators.auto import PriorTransformer
from eb_nbdev.families.binomial import BINOMIAL
from eb_nbdev.families.poisson import POISSON
from eb_nbdev.panels import regression
from eb_nbdev.panels.baselines import learn_baselines, row_effects
from eb_nbdev.panels.forecasts import forecast
from eb_nbdev.panels.learning import Options, learn_state_space
from eb_nbdev.panels.result import fitted_panel
from eb_nbdev.panels.rows import Panel
from eb_nbdev.panels.state_space import filter_rows
from eb_nbdev.studies.benchmarks.panel_worlds import MAPS, draw_world

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
COLUMNS = {"count": "count", "unit": "unit", "period": "period"}


def panel_of(counts, exposure=1.0, family=POISSON, start=0, **covariates):
    """A panel from arrays that broadcast to the shape (units, periods)."""
    unit, period = np.indices(counts.shape).reshape(2, -1)
    columns = {name: np.broadcast_to(each, counts.shape).ravel() for name, each in covariates.items()}
    exposure, frame = np.broadcast_to(exposure, counts.shape).ravel(), pd.DataFrame(columns, range(len(unit)))
    names = pd.RangeIndex(len(counts))
    return Panel(names, unit, 1.0 * period + start, 1.0 * counts.ravel(), 1.0 * exposure, frame, family)


def frame_of(counts, **columns):
    panel = panel_of(counts, **columns)
    return panel.covariates.assign(unit=panel.unit, period=panel.time, count=counts.ravel(), n=panel.exposure)


def learned(panel):
    return learn_state_space(panel, learn_baselines(panel), 0, Options(PriorTransformer()))[:2]


def ahead(model, steps=1):
    """The filter's rates for every unit, in each of the next periods."""
    future = panel_of(np.zeros((len(model.names), steps)), 1, model.scale.family, model.levels.times[-1] + 1)
    return forecast(model, future).posterior


def test_sparse_policies_keep_their_total():
    rng = np.random.default_rng(0)
    claims = rng.poisson(rng.gamma(2, 0.015, (5000, 1)), (5000, 5))
    model, _ = learned(panel_of(claims))
    assert ahead(model).mean.sum() == pytest.approx(claims.sum() / 5, rel=0.08)
    assert np.mean(model.levels.measured - model.levels.fitted) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("seed", "chance"), [(0, 0.03), (1, 0.97), (2, 0.03)])
def test_single_trials_keep_their_total(seed, chance):
    wins = np.random.default_rng(seed).binomial(1, chance, (1200, 6))
    rate = ahead(learned(panel_of(wins, 1, BINOMIAL))[0]).mean.mean()
    assert min(rate, 1 - rate) == pytest.approx(min(wins.mean(), 1 - wins.mean()), rel=0.2)


@pytest.mark.parametrize(
    ("mean", "noise"),
    [
        (30, lambda rng, shape: rng.random(shape) > 0.3),
        (1000, lambda rng, shape: rng.random(shape) > 0.1),
        (30, lambda rng, shape: rng.gamma(0.2, 5, shape)),
    ],
    ids=["false zeros", "false zeros among large counts", "lumps"],
)
def test_noise_of_any_shape_leaves_the_total_alone(mean, noise):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean * rng.gamma(4, 1 / 4, (200, 1)) * noise(rng, (200, 6)))
    assert ahead(learned(panel_of(counts))[0]).mean.sum() == pytest.approx(counts.sum() / 6, rel=0.08)


def test_proportions_that_hardly_differ_are_forecast():
    rng = np.random.default_rng(0)
    trials = np.ceil(3 * rng.lognormal(0, 0.6, (600, 1)))
    model, _ = learned(panel_of(rng.binomial(trials.astype(int), 0.1, (600, 12)), trials, BINOMIAL))
    np.testing.assert_allclose(ahead(model).mean, 0.1, rtol=0.25)


def test_a_long_steady_history_shows_no_drift():
    rates = 40 * np.exp(2 * np.linspace(-1.45, 1.45, 8))
    counts = np.random.default_rng(0).poisson(rates[:, None], (8, 200))
    fit = eb.fit_panel(frame_of(counts), **COLUMNS)
    assert fit.variation.lasting > 0.999 and any("no sign of drift" in each for each in fit.summary())
    lower, upper = ahead(fitted_panel(fit).model, 12).interval(0.9)
    assert (lower[-12:] > 0.97 * rates[-1]).all() and (upper[-12:] < 1.03 * rates[-1]).all()


@pytest.mark.parametrize(("units", "periods", "mean"), [(30, 12, 2000), (1500, 4, 0.2), (200, 3, 10)])
def test_steady_rates_show_no_drift(units, periods, mean):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean * rng.gamma(2, 1 / 2, (units, 1)), (units, periods))
    assert eb.fit_panel(frame_of(counts), **COLUMNS).variation.drifting < 1e-6


@pytest.mark.parametrize(
    ("cells", "factor"),
    [(np.s_[0, 5], 100), (np.s_[0, 0], 10), (np.s_[0, 2], 0), (np.s_[:, 5], 0), (np.s_[:, 2], 0)],
    ids=["a last cell", "a first cell", "a zero", "a last period", "a middle period"],
)
def test_one_oddity_leaves_the_variances_alone(cells, factor):
    rng = np.random.default_rng(0)
    counts = rng.poisson(100 * rng.gamma(4, 1 / 4, (100, 1)), (100, 6))
    odd = counts.copy()
    odd[cells] *= factor
    (clean, _), (thrown, rates) = (learned(panel_of(each)) for each in (counts, odd))
    assert thrown.components.lasting == pytest.approx(clean.components.lasting, rel=0.1)
    assert thrown.components.drifting + thrown.components.transient(100) < 0.003
    np.testing.assert_allclose(rates.posterior.mean[:6], odd[0], rtol=0.3, atol=1)


def test_a_unit_that_changes_for_good_is_followed():
    rates = np.full((100, 10), 50.0)
    rates[0, 5:] = 1000
    model, _ = learned(panel_of(np.random.default_rng(0).poisson(rates)))
    np.testing.assert_allclose(ahead(model).mean, rates[:, -1], rtol=0.12)


@pytest.mark.parametrize("later", [False, True], ids=["fitted", "updated"])
def test_one_early_report_with_an_extra_digit_moves_no_other_unit(later):
    rng = np.random.default_rng(0)
    counts = rng.poisson(50 * rng.gamma(4, 1 / 4, (100, 1)), (100, 7))
    counts[0, 6] *= 10
    whole = panel_of(counts)
    past, last = whole.time < 6, (whole.time == 6) & (whole.unit == 0)
    model = (
        filter_rows(learned(whole.take(past))[0], whole.take(last))[0]
        if later
        else learned(whole.take(past | last))[0]
    )
    assert ahead(model).mean[1:].sum() == pytest.approx(counts[1:].sum() / 7, rel=0.05)


def test_three_goals_in_one_game_make_no_star():
    rng = np.random.default_rng(0)
    games, skill = rng.integers(1, 83, (600, 5)), 0.6 * rng.beta(1.5, 4.5, (600, 1))
    goals = rng.negative_binomial(4 * games * skill, 0.8)  # in batches
    games[0], goals[0] = [0, 0, 0, 0, 1], [0, 0, 0, 0, 3]
    rates = eb.fit_panel(frame_of(goals, exposure=games), **COLUMNS, exposure="n").latest.mean
    assert rates[0] < 0.75 * rates.max()


def rate_errors(world, seed):
    """The mean squared errors of the rates' roots, without the map and with it; and the second fit."""
    past, _, pairs = draw_world(world, 576, np.random.default_rng(seed))
    fits = [eb.fit_panel(past, **COLUMNS, exposure="exposure", neighbours=each) for each in (None, pairs)]
    return *(np.mean((fit.estimates().rate ** 0.5 - past.truth**0.5) ** 2) for fit in fits), fits[1]


def test_a_map_lowers_the_error_of_rates():
    without, with_map, fit = rate_errors(MAPS["a map with periods"], 0)
    assert with_map < 0.8 * without
    assert 0.5 < fit.diagnostics["neighbours"] < 0.9 and fit.summary()[-1].startswith("Neighbours are alike")


def test_a_meaningless_map_does_no_harm():
    without, with_map, fit = rate_errors(MAPS["a map that says nothing"]._replace(periods=4, size=2), 0)
    assert with_map == pytest.approx(without, rel=0.002) and fit.diagnostics["neighbours"] == 0


def test_effects_between_units_and_within_one():
    rng = np.random.default_rng(0)
    size, promoted = rng.normal(size=(800, 1)), rng.random((800, 5)) < 0.3
    counts = rng.poisson(5 * np.exp(size + 0.4 * promoted) * rng.gamma(3, 1 / 3, (800, 1)))
    table = frame_of(counts, cover=size + rng.normal(0, 0.2, (800, 5)), promoted=promoted)
    fit = eb.fit_panel(table, **COLUMNS, covariates=["cover", "promoted"])
    cover, promotion = fit.effects().values()
    assert list(cover) == ["value", "factor", "lower", "upper", "between", "between_lower", "between_upper"]
    slopes = [np.polyfit(cover.value, np.log(cover[name]), 1)[0] for name in ("factor", "between")]
    np.testing.assert_allclose(slopes, [0, 0.96], atol=0.1)
    for name in ("factor", "between"):
        assert np.log(promotion[name]).diff()[1] == pytest.approx(0.4, abs=0.08)
    assert [each.split(",")[0] for each in fit.summary() if "cover" in each] == [
        "Between units",
        "Within a unit over time",
    ]
    assert sum("promoted" in each for each in fit.summary()) == 1


def test_rows_without_covariates_have_no_effect():
    panel = panel_of(np.random.default_rng(0).poisson(5, (20, 4)))
    stages = []
    rows = row_effects(learn_baselines(panel, tell=stages.append), panel_of(np.zeros((30, 2))))
    assert (
        not stages and not rows.effect.any() and not rows.variance.any() and len(rows.baselines.names) == 30
    )


@pytest.mark.parametrize(("units", "periods", "mean"), [(4, 30, 500), (60, 5, 0.5), (300, 3, 20)])
def test_covariates_that_mean_nothing_do_nothing(units, periods, mean):
    rng, shape = np.random.default_rng(0), (units, periods)
    counts = rng.poisson(mean * rng.gamma(2, 1 / 2, (units, 1)) * rng.gamma(10, 0.1, shape))
    noise = {
        "x": rng.normal(size=shape),
        "week": rng.normal(size=periods),
        "team": rng.integers(0, 9, shape).astype(str),
    }
    panel = panel_of(counts, size=rng.normal(size=(units, 1)), **noise)
    effect = row_effects(learn_baselines(panel), panel).effect.reshape(shape)
    assert np.std(effect - effect.mean(axis=1, keepdims=True)) < 0.25 * (0.1 + 1 / mean) ** 0.5


def test_only_what_is_new_adds_variance():
    rng, team = np.random.default_rng(0), np.arange(120)[:, None] // 4
    counts = rng.poisson(20 * rng.lognormal(0, 0.7, 30)[team] * rng.gamma(10, 0.1, (120, 1)), (120, 4))
    baselines = learn_baselines(panel_of(counts, team=team.astype(str)))
    later = panel_of(np.zeros((122, 1)), start=4, team=np.append(team, ["3", "unseen"])[:, None])
    *known, familiar, unseen = row_effects(baselines, later).variance
    assert not any(known) and familiar < 0.02 and unseen == pytest.approx(0.49, rel=0.5)


@pytest.mark.parametrize("repeats", [True, False])
def test_the_year_s_season_joins_the_baseline_only_if_it_repeats(repeats):
    day = np.arange(600)
    level = 0.7 * np.sin(2 * np.pi * day / 365.25) if repeats else 3 * np.exp(-(((day - 150) / 50) ** 2))
    panel = panel_of(np.random.default_rng(0).poisson(20 * np.exp(level), (6, 600)))
    effect = row_effects(learn_baselines(panel, 7, 365.25), panel).effect[:600]
    np.testing.assert_allclose(effect, level * repeats, atol=0.06)


def test_many_periods_give_the_answer_of_the_dense_equations(monkeypatch):
    rng, shape = np.random.default_rng(0), (30, 180)
    price, heat, level = rng.normal(size=shape), rng.normal(size=180), rng.normal(0, 0.05, 180).cumsum()
    counts = rng.poisson(5 * rng.gamma(3, 1 / 3, (30, 1)) * np.exp(level + 0.2 * heat - 0.3 * price))
    whole = panel_of(counts, price=price, heat=heat)
    panel = whole.take(np.abs(whole.time - 6 * whole.unit) < 60)  # units come and go
    quick = row_effects(learn_baselines(panel), panel).effect
    monkeypatch.setattr(regression, "MANY_PERIODS", 1000)
    dense = row_effects(learn_baselines(panel), panel).effect
    assert np.std(quick - dense) < 0.02
    assert np.polyfit(panel.covariates.heat, quick + 0.3 * panel.covariates.price, 1)[0] == pytest.approx(
        0.2, abs=0.03
    )


RELEASE = Path(__file__).parent / "releases" / "59b7e57"


@pytest.mark.parametrize("fault", ["levels", "states"])
def test_an_old_file_that_strayed_from_its_rows_forecasts_their_total(fault, tmp_path):
    document, rows = (
        json.loads((RELEASE / "covariates.fit.json").read_text()),
        panels.table().query("year == 2020"),
    )
    history = document["panel"]["history"]
    holder, at, by = (
        (history["levels"], 2, -2.8) if fault == "levels" else (history["memory"]["beliefs"], 0, 1.0)
    )
    holder[at] = np.add(holder[at], by).tolist()
    (tmp_path / "fit.json").write_text(json.dumps(document))
    assert eb.load_fit(tmp_path / "fit.json").forecast(rows).mean.sum() == pytest.approx(
        rows.truth.sum(), rel=0.08
    )


def test_rows_without_periods_answer_as_in_the_release():
    fit = eb.fit_panel(panels.table().query("year < 2020"), unit="unit", **panels.OPTIONS["no-periods"])
    now, then = (
        panels.answers(fit),
        json.loads((RELEASE / "record.json").read_text())["no-periods"]["answers"],
    )
    for name, values in then.items():
        np.testing.assert_allclose(now[name], values, rtol=2e-3, err_msg=name)
