"""The solvers, the guard and the checks of suitability, at their edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import eb_nbdev as eb
from eb_nbdev.estimators.chi_square import chi_square
from eb_nbdev.estimators.guard import guard
from eb_nbdev.estimators.shortfall import log_likelihood
from eb_nbdev.estimators.suitability import check_suitability
from eb_nbdev.estimators.weights import newton_target
from eb_nbdev.families.counts import collapse
from eb_nbdev.families.window import Window

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
WITH_PRIOR = ["auto", "npmle", "gamma"]
TWO_HUMPS = eb.Prior(weights=[2, 1], means=[4, 25], dispersions=[0.1, 0.02])


def codes(*columns, **options):
    return [notice.code for notice in eb.fit(*columns, **options).notices]


def table_from(prior, n, rng):
    return collapse(rng.poisson(prior.sample(n, rng)))[0]


def test_the_bounded_step_is_non_negative_least_squares():
    rng = np.random.default_rng(0)
    design, aim, start = rng.normal(size=(12, 30)), rng.normal(size=30), rng.random(12)
    target = newton_target(design, design @ (aim - start @ design), start, np.arange(12))
    assert_allclose(target, optimize.nnls(design.T, aim)[0], atol=1e-9)


def test_the_npmle_of_a_table_that_needs_a_hundred_atoms_is_certified():
    counts = np.random.default_rng(0).integers(0, 40_000, 400)
    fit = eb.fit(counts, method="npmle")
    rates = np.linspace(0, 200, 4000)[:, None] ** 2
    gradient = np.exp(stats.poisson.logpmf(counts, rates) - fit.prior.log_marginal(counts)).sum(axis=1)
    assert len(fit.prior.atoms) > 100 and fit.diagnostics["gap"] <= 1e-6
    assert 399.9 < gradient.max() < 400 + 1e-5


def test_the_npmle_of_a_billion_units_closes_its_gap():
    counts = np.arange(90)
    frequency = np.random.default_rng(0).multinomial(10**9, TWO_HUMPS.marginal(counts))
    assert eb.fit(counts, frequency=frequency, method="npmle").diagnostics["gap"] <= 1e-3


def test_the_npmle_puts_true_zeros_at_exactly_zero():
    prior = eb.fit([0] * 100 + [8, 10, 11, 12] * 10, method="npmle").prior
    assert prior.atoms[0] == 0 and prior.weights[0] == pytest.approx(100 / 140, abs=1e-3)


@pytest.mark.parametrize(
    ("counts", "exposure"),
    [
        ([0, 1, 2, 3, 5, 8] * 8 + [200], None),
        ([0, 190, 200, 210] + [195, 205] * 20, None),
        ([2, 3] * 20 + [30], [9] * 40 + [1]),
    ],
)
def test_an_npmle_interval_of_no_width_at_an_isolated_count_gets_a_notice(counts, exposure):
    assert "isolated-count" in codes(counts, exposure, method="npmle")


def test_counts_with_company_are_not_called_isolated():
    assert codes(np.random.default_rng(0).poisson([3, 12] * 200), method="npmle") == []


def test_gamma_gives_each_of_many_tables_its_own_fit():
    rng = np.random.default_rng(0)
    tables = [collapse([0] * 5)[0], collapse([4, 5, 6])[0], collapse([1, 1, 2, 9], family=Window(1))[0]]
    for n in (2, 30, 300):
        exposure = rng.lognormal(0, 2, n)
        tables += [
            table_from(TWO_HUMPS, n, rng),
            collapse(rng.poisson(exposure * rng.gamma(1, 5, n)), exposure)[0],
        ]
    for table, together in zip(tables, eb.Gamma().estimate_many(tables), strict=True):
        alone = eb.Gamma().estimate(table).prior
        assert_allclose([together.prior.shape, together.prior.mean], [alone.shape, alone.mean], rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "mean", "spread"), [(0.01, 3, 0), (0.5, 0.05, 2), (3e4, 1e6, 0), (0.3, 1e3, 4)]
)
def test_gamma_is_at_the_peak_of_the_negative_binomial_likelihood(shape, mean, spread):
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, spread, 300)
    counts = rng.poisson(exposure * rng.gamma(shape, mean / shape, 300))
    prior = eb.fit(counts, exposure, method="gamma").prior

    def loss(logs):
        return -stats.nbinom.logpmf(
            counts, np.exp(logs[0]), 1 / (1 + exposure * np.exp(logs[1] - logs[0]))
        ).sum()

    found = np.log([prior.shape, prior.mean])
    assert loss(found) < optimize.minimize(loss, found, method="Nelder-Mead").fun + 1e-5


def test_the_guard_gives_the_same_verdicts_in_company_as_alone():
    rng = np.random.default_rng(0)
    tables = [table_from(TWO_HUMPS, 300, rng) for _ in range(12)]
    priors = [eb.Prior(weights=[2, 1], means=[4, 25 + k / 2], dispersions=[0.1, 0.02]) for k in range(12)]
    together = guard(priors, tables)
    for prior, table, (result, found, _) in zip(priors, tables, together, strict=True):
        ((alone, exact, _),) = guard([prior], [table])
        assert found["guard"] == exact["guard"] and found["shortfall"] >= exact["shortfall"]
        assert found["allowance"] <= exact["allowance"]
        assert_allclose(result.weights, alone.weights)
    assert {(found["guard"], found["benchmark"]) for _, found, _ in together} == {
        ("passed", "bound"),
        ("passed", "npmle"),
        ("repaired", "npmle"),
    }


@pytest.mark.parametrize("n", [2000, 10**7])
def test_a_repair_stops_at_its_goal_and_does_not_magnify_rounding(n):
    rng, counts, means = np.random.default_rng(0), np.arange(90), np.linspace(1, 7, 40) ** 2
    table = collapse(counts, frequency=rng.multinomial(n, TWO_HUMPS.marginal(counts)))[0].observed()
    exact = 1 / means
    priors = [
        eb.Prior(weights=w, means=means, dispersions=0.1 / means) for w in (exact, exact.astype(np.float32))
    ]
    (first, found, _), (second, _, _) = guard(priors, [table] * 2)
    gained = log_likelihood(first, table) - log_likelihood(priors[0], table)
    assert found["shortfall"] - gained == pytest.approx(found["allowance"] / 8, abs=1e-3)
    assert_allclose(first.posterior(table.count).mean, second.posterior(table.count).mean, rtol=1e-5)


@pytest.mark.parametrize("window", [Window(1), Window(2, 30), Window(censor=20)], ids=str)
def test_the_guard_and_the_chi_square_allow_for_a_window(window):
    rng = np.random.default_rng(0)
    exposure = rng.choice([0.2, 1.0], 4000)
    counts = np.minimum(rng.poisson(TWO_HUMPS.sample(4000, rng) * exposure), window.censor or 999)
    listed = (counts >= window.low) & (counts <= window.top)
    table, _ = collapse(counts[listed], exposure[listed], family=window)
    careless = eb.Prior(weights=[1, 1], means=[4, 25], dispersions=[0.1, 0.02])
    (_, truth, _), (repaired, wrong, _) = guard([TWO_HUMPS, careless], [table] * 2)
    assert (truth["guard"], wrong["guard"]) == ("passed", "repaired")
    assert log_likelihood(repaired, table) > log_likelihood(TWO_HUMPS, table) - truth["allowance"]
    assert not chi_square(TWO_HUMPS, table).beyond(1, 0.01) and chi_square(careless, table).beyond(2, 1e-5)


def test_the_chi_square_is_the_same_in_company_as_alone():
    rng = np.random.default_rng(0)
    tables = [table_from(TWO_HUMPS, n, rng) for n in (3, 40, 500, 5000)] * 2
    priors = [TWO_HUMPS] * 4 + [eb.GammaPrior(shape=1, mean=11)] * 4
    for prior, table, (found, notices) in zip(priors, tables, check_suitability(priors, tables), strict=True):
        ((alone, said),) = check_suitability([prior], [table])
        assert found == pytest.approx(alone) and notices == said


def test_pooling_exposures_does_not_fake_a_misfit_in_a_large_sample():
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, 1, 300_000).round(2) + 0.01
    table, _ = collapse(rng.poisson(TWO_HUMPS.sample(300_000, rng) * exposure), exposure)
    found = chi_square(TWO_HUMPS, table)
    assert found.bins > 200 and not found.beyond(1, 0.01)


@pytest.mark.parametrize("method", WITH_PRIOR)
@pytest.mark.parametrize("events", [[], [299], [297, 298], [0, 1], [150, 290, 295]], ids=str)
def test_a_few_events_show_no_trend(method, events):
    fit = eb.fit(np.bincount(events, minlength=300) if events else [0] * 300, range(1, 301), method=method)
    assert abs(fit.diagnostics["exposure_z"]) < 2.5
    assert "exposure-trend" not in [notice.code for notice in fit.notices]


@pytest.mark.parametrize("power", [-0.2, 0.2])
def test_a_method_of_one_prior_names_a_real_trend_and_the_remedy(power):
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, 1, 1000)
    fit = eb.fit(rng.poisson(rng.gamma(3, 3, 1000) * exposure ** (1 + power)), exposure, method="gamma")
    (notice,) = fit.notices
    assert notice.code == "exposure-trend" and fit.diagnostics["exposure_z"] * np.sign(power) > 4
    assert "'auto'" in notice.text


def test_every_method_gives_the_same_account_of_counts_that_no_prior_fits():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.5, 2, 3000)
    counts = rng.poisson(rng.gamma(2, 1, 3000) * exposure)
    counts[(counts == 1) & (rng.random(3000) < 0.3)] = 2
    said = [[n for n in eb.fit(counts, exposure, method=m).notices if "fit" in n.code] for m in WITH_PRIOR]
    assert said[0] == said[1] == said[2] and said[0][0].code == "no-mixture-fits"


def test_a_gamma_prior_that_matches_the_frequencies_but_not_the_units_is_not_silent():
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(1, 2, 600)
    counts = rng.poisson(rng.choice([1, 3], 600) * exposure)
    fit = eb.fit(counts, exposure, method="gamma")
    assert fit.diagnostics["chi_square_per_bin"] < 2
    assert [notice.code for notice in fit.notices] == ["poor-fit"] and codes(counts, exposure) == []


def test_gamma_finds_the_peak_wherever_it_falls_between_the_points_of_its_scan():
    rng = np.random.default_rng(0)
    priors = [
        eb.GammaPrior(shape=10 ** rng.uniform(-1, 0.5), mean=10 ** rng.uniform(-0.5, 2)) for _ in range(100)
    ]
    tables = [table_from(prior, 2000, rng) for prior in priors]
    for table, found in zip(tables, eb.Gamma().estimate_many(tables), strict=True):
        shapes = found.prior.shape * np.array([[0.999], [1], [1.001]])
        logs = stats.nbinom.logpmf(table.count, shapes, shapes / (shapes + found.prior.mean))
        assert (logs @ table.frequency).argmax() == 1
