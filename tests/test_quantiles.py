"""Quantiles of rates and of counts, for awkward mixtures of every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eb_nbdev.families.names import FAMILIES
from eb_nbdev.priors.components import Mixtures, count_cdf, tail
from eb_nbdev.priors.posterior import Given, Shared
from eb_nbdev.priors.quantiles import count_quantile, quantile

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EVERY = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def awkward(family, rows=300, kernels=6):
    """Unordered kernels from atoms to very wide ones, with gaps between them, and atoms on 0 and on 1."""
    rng = np.random.default_rng(0)
    location = family.link.inverse(rng.normal(0, 2, (rows, kernels)))
    dispersion = 10 ** rng.uniform(-7, 0.3, (rows, kernels)) * (rng.random((rows, kernels)) < 0.8)
    location[::2, 0], location[::3, 1], dispersion[::2, 0], dispersion[::3, 1] = 0, 1, 0, 0
    dispersion[:, -1] += 1e-9
    return Mixtures.from_dense(rng.gamma(0.5, 1, (rows, kernels)) + 1e-6, location, dispersion, family=family)


@EVERY
@pytest.mark.parametrize("q", [1e-4, 0.05, 0.5, 0.95, 1 - 1e-4])
def test_a_quantile_is_where_the_distribution_reaches_q(family, q):
    rates = awkward(family)
    found, slack = quantile(rates, q), 1e-5 * min(q, 1 - q)
    nudge = 1e-12 * np.abs(found) + 1e-140
    assert (tail(rates, found + nudge, upper=False) >= q - slack).all()
    assert (tail(rates, found - nudge, upper=False) <= q + slack).all()


@EVERY
def test_an_atom_is_found_exactly(family):
    rates = Mixtures.from_dense([[0.3, 0.005, 0.695]], [0, 0.5, 1], [0, 0.1, 0], family=family)
    assert (quantile(rates, 0.1), quantile(rates, 0.9)) == (0, 1)


def test_a_light_atom_at_zero_gives_an_end_with_no_sign():
    rates = Mixtures.from_dense([[0.002, 0.998]], [0, 1.65], [0, 1], family=FAMILIES["normal"])
    assert quantile(rates, 0.05) == 0


def combs(family, wide):
    """Humps of narrow kernels, as the default method gives, some with a light atom, and each with one `wide` kernel."""
    rng, level = np.random.default_rng(0), np.linspace(-2, 0, 81)
    weight = np.exp(-((level + 1) ** 2) / rng.uniform(0.005, 0.2, (400, 1)) + rng.normal(0, 0.3, (400, 81)))
    weight *= (1 - wide) / weight.sum(axis=1, keepdims=True)
    mean = np.tile(family.link.inverse(level), (400, 1))
    sd = family.noise(mean) * 0.0125
    weight[:, 40], sd[:, 40] = wide, 20 * sd[:, 40]
    sd[np.arange(100), rng.integers(20, 35, 100)] = 0
    return Mixtures.from_dense(weight, mean, family.dispersion(mean, sd**2), family=family)


@EVERY
@pytest.mark.parametrize("wide", [1e-6, 0.3, 0.95])
@pytest.mark.parametrize("q", [1e-4, 0.05, 0.95])
def test_the_quick_steps_keep_to_the_tolerance(family, wide, q):
    rates = combs(family, wide)
    found, slack = quantile(rates, q), 2e-6 * min(q, 1 - q)
    assert (tail(rates, found + 1e-12, upper=False) >= q - slack).all()
    assert (tail(rates, found - 1e-12, upper=False) <= q + slack).all()


@pytest.mark.parametrize("scale", [1e-80, 1e80])
def test_the_unit_of_the_rates_does_not_matter(scale):
    rates = awkward(FAMILIES["poisson"])
    scaled = Mixtures(rates.start, rates.weight, scale * rates.location, rates.dispersion)
    assert_allclose(quantile(scaled, 0.9) / scale, quantile(rates, 0.9), rtol=1e-5, atol=1e-100)


@EVERY
@pytest.mark.parametrize("q", [0.001, 0.5, 0.95])
def test_a_count_quantile_is_the_least_count_that_reaches_q(family, q):
    rates, exposure = awkward(family), np.resize([1, 7, 300, 10**6], 300).astype(float)
    found = count_quantile(rates, q, exposure)
    if family.whole:
        assert (count_cdf(rates, found, exposure) >= q - 1e-7).all()
        assert (count_cdf(rates, found - 1, exposure) < q + 1e-7).all()
    else:
        assert_allclose(count_cdf(rates, found, exposure), q, rtol=1e-5)
    assert not count_quantile(rates, q, 0 * exposure).any()


@EVERY
def test_the_outlines_of_many_rows_give_nearly_the_exact_intervals(family):
    rng, level = np.random.default_rng(0), np.linspace(-3, 2, 40)
    weight = np.exp(-((level - rng.normal(-1, 1, (60, 1))) ** 2) / rng.uniform(0.2, 3, (60, 1)))
    distinct = Given(Mixtures.from_dense(weight + 1e-9, family.link.inverse(level), 0.004, family=family))
    position, exposure = np.arange(6000) % 60, 1.0 + np.arange(6000) // 60
    many = Shared(distinct, position)
    found, some = many.count_interval(0.9, exposure)[:, ::7], many.take(np.arange(0, 6000, 7))
    assert (some.count_cdf(found[1], exposure[::7]) > 0.947).all()
    assert (some.count_cdf(found[0] - family.whole, exposure[::7]) < 0.053).all()
    assert_allclose(found, some.count_interval(0.9, exposure[::7]), rtol=0.03, atol=1)
    few = Shared(distinct, position).count_interval(0.9, 5)  # sixty distinct questions, answered exactly
    assert_array_equal(few[1], distinct.count_quantile(0.95, 5)[position])
