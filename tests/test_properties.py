"""What must hold for any valid input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
each_method = pytest.mark.parametrize("method", ["auto", "npmle", "gamma"])
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)

count = st.one_of(st.integers(0, 8), st.integers(0, 200), st.integers(0, 10**9))
exposure = st.one_of(st.just(1.0), st.floats(-3, 3).map(lambda power: 10**power))
tables = st.lists(st.tuples(count, exposure, st.integers(1, 30)), min_size=1, max_size=12).map(
    lambda rows: tuple(np.array(column) for column in zip(*rows, strict=True))
)


@each_method
@quick
@given(table=tables)
def test_results_are_finite_non_negative_and_ordered(method, table):
    counts, exposures, frequency = table
    fit = eb.fit(counts, exposures, frequency=frequency, method=method)
    lower, upper = fit.interval()
    values = np.array([fit.mean, fit.sd, lower, upper, fit.prob_above(1.0)])
    assert np.isfinite(values).all() and (values >= 0).all() and np.isfinite(fit.log_likelihood)
    assert (lower <= upper).all() and (values[-1] <= 1).all()


@pytest.mark.parametrize("method", ["auto", "npmle", "gamma", "erm"])
@quick
@given(table=tables)
def test_means_rise_with_the_count(method, table):
    counts, _, frequency = table
    mean = eb.fit(counts, frequency=frequency, method=method).mean[np.argsort(counts)]
    assert (np.diff(mean) >= -1e-9 * mean[1:]).all()


@each_method
@quick
@given(table=tables, seed=st.integers(0, 99))
def test_order_and_frequencies_are_only_notation(method, table, seed):
    counts, exposures, frequency = table
    row = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), frequency))
    short = eb.fit(counts, exposures, frequency=frequency, method=method)
    long = eb.fit(counts[row], exposures[row], method=method)
    assert_allclose(long.mean, short.mean[row], rtol=1e-12)


@each_method
@quick
@given(table=tables, unit=st.sampled_from([1e-9, 1 / 365, 7.0, 1e12]))
def test_the_unit_of_exposure_only_rescales(method, table, unit):
    counts, exposures, frequency = table
    fit, scaled = (eb.fit(counts, exposures * u, frequency=frequency, method=method) for u in (1, unit))
    assert (
        np.abs(scaled.mean * unit - fit.mean) <= 1e-3 * np.sqrt(counts + 1) / exposures + 1e-5 * fit.mean
    ).all()


@quick
@given(table=tables)
def test_no_prior_beats_the_npmle_by_more_than_its_gap(table):
    counts, exposures, frequency = table
    npmle, *others = (
        eb.fit(counts, exposures, frequency=frequency, method=m) for m in ("npmle", "gamma", "auto")
    )
    assert npmle.diagnostics["gap"] < 0.01
    rounding = 1e-14 * float(frequency @ counts) + 1e-6
    assert all(
        other.log_likelihood <= npmle.log_likelihood + npmle.diagnostics["gap"] + rounding for other in others
    )
