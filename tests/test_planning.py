"""Quantiles, samples and totals describe one joint distribution."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.covariates.shared_errors import ErrorFactor
from eb_nbdev.families.poisson import POISSON
from eb_nbdev.fitting.totals import Summands, totals_of
from eb_nbdev.priors.components import Mixtures, sample
from eb_nbdev.priors.posterior import Given

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
KINDS = ["counts", "successes", "one period", "plain", "alike", "covariates"]


@cache
def planned(kind):
    """A forecast of 160 rows, and their `unit`, `period` and `region`."""
    rng, (unit, period) = np.random.default_rng(0), np.divmod(np.arange(40 * 16), 16)
    level = (rng.normal(0, 0.5, (40, 1)) + rng.normal(0, 0.1, (40, 16)).cumsum(axis=1)).ravel()
    level += rng.normal(0, 0.05, 16).cumsum()[period]
    table = pd.DataFrame({"unit": unit, "period": period, "region": np.array([*"abcd"])[unit % 4], "n": 400})
    table["count"] = rng.binomial(400, 1 / (1 + np.exp(2 - level)))
    past, future = table[period < 12], table[period >= 12].drop(columns="count")
    columns = {"count": "count", "unit": "unit", "period": "period"}
    if kind == "counts":
        return eb.fit_panel(past, **columns).forecast(future), future
    if kind == "successes":
        return eb.fit_panel(past, **columns, trials="n").forecast(future), future
    if kind == "effects":
        past, future = (each.assign(se=0.1) for each in (past.assign(count=level[period < 12]), future))
        return eb.fit_panel(past, estimate="count", se="se", unit="unit", period="period").forecast(
            future
        ), future
    if kind == "one period":
        return eb.fit_panel(past[past.period == 11], **columns).forecast(future), future
    rates = np.full(160, 5.0) if kind == "alike" else rng.gamma(20, 0.25, 160) * (1 + future.unit % 4)
    counts = pd.Series(rng.poisson(rates), future.index)
    return eb.fit(counts, covariates=future[["region"]] if kind == "covariates" else None).predict(5), future


@pytest.mark.parametrize("kind", KINDS)
def test_totals_agree_with_the_rows_and_with_the_total(kind):
    forecast, rows = planned(kind)
    by_unit, total = forecast.totals(rows.unit), forecast.total(0.8)
    np.testing.assert_allclose(by_unit.predicted, forecast.mean.groupby(rows.unit).sum())
    assert forecast.totals(np.zeros(160), 0.8).iloc[0].tolist() == pytest.approx([total.mean, *total[2:]])
    np.testing.assert_allclose(forecast.totals([rows.unit, rows.period]), forecast.to_frame())
    np.testing.assert_allclose(forecast.totals(np.arange(160).clip(0, 3))[:3], forecast.to_frame()[:3])


@pytest.mark.parametrize("kind", KINDS)
def test_sums_of_a_sample_fill_the_totals_intervals(kind):
    forecast, rows = planned(kind)
    paths = forecast.sample(4000, seed=1)
    assert paths.shape == (4000, 160) and paths.dtype == np.int64
    for by in rows.unit, rows.period, rows.region, 0 * rows.unit:
        sums, totals = pd.DataFrame(paths.T, rows.index).groupby(by).sum(), forecast.totals(by)
        for end, q in (totals.predicted_lower, 0.05), (totals.predicted_upper, 0.95):
            below = (sums.lt(end, axis=0).mean(axis=1) + sums.le(end, axis=0).mean(axis=1)) / 2
            assert below.mean() == pytest.approx(q, abs=0.015) and (below - q).abs().max() < 0.035


@pytest.mark.parametrize("kind", [*KINDS, "effects"])
def test_a_samples_columns_have_their_rows_quantiles(kind):
    forecast, _ = planned(kind)
    paths = forecast.sample(2000, seed=2)
    for q in 0.05, 0.5, 0.95:
        quantile = forecast.quantile(q)
        assert (forecast.cdf(quantile) >= q - 1e-6).all()
        assert (paths <= quantile.to_numpy()).mean() == pytest.approx(
            forecast.cdf(quantile).mean(), abs=0.015
        )
    np.testing.assert_allclose([forecast.quantile(0.05), forecast.quantile(0.95)], forecast.interval())


def test_single_draws_are_joint_and_seeded():
    forecast, _ = planned("counts")
    totals = [forecast.sample(1, seed=seed).sum() for seed in range(100)]
    assert np.std(totals) == pytest.approx(forecast.total().sd, rel=0.25)
    np.testing.assert_array_equal(forecast.sample(3, seed=5), forecast.sample(3, np.random.default_rng(5)))


def test_a_factor_has_the_covariances_of_all_pairs():
    rng = np.random.default_rng(0)
    (group, series), clock = rng.integers(3, size=(2, 30)), rng.integers(4, size=30) / 2
    loading, weight = rng.normal(size=(2, 30))
    pairs = np.outer(loading, loading) * np.equal.outer(series, series)
    pairs *= np.exp(-np.abs(np.subtract.outer(clock, clock)))
    factor, sums = ErrorFactor(loading, series, clock), np.eye(3)[group].T * weight
    np.testing.assert_allclose(factor.variance(group, weight), np.diag(sums @ pairs @ sums.T))
    np.testing.assert_allclose(np.cov(factor.draw(50_000, rng).T), pairs, atol=0.1)


def test_many_groups_agree_with_simulation():
    rng, group = np.random.default_rng(0), np.random.default_rng(1).permutation(np.arange(900) % 150)
    means = rng.lognormal(4, 1, 150)[group, None] * rng.lognormal(0, 0.5, (900, 1)) * [1, 2, 20]
    rates, ones = Mixtures.from_dense([[0.8, 0.19, 0.01]], means, [[0.05, 0.5, 2]]), np.ones(900)
    *_, lower, upper = totals_of(Summands(Given(rates), ones, ones, POISSON, group, np.zeros(150)), 0.9)
    drawn = rng.poisson(sample(rates, 2000, rng)[:, group.argsort()].reshape(2000, 150, 6).sum(axis=2))
    for beyond in (drawn < lower).mean(axis=0), (drawn > upper).mean(axis=0):
        assert beyond.mean() == pytest.approx(0.05, abs=0.005) and np.abs(beyond - 0.05).max() < 0.025


def test_groups_are_named_by_columns_or_by_values():
    forecast, rows = planned("counts")
    both = forecast.totals(["region", "period"])
    assert both.index.names == ["region", "period"] and both.index.is_monotonic_increasing
    for by in rows[["region", "period"]], [rows.region, "period"]:
        pd.testing.assert_frame_equal(forecast.totals(by), both)
    for by in list(rows.region), rows.region.to_numpy(), rows.region.astype(pd.CategoricalDtype([*"abcdz"])):
        np.testing.assert_array_equal(forecast.totals(by), forecast.totals("region"))
    assert list(planned("covariates")[0].totals("region").index) == [*"abcd"]


def test_frequencies_rows_without_exposure_and_methods_without_intervals():
    known = eb.Oracle(eb.Prior(weights=[1], means=[3], dispersions=[0.5]))
    totals = eb.fit([0, 4, 9], frequency=[3, 2, 1], method=known).predict([1, 1, 0]).totals([*"abc"])
    each = eb.fit([0, 0, 0, 4, 4], method=known).predict().totals([*"aaabb"])
    np.testing.assert_allclose(totals, [*each.to_numpy(), [0, 0, 0]])
    forecast = eb.fit([0, 1, 1, 2, 5], method="robbins").predict()
    assert list(forecast.totals([0, 0, 1, 1, 1])) == ["predicted"]
    with pytest.raises(eb.InputError, match="only means"):
        forecast.sample(5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.quantile(0), "between 0 and 1"),
        (lambda f: f.quantile(95), "between 0 and 1"),
        (lambda f: f.sample(0), "draws must be"),
        (lambda f: f.sample(2.5), "draws must be"),
        (lambda f: f.sample(10**12), "memory"),
        (lambda f: f.sample(5, seed=-1), "seed"),
        (lambda f: f.totals("shop"), "no column 'shop'.*'region'"),
        (lambda f: f.totals(["unit", "shop"]), "no column 'shop'"),
        (lambda f: f.totals(["shop"]), "no column 'shop'"),
        (lambda f: f.totals([]), "empty"),
        (lambda f: f.totals({0: "a"}), "not a dict"),
        (lambda f: f.totals(np.arange(7)), "160.*7"),
        (lambda f: f.totals(["a"] * 159 + [None]), "no gaps"),
        (lambda f: f.totals(pd.Series(range(160))), "different indexes"),
        (lambda f: f.totals("unit", level=90), "level"),
        (lambda f: planned("effects")[0].totals("unit"), "do not add up"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(eb.InputError, match=message):
        call(planned("counts")[0])


def test_a_units_rows_in_a_panel_of_one_period_share_its_rate():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"unit": range(300), "period": 0, "n": 1.0, "count": rng.poisson(rng.gamma(3, 2, 300))}
    )
    fit = eb.fit_panel(table, count="count", exposure="n", unit="unit", period="period")
    totals, at_once = fit.forecast(horizon=6).totals("unit"), fit.forecast(table.assign(period=1, n=6.0))
    np.testing.assert_allclose(totals, at_once.to_frame(), rtol=0.08, atol=2)


def test_a_categorys_rows_share_its_coefficient():
    # The forecast of a region is about its last total, so the two totals' noise adds up.
    rng, region = np.random.default_rng(0), pd.DataFrame({"region": np.repeat([*"abcd"], 200)})
    fit = eb.fit(rng.poisson(np.repeat([2, 6, 18, 54], 200)), covariates=region)
    mean, lower, upper = fit.predict(10).totals("region").to_numpy().T
    np.testing.assert_allclose(upper - lower, 2 * 1.645 * np.sqrt(11 * mean), rtol=0.1)


@pytest.mark.parametrize("kind", ["counts", "successes", "plain"])
def test_a_negative_count_has_no_probability(kind):
    forecast, counts = planned(kind)[0], np.resize([-1, 40], 160)
    assert not np.any(forecast.cdf(-1)) and not np.any(forecast.pmf(-3))
    np.testing.assert_array_equal(forecast.cdf(counts), np.where(counts < 0, 0, forecast.cdf(40)))
