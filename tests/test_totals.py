"""A total has the distribution of the sum of its rows."""

import numpy as np
import pytest
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.families.binomial import BINOMIAL
from eb_nbdev.families.poisson import POISSON
from eb_nbdev.fitting.prediction import combined_total
from eb_nbdev.fitting.totals import Summands, total_of
from eb_nbdev.priors.components import Mixtures, sample
from eb_nbdev.priors.posterior import Given


def rows(weight, mean, dispersion, exposure=1.0, frequency=1.0, family=POISSON, shared=0.0):
    rates = Given(Mixtures.from_dense(weight, mean, dispersion, family=family))
    exposure, frequency, group = (np.full(len(rates), each) for each in (exposure, frequency, 0))
    return Summands(rates, exposure, frequency, family, group, np.array([shared]))


def exact_cdf(parts, size):
    """By direct convolution of every row's probabilities."""
    pmf, counts = np.ones(1), np.arange(size)
    for part in parts:
        for row in range(len(part.rates)):
            own = part.rates.take(np.full(size, row)).count_pmf(counts, part.exposure[row])
            for _ in range(int(part.frequency[row])):
                pmf = np.convolve(pmf, own)[:size]
    return pmf.cumsum()


def assert_quantiles(total, level, cdf):
    """Each end is the true quantile for a tail that is within a tenth of the one asked for."""
    tail = (1 - level) / 2
    assert cdf.searchsorted(0.9 * tail) <= total.lower <= cdf.searchsorted(1.1 * tail)
    assert cdf.searchsorted(1 - 1.1 * tail) <= total.upper <= cdf.searchsorted(1 - 0.9 * tail)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_a_total_of_one_row_is_that_row(level):
    prior = eb.Prior(weights=[0.9, 0.099, 0.001], means=[0.02, 4, 3000], dispersions=[0, 0.1, 0.5])
    rng = np.random.default_rng(0)
    known = eb.fit([0, 1], method=eb.Oracle(prior))
    learned = eb.fit(rng.poisson(rng.gamma(0.3, 30, 50)), method="gamma")
    for forecast in (
        known.predict(1, new=True),
        learned.predict(7, new=True),
        learned.apply([40]).predict(1e6),
    ):
        (lower,), (upper,) = forecast.interval(level)
        assert forecast.total(level) == pytest.approx(
            (forecast.mean[0], forecast.sd[0], lower, upper), rel=1e-12
        )
    assert known.predict([1e-9, 0]).total(level)[2:] == (0, 0)
    assert known.predict(0).total(level) == (0, 0, 0, 0)


@pytest.mark.parametrize("family", [POISSON, BINOMIAL], ids=["counts", "successes"])
@pytest.mark.parametrize("seed", range(8))
def test_the_interval_is_that_of_the_exact_convolution(seed, family):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 12), 3
    mean = rng.lognormal(0, 2, shape).clip(0, 150) if family is POISSON else rng.beta(0.4, 0.4, shape)
    exposure = rng.uniform(0.3, 2, shape[0]) if family is POISSON else rng.integers(1, 60, shape[0]) * 1.0
    kernels = rng.dirichlet([3, 0.5, 0.1], shape[0]), mean, rng.choice([0, 0.01, 0.5, 20], shape)
    part = rows(*kernels, exposure, rng.choice([1.0, 1, 2, 5], shape[0]), family)
    cdf = exact_cdf([part], 3000)
    for level in 0.5, 0.9, 0.98:
        assert_quantiles(total_of([part], level), level, cdf)


def test_a_lumpy_part_does_not_pull_the_lower_end_down():
    steady, lumpy = rows(np.ones((20, 1)), 8, 0.02), rows([[0.886, 0.114]], [[0, 900]], [[0, 1.5]])
    without, whole = total_of([steady], 0.9), total_of([steady, lumpy], 0.9)
    assert without.lower <= whole.lower <= without.lower + 2
    assert_quantiles(whole, 0.9, exact_cdf([steady, lumpy], 3000))


def test_rare_bursts_in_many_rows_leave_the_quiet_total_possible():
    rng = np.random.default_rng(0)
    bursts = rows([[0.995, 0.005]], np.column_stack([np.full(400, 0.25), rng.uniform(400, 600, 400)]), 0)
    quiet = 0.995**400
    assert total_of([bursts], 0.9).lower == pytest.approx(stats.poisson.ppf(0.05 / quiet, 100), abs=1)


@pytest.mark.parametrize(("size", "mean"), [(3, 1e10), (5000, 0.05), (5000, 1e9)])
def test_any_scale_agrees_with_simulation(size, mean):
    rng = np.random.default_rng(1)
    means = mean * rng.lognormal(0, 2, (size, 1)) * [1, 30]
    part, draws = rows([[0.97, 0.03]], means, [[0.05, 0.5]]), 10**7 // max(size, 100)
    drawn = rng.poisson(sample(part.rates.mixtures(np.arange(size)), draws, rng).sum(axis=1))
    total = total_of([part], 0.8)
    assert np.mean([drawn < total.lower, drawn > total.upper], axis=1) == pytest.approx(0.1, abs=draws**-0.5)


def test_huge_frequencies_are_added_by_doubling():
    total = total_of([rows([[1]], 2, 0.5, frequency=1e12 + 1)], 0.9)
    assert (np.array(total[2:]) - total.mean) / total.sd == pytest.approx([-1.645, 1.645], abs=0.02)


def test_a_shared_error_scales_the_total():
    # Known rates times one gamma level give a negative binomial.
    total = total_of([rows(np.ones((50, 1)), 4, 0, shared=0.3 * 200**2)], 0.9)
    assert total[2:] == stats.nbinom.interval(0.9, 1 / 0.3, 1 / (1 + 0.3 * 200))
    lumpy = rows(np.tile([0.9, 0.1], (3, 1)), [[0, 50]], 0, shared=200.0)
    assert total_of([lumpy], 0.4)[2:] == (0, 0)


def test_each_group_keeps_its_own_shared_error():
    groups = [rows(np.ones((50, 1)), 4, 0, shared=2.0 * 200**2), *[rows(np.ones((2, 1)), 100, 0)] * 8]
    pmf = np.convolve(stats.nbinom.pmf(range(6000), 0.5, 1 / 401), stats.poisson.pmf(range(6000), 1600))
    assert_quantiles(total_of(groups, 0.9), 0.9, pmf.cumsum())


def test_groups_add_up_as_their_rows_do():
    known = eb.Oracle(eb.Prior(weights=[0.9, 0.1], means=[1, 200], dispersions=[0.1, 1]))
    groups = [0, 1, 2], [9], [3, 300]
    parts = [eb.fit(counts, method=known).predict() for counts in groups]
    whole = eb.fit(np.concatenate(groups), method=known).predict().total()
    assert combined_total(parts, 0.9) == pytest.approx(whole, rel=0.01)
