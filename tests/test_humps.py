"""Sharp rates among very many units, in every family."""

import numpy as np
import pytest

import eb_nbdev as eb


def tallied(prior, counts, n, exposure=1):
    chance = prior.marginal(counts, exposure)
    return np.random.default_rng(0).multinomial(n, chance / chance.sum())


@pytest.mark.parametrize("width", [0.12, 0.25])
@pytest.mark.parametrize("n", [10**5, 10**7])
def test_narrow_humps_are_covered(width, n):
    counts, means = np.arange(80), np.array([10, 30])
    truth = eb.Prior(weights=[1, 1], means=means, dispersions=width**2 / means)
    frequency = tallied(truth, counts, n)
    fit, posterior = eb.fit(counts, frequency=frequency), truth.posterior(counts)
    lower, upper = fit.interval(0.9)
    assert fit.diagnostics["npmle_share"] > 0.3
    assert (
        0.83 < np.average(posterior.prob_above(lower) - posterior.prob_above(upper), weights=frequency) < 0.97
    )


def test_a_spike_of_null_effects_stays_exact_in_any_unit_and_direction():
    estimates = np.linspace(-11, 12, 231)
    frequency = tallied(eb.DiscretePrior([-4, 0, 5], family="normal"), estimates, 10**6)
    fit, other = (eb.fit(k * estimates, se=abs(k), frequency=frequency) for k in (1, -1e-4))
    assert fit.diagnostics["npmle_share"] > 0.9
    assert fit.prior.cdf(0) - fit.prior.cdf(-1e-12) == pytest.approx(1 / 3, abs=0.01)
    assert np.allclose(fit.mean, other.mean / -1e-4, atol=1e-4)


def test_proportions_keep_their_atoms_at_both_ends_either_way_round():
    wins = np.arange(21)
    frequency = tallied(eb.DiscretePrior([0, 0.4, 1], family="binomial"), wins, 10**7, 20)
    fit, other = (eb.fit(x, trials=20, frequency=frequency) for x in (wins, 20 - wins))
    lower, upper = fit.interval(0.9)
    assert fit.diagnostics["npmle_share"] > 0.9 and lower[0] == 0 and upper[-1] == 1
    assert np.allclose(fit.mean, 1 - other.mean)


@pytest.mark.filterwarnings("ignore:In this table")
@pytest.mark.parametrize("window", [{"truncate": (3, None)}, {"censor": 45}])
def test_an_incomplete_table_is_sharpened_too(window):
    truth, counts = eb.DiscretePrior([6, 18, 36]), np.arange(90)
    frequency = tallied(truth, counts, 10**6)
    shown, listed = np.minimum(counts, window.get("censor", 90)), counts >= 3 * ("truncate" in window)
    fit = eb.fit(shown[listed], frequency=frequency[listed], **window)
    assert fit.diagnostics["npmle_share"] > 0.9 and fit.diagnostics["guard"] == "passed"
    assert np.abs(fit.mean - truth.posterior(counts[listed]).mean)[3:40].max() < 0.1
