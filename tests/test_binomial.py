"""The beta-binomial evidence, its maximiser and its limits."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import eb_nbdev as eb
from eb_nbdev import binomial
from eb_nbdev.base.errors import FitWarning, InputError

pytestmark = pytest.mark.filterwarnings("error")


def test_public_names():
    assert sorted(binomial.__all__) == ["BinomialFit", "fit", "log_evidence"]


@pytest.mark.parametrize("alpha", [1e-3, 2.0, 99.0, 101.0, 1e7, 1e14])
def test_evidence_is_the_product_of_one_step_predictions(alpha):
    beta = 3 * alpha
    steps = [(alpha + k) / (alpha + beta + k) for k in range(7)]
    steps += [(beta + k) / (alpha + beta + 7 + k) for k in range(13)]
    expected = np.log(steps).sum()
    assert binomial.log_evidence(7, 20, alpha, beta, ordered=True) == pytest.approx(expected, abs=1e-10)
    assert binomial.log_evidence(7, 20, alpha, beta) == pytest.approx(expected + math.log(math.comb(20, 7)))


@pytest.mark.parametrize(
    ("alpha", "beta", "most"), [(6, 24, 200), (0.4, 0.3, 10), (2, 2e5, 10**6), (900, 9, 5000)]
)
def test_the_prior_is_recovered_at_the_peak_of_the_evidence(alpha, beta, most):
    rng = np.random.default_rng(0)
    truth, trials = rng.beta(alpha, beta, 600), rng.integers(1, most, 600)
    successes = rng.binomial(trials, truth)
    fit = binomial.fit(successes, trials)

    def loss(logs):
        return -stats.betabinom.logpmf(successes, trials, *np.exp(logs)).sum()

    assert fit.log_evidence == pytest.approx(-loss(np.log([fit.alpha, fit.beta])), abs=1e-4)
    assert fit.log_evidence > -optimize.minimize(loss, np.log([alpha, beta]), method="Nelder-Mead").fun - 1e-4
    assert_allclose([fit.alpha, fit.beta], [alpha, beta], rtol=0.3)
    lower, upper = fit.interval(0.9)
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.04)
    assert np.mean((fit.mean - truth) ** 2) < np.mean((successes / trials - truth) ** 2)


def test_results_are_those_of_the_beta_posterior_and_keep_the_index():
    successes = pd.Series([1, 9, 4, 0, 30], index=list("abcde"), dtype="Int64")
    trials = np.array([10, 10, 12, 0, 200], dtype=np.uint8)
    fit = binomial.fit(successes, trials)
    wins = successes.to_numpy(dtype=float)
    posterior = stats.beta(fit.alpha + wins, fit.beta + trials - wins)
    frame = fit.to_frame(level=0.8)
    expected = [wins, trials, posterior.mean(), posterior.std(), *posterior.interval(0.8)]
    assert frame.columns.tolist() == ["successes", "trials", "mean", "sd", "lower", "upper"]
    assert_allclose(frame.T, expected)
    assert_allclose(fit.prob_above(0.3), posterior.sf(0.3))
    assert frame.index.equals(successes.index) and fit.mean.index.equals(successes.index)
    assert fit.mean["d"] == pytest.approx(fit.prior_mean)
    assert_allclose(fit.mean.drop("d"), binomial.fit([1, 9, 4, 30], [10, 10, 12, 200]).mean, rtol=1e-5)


@pytest.mark.parametrize(
    ("successes", "trials", "pooled", "message"),
    [
        ([4, 5, 6] * 30, 10, 0.5, "no more than chance"),
        ([0, 0, 0], [5, 9, 2], 0, "no more than chance"),
        ([5, 9], [5, 9], 1, "no more than chance"),
        ([3], [10], 0.3, "only one group"),
        ([1, 0, 0, 0], 1, 0.25, "two trials"),
    ],
)
def test_the_prior_can_be_a_single_point(successes, trials, pooled, message):
    with pytest.warns(FitWarning, match=message):
        fit = binomial.fit(successes, trials)
    assert fit.strength == np.inf and not np.isnan([fit.alpha, fit.beta]).any()
    assert_allclose([fit.mean, *fit.interval()], pooled)
    assert not fit.sd.any() and fit.prob_above(pooled - 0.1).all()
    assert fit.log_evidence == pytest.approx(stats.binom.logpmf(successes, trials, pooled).sum())


def test_all_or_nothing_groups_are_not_shrunk():
    with pytest.warns(FitWarning, match="all successes or all failures"):
        fit = binomial.fit([0, 8, 0, 0], [5, 8, 7, 0])
    assert_allclose(fit.mean, [0, 1, 0, 1 / 3], atol=1e-5)
    assert np.isfinite(fit.to_frame()).all(axis=None)


@pytest.mark.parametrize(
    ("successes", "trials", "message"),
    [
        ([0.5, -1, np.nan, 3.0], 5, "row 0 has 0.5, row 1 has -1.0, row 2 has nan$"),
        (pd.Series([1, None], index=["a", "b"], dtype="Int64"), 5, "row b has"),
        ([1, 2], [3, np.inf], "Trials .* row 1 has inf"),
        ([1, "two"], 5, "row 1 has 'two'"),
        ([1, 7], [3, 5], "exceed the trials: row 1 has 7"),
        ([1, 2, 3], [5, 5], "3 counts, but got 2"),
        ([[1, 2]], 5, "shape"),
        ([], [], "no counts"),
        ([0, 0], 0, "Nothing was observed"),
        (pd.Series([1, 2]), pd.Series([5, 5], index=[1, 0]), "different indexes"),
    ],
)
def test_bad_data_are_located(successes, trials, message):
    with pytest.raises(InputError, match=message):
        binomial.fit(successes, trials)


def test_bad_options_are_named():
    with pytest.raises(InputError, match="beta"):
        binomial.log_evidence(1, 2, 1, 0)
    with pytest.raises(InputError, match="level"):
        binomial.fit([1, 9], 10).interval(95)


def test_ranks_and_discoveries_take_the_fit():
    successes = pd.Series([1, 45, 4, 0, 30], index=list("abcde"))
    fit, same = binomial.fit(successes, 50), eb.fit(successes, trials=50, method="beta")
    assert_allclose(fit.mean, same.mean)
    pd.testing.assert_frame_equal(eb.ranks(fit), eb.ranks(same))
    assert sorted(eb.discoveries(fit, 0.4, fdr=0.01).index) == ["b", "e"]
