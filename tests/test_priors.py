import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.priors.least_favourable import equaliser_gap, least_favourable

MIXED = eb.Prior(weights=[2, 3, 4, 1], means=[0, 2, 9, 20], dispersions=[0, 0.5, 0.01, 0])


def test_gamma_posterior_is_conjugate():
    posterior = eb.GammaPrior(shape=2, mean=4).posterior([0, 7, 10**9], [0, 3, 1e8])
    exact = stats.gamma(2 + np.array([0, 7, 1e9]), scale=1 / (0.5 + np.array([0, 3, 1e8])))
    assert_allclose(
        [posterior.mean, posterior.sd, posterior.quantile(0.05)], [exact.mean(), exact.std(), exact.ppf(0.05)]
    )
    assert_allclose(posterior.prob_above(3), exact.sf(3))


def test_mixed_posterior_matches_rejection_sampling():
    rng = np.random.default_rng(0)
    rates = MIXED.sample(1_000_000, rng)
    kept = rates[rng.poisson(0.7 * rates) == 4]
    posterior = MIXED.posterior(4, 0.7)
    assert_allclose(MIXED.marginal(4, 0.7), len(kept) / len(rates), rtol=0.02)
    assert_allclose([posterior.mean[0], posterior.sd[0]], [kept.mean(), kept.std()], rtol=0.01)
    assert_allclose([posterior.quantile(q)[0] for q in (0.1, 0.9)], np.quantile(kept, [0.1, 0.9]), rtol=0.02)
    assert stats.ks_2samp(posterior.sample(2000, 1)[:, 0], kept).pvalue > 0.001
    future = rng.poisson(2 * kept)
    assert_allclose(posterior.count_cdf(15, 2), np.mean(future <= 15), atol=0.01)
    assert_allclose(posterior.count_pmf(15, 2), np.mean(future == 15), atol=0.005)


def test_quantiles_land_on_atoms():
    assert MIXED.quantile(0.1) == 0
    assert_allclose(MIXED.quantile(0.95), 20)
    assert_allclose(MIXED.cdf(MIXED.quantile(0.4)), 0.4)
    assert eb.DiscretePrior([5, 1, 3]).quantile(0.5) == 3


def test_marginal_adds_up_to_one():
    assert_allclose(MIXED.marginal(np.arange(400), 2.5).sum(), 1)


def test_many_distinct_exposures_are_interpolated_closely():
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, 1, 60_000) * (rng.random(60_000) > 0.01)
    prior = eb.Prior(weights=[1, 1], means=[0.5, 3], dispersions=[0.5, 0.1])
    counts = rng.poisson(prior.sample(60_000, rng) * exposure)
    many, few = prior.posterior(counts, exposure), prior.posterior(counts[:2000], exposure[:2000])
    assert many._knots is not None and few._knots is None  # noqa: SLF001
    assert_allclose(many.mean[:2000], few.mean, rtol=2e-4)
    assert_allclose(many.prob_above(1.5)[:2000], few.prob_above(1.5), atol=2e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: eb.DiscretePrior([]),
        lambda: eb.DiscretePrior([1, -1]),
        lambda: eb.DiscretePrior([1, 2], [1]),
        lambda: eb.DiscretePrior([1, 2], [0, 0]),
        lambda: eb.GammaPrior(shape=0, mean=1),
        lambda: eb.GammaPrior(shape=1, mean=np.nan),
        lambda: MIXED.quantile(90),
        lambda: MIXED.posterior([1, 2, 3], [1, 2]),
        lambda: least_favourable(0),
    ],
)
def test_bad_priors_are_refused(make):
    with pytest.raises(eb.InputError):
        make()


@pytest.mark.parametrize(("max_rate", "gap"), [(0.01, 1e-6), (1, 1e-6), (7.3, 1e-6), (83, 1e-5), (250, 1e-3)])
def test_least_favourable_priors_are_certified(max_rate, gap):
    prior = least_favourable(max_rate)
    assert prior.atoms.max() <= max_rate
    assert equaliser_gap(prior, max_rate) < gap * prior.mmse()


def test_a_count_that_the_prior_rules_out_still_gets_a_row():
    posterior = eb.DiscretePrior([0]).posterior([0, 3])
    assert posterior.mean.tolist() == [0, 0] and posterior.log_marginal.tolist() == [0, -np.inf]
