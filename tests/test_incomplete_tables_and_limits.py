"""Tables that lack some counts, solvers that fail, and limits on the process."""

import os
import subprocess
import sys
from threading import current_thread

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import eb_nbdev as eb
from eb_nbdev.base import threads
from eb_nbdev.estimators import weights
from eb_nbdev.networks.layers import map_batches, pick_device

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")


def codes(fit):
    return [notice.code for notice in fit.notices]


@pytest.mark.parametrize(("low", "top"), [("<5", 100), ("<3", 20), ("<10", 1000), (0, 50)])
@pytest.mark.parametrize(("few", "many"), [(45, 5), (450, 50), (20, 20), (200, 2)])
def test_the_mean_of_an_open_class_is_inside_its_interval(low, top, few, many):
    row = eb.fit([low] * few + [f"{top}+"] * many).to_frame().iloc[-1]
    assert top / 2 < row.lower < row.rate < row.upper


def reported_pairs(seed):
    """Products and side effects that were reported together, each pair's expected count, and its true ratio."""
    rng, shape = np.random.default_rng(seed), (3999, 1499)
    ratio = np.where(rng.random(shape) < 0.065, rng.gamma(3.25, 2.5, shape), rng.gamma(2.02, 1 / 1.91, shape))
    mean = np.outer(np.arange(1, 4000) ** -0.75, np.arange(1, 1500) ** -1.15) * ratio
    counts = rng.poisson(mean := 20_000 * mean / mean.sum())
    i, j = counts.nonzero()
    expected = counts.sum(axis=1)[i] * counts.sum(axis=0)[j] / counts.sum()
    return counts[i, j], expected, mean[i, j] / expected


@pytest.mark.parametrize("seed", [0, 1])
def test_reported_pairs_have_their_zeros_named_and_intervals_of_some_width(seed):
    counts, expected, truth = reported_pairs(seed)
    assert codes(eb.fit(counts, expected)) == ["missing-zeros"]
    lower, upper = eb.fit(counts, expected, truncate=(1, None)).interval()
    top = np.argsort(-counts / expected * (counts >= 5))[:50]
    assert (upper[top] > 1.4 * lower[top]).all()
    assert np.mean(((lower < truth) & (truth < upper))[counts >= 5]) > 0.75


@pytest.mark.parametrize("method", ["auto", "npmle", "gamma"])
def test_absent_counts_are_named_only_where_they_should_be_there(method):
    rng = np.random.default_rng(0)
    counts, deaths = rng.poisson(rng.gamma(2, 0.5, 600)), rng.binomial(1, 0.3, 600)
    assert "missing-zeros" in codes(eb.fit(counts[counts > 0], method=method))
    assert "yes-or-no" in codes(eb.fit(deaths, method=method))
    for sound in (counts, rng.poisson(0.01, 600).clip(0, 1), [1, *rng.poisson([9, 200] * 300)]):
        assert not {"missing-zeros", "yes-or-no"} & set(codes(eb.fit(sound, method=method)))


def test_deaths_with_a_risk_score_are_pointed_to_trials():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=1000)
    deaths = rng.binomial(1, 1 / (1 + np.exp(2.5 - 1.5 * risk)))
    assert "yes-or-no" in codes(eb.fit(deaths, covariates={"risk": risk}))
    assert "yes-or-no" not in codes(eb.fit(deaths, trials=1, covariates={"risk": risk}))


@pytest.mark.parametrize("broken", ["nnls", "dpotrf"])
def test_the_npmle_survives_a_solver_that_fails_at_times(monkeypatch, broken):
    rng, calls = np.random.default_rng(0), []
    counts = rng.poisson(rng.gamma(2, 5, 500))
    usual, owner = eb.fit(counts, method="npmle"), weights if broken == "nnls" else weights.lapack
    solver = getattr(owner, broken)

    def unreliable(matrix, *more, **options):
        calls.append(1)
        if len(calls) % 2 == 0:
            return solver(matrix, *more, **options)
        if broken == "nnls":
            raise RuntimeError("Maximum number of iterations reached.")
        return np.nan * matrix, 1

    monkeypatch.setattr(owner, broken, unreliable)
    assert_allclose(eb.fit(counts, method="npmle").log_likelihood, usual.log_likelihood, atol=1e-5)
    assert len(calls) > 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="CPUs cannot be limited here")
@pytest.mark.parametrize(
    "limit",
    ["os.environ['OMP_NUM_THREADS'] = '1'", "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"],
)
def test_a_limited_process_starts_no_thread(limit):
    code = f"""
import os, threading
{limit}
import numpy
from eb_nbdev.base.threads import side_by_side
assert set(side_by_side(lambda _: threading.current_thread(), range(9))) == {{threading.main_thread()}}
"""
    free = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    subprocess.run([sys.executable, "-c", code], env=free, check=True)


@pytest.mark.parametrize(("device", "threaded"), [("cpu", True), ("cuda", False), (None, False)])
def test_only_numpys_batches_leave_the_calling_thread(monkeypatch, device, threaded):
    monkeypatch.setattr(threads, "threads_allowed", lambda: 2)
    used = set(map_batches(lambda _: current_thread(), range(9), device, 2))
    assert (used != {current_thread()}) == threaded


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_is_named_with_its_index():
    assert pick_device("cuda").index == pick_device().index == torch.cuda.current_device()
