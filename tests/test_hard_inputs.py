"""Inputs that break other empirical Bayes tools."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")

WITH_PRIOR = ["auto", "npmle", "gamma"]
EQUAL_EXPOSURE = ["robbins", "erm", "minimax", "t18", "t24", "t18r", "t24r"]
EVERY = [*WITH_PRIOR, "mle", *EQUAL_EXPOSURE]
GIANT = [0, 1, 2, 3, 4] * 20 + [1_000_000]


@pytest.mark.parametrize("method", WITH_PRIOR)
@pytest.mark.parametrize("counts", [[2, 3, 2, 3], [4, 5, 6] * 30])
def test_too_little_spread_gives_the_common_mean(method, counts):
    standard_error = np.sqrt(np.mean(counts) / len(counts))  # of the common mean itself
    assert_allclose(eb.fit(counts, method=method).mean, np.mean(counts), rtol=0, atol=standard_error / 2)


def test_gamma_reaches_its_point_mass_limit():
    prior = eb.fit([4, 5, 6] * 30, method="gamma").prior
    assert (prior.shape, prior.mean, prior.sd) == (np.inf, 5, 0)


@pytest.mark.parametrize("method", ["npmle", "gamma"])
def test_all_zeros_give_a_point_prior_and_say_so(method):
    with pytest.warns(eb.FitWarning, match="no width"):
        fit = eb.fit([0] * 20, method=method)
    assert_array_equal([fit.mean, fit.sd, *fit.interval()], 0)
    assert fit.log_likelihood == 0


def test_all_zeros_leave_the_default_a_positive_upper_bound():
    fit = eb.fit([0] * 20)
    assert 0 < fit.mean[0] < 0.08
    assert 0.01 < fit.interval()[1][0] < 0.3


@pytest.mark.parametrize("method", WITH_PRIOR)
def test_one_count(method):
    with pytest.warns(eb.FitWarning, match="nothing to pool"):
        assert_allclose(eb.fit([3], method=method).mean, 3, atol=0.6)


@pytest.mark.parametrize("method", WITH_PRIOR)
def test_a_row_without_exposure_gets_the_prior_and_changes_nothing(method):
    fit = eb.fit([0, 2, 9, 1], [0, 10, 20, 10], method=method)
    without = eb.fit([2, 9, 1], [10, 20, 10], method=method)
    assert_allclose([fit.mean[0], fit.sd[0]], [fit.prior.mean, fit.prior.sd])
    assert_allclose(fit.mean[1:], without.mean)
    assert_allclose(fit.log_likelihood, without.log_likelihood)


@pytest.mark.parametrize("method", EVERY)
def test_a_row_without_frequency_changes_nothing(method):
    fit = eb.fit([1, 9, 2, 5, 3], frequency=[4, 0, 7, 2, 0], method=method)
    assert np.isfinite(fit.mean).all()
    assert_allclose(
        fit.mean[[0, 2, 3]], eb.fit([1, 2, 5], frequency=[4, 7, 2], method=method).mean, rtol=1e-4
    )


@pytest.mark.parametrize("method", EVERY)
@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([1, 2], {"exposure": [1, 0]}, "exposure is 0: row 1 has 2"),
        ([1, 2], {"exposure": [1, -3]}, "row 1 has -3"),
        ([1, 2], {"exposure": [np.inf, 1]}, "row 0 has inf"),
        ([1, 2], {"exposure": [1e-13, 1]}, "within a factor"),
        ([1, 2], {"exposure": [1, 2, 3]}, "each of the 2 counts, but got 3"),
        ([1, 2], {"frequency": [1, 0.5]}, "Frequencies .* row 1 has 0.5"),
        ([1, 2], {"frequency": [0, 0]}, "Nothing was observed"),
        ([0.5, -1, np.nan, 3], {}, "row 0 has 0.5, row 1 has -1.0, row 2 has nan$"),
        ([-1] * 9, {}, "and 4 more"),
        ([1, "many", None], {}, "row 1 has 'many', row 2 has None"),
        (pd.Series([1, None], ["a", "b"], dtype="Int64"), {}, "row b has"),
        (np.ma.array([1, 2], mask=[0, 1]), {}, "row 1 has nan"),
        (np.array([1, 2**63], dtype=np.uint64), {}, "at most 1e\\+10: row 1"),
        ([[1, 2], [3, 4]], {}, "shape \\(2, 2\\)"),
        ([], {}, "no counts"),
        (pd.Series([1, 2]), {"exposure": pd.Series([1, 1], [1, 0])}, "different indexes"),
    ],
)
def test_bad_input_is_named(method, counts, options, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(counts, method=method, **options)


@pytest.mark.parametrize("method", WITH_PRIOR)
def test_the_unit_of_exposure_only_rescales(method):
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(0, 1, 200)
    counts = rng.poisson(exposure * rng.gamma(2, 2, 200))
    fit, scaled = (eb.fit(counts, exposure * unit, method=method) for unit in (1, 1e6))
    assert_allclose(scaled.mean * 1e6, fit.mean, rtol=1e-4)
    assert_allclose(scaled.log_likelihood, fit.log_likelihood, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("giant", [10**6, 10**9])
def test_one_giant_count_costs_little_and_disturbs_nothing(method, giant):
    eb.fit([1, 2], method=method)
    tracemalloc.start()
    mean = eb.fit([*GIANT[:-1], giant], method=method).mean
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(mean[:-1], 2, atol=1)  # the zeros are a little too many for one rate of 2
    assert_allclose(mean[:-1].mean(), 2, atol=0.05)
    assert_allclose(mean[-1], giant, atol=giant**0.5)
    assert peak < 20e6


@pytest.mark.parametrize("method", ["minimax", "t18", "t24", "t18r", "t24r"])
def test_a_method_with_a_range_warns_beyond_it(method):
    with pytest.warns(eb.FitWarning, match="beyond the range.*'auto', 'npmle' or 'gamma'"):
        eb.fit(GIANT, method=method)


@pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")
def test_no_range_warning_at_the_top_of_the_range():
    assert eb.fit(np.random.default_rng(0).poisson(50, 100_000), method="t24").mean.mean() > 48


@pytest.mark.parametrize("method", EVERY)
@pytest.mark.parametrize("counts", [[0] * 20, [3], [2, 3, 2, 3], GIANT, [10**10, 0]], ids=range(5))
def test_every_method_stays_finite(method, counts):
    mean = eb.fit(counts, method=method).mean
    assert np.isfinite(mean).all() and (mean >= 0).all()


@pytest.mark.parametrize("method", EVERY)
def test_the_type_of_the_counts_does_not_matter(method):
    counts = np.array([0, 1, 3, 3, 254, 255, 255])
    expected = eb.fit(counts, method=method).mean
    for given in (
        counts.astype(np.uint8),
        counts.astype(np.float32),
        pd.Series(counts, dtype="Int64"),
        torch.tensor(counts),
        torch.tensor(counts, dtype=torch.bfloat16, requires_grad=True),
    ):
        assert_array_equal(eb.fit(given, method=method).mean, expected)


@pytest.mark.parametrize("method", EQUAL_EXPOSURE)
def test_only_equal_exposures_suit_some_methods(method):
    with pytest.raises(ValueError, match="'auto', 'npmle' or 'gamma'"):
        eb.fit([1, 2, 3], [1, 1, 2], method=method)
    assert_allclose(
        eb.fit([1, 2, 3], [4, 4, 4], method=method).mean * 4, eb.fit([1, 2, 3], method=method).mean
    )


@pytest.mark.parametrize("start", [0.0, 1e-3, 1e4])
def test_npmle_finds_the_same_optimum_from_far_away(start):
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.uniform(0, 40, 300))
    usual = eb.fit(counts, method="npmle")
    far = eb.fit(counts, method=eb.NPMLE(start=eb.DiscretePrior([start])))
    assert far.diagnostics["gap"] <= 1e-6
    assert_allclose(far.log_likelihood, usual.log_likelihood, atol=2e-6, rtol=0)


def test_npmle_refuses_counts_that_are_too_widely_spread():
    with pytest.raises(ValueError, match="too widely spread.*'auto'"):
        eb.fit(np.random.default_rng(0).integers(0, 10**9, 5000), method="npmle")
