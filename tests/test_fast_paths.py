"""Every shortcut against the plain route: batches, devices, bins and the mixtures' arithmetic."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats

import eb_nbdev as eb
from eb_nbdev.studies.benchmarks.scenarios import SCENARIOS

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"))
COLUMNS = ["rate", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def groups():
    """Seventy groups of all shapes: tiny, all zero, huge counts, and every fifth with exposures."""
    rng, parts = np.random.default_rng(0), []
    for number, name in zip(range(70), [*SCENARIOS] * 4, strict=False):
        n = int(rng.choice([1, 7, 60, 400]))
        exposure = rng.lognormal(0, 1, n) if number % 5 == 0 else np.full(n, 2.0)
        counts = rng.poisson(SCENARIOS[name](rng).sample(n, rng) * exposure) * (number != 3)
        parts.append(pd.DataFrame({"group": number, "x": counts, "e": exposure}))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("device", ["cpu", "cpu:0", CUDA])  # any name but "cpu" goes through PyTorch
def test_a_batch_gives_each_group_its_own_fit(groups, device):
    table = eb.fit_table(
        groups, count="x", exposure="e", by="group", method=eb.PriorTransformer(device=device)
    )
    for _, rows in table.groupby("group"):
        alone = eb.fit(rows.x, rows.e).to_frame()
        error = (rows[COLUMNS] - alone[COLUMNS]).abs().div(alone.sd, axis=0)
        assert error.max(axis=None) < (1e-3 if device == "cpu" else 2e-2)


def test_an_error_names_its_own_group_although_groups_are_read_ahead(groups):
    spoiled = groups.set_index("r" + groups.index.astype(str))
    label = spoiled.index[spoiled.group == spoiled.group.unique()[60]][0]
    spoiled.loc[label, "x"] = -1
    with pytest.raises(
        eb.InputError, match=f"^In group {spoiled.group[label]}: Counts must .* row {label} has -1$"
    ):
        eb.fit_table(spoiled, count="x", exposure="e", by="group")


def test_a_warning_names_its_own_group():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"group": np.repeat(range(40), 400), "x": rng.poisson(rng.gamma(4, 3, 16_000))})
    frame.loc[frame.group == 21, "x"] = 5 * (frame.x // 5)
    with warnings.catch_warnings(record=True, action="always") as caught:
        eb.fit_table(frame, count="x", by="group")
    assert [str(warning.message)[:32] for warning in caught] == ["In group 21: No Poisson mixture "]


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_npmle_certificate_holds_on_a_fine_grid(name):
    rng = np.random.default_rng(1)
    for n, spread in ((4, 0), (3000, 0), (150, 1.5)):
        exposure = rng.lognormal(0, spread, n)
        counts = rng.poisson(SCENARIOS[name](rng).sample(n, rng) * exposure)
        fit = eb.fit(counts, exposure, method="npmle")
        (x, e), units = np.unique([counts, exposure], axis=1, return_counts=True)
        rates = np.append(
            np.linspace(0, (x / e).max() ** 0.5, 600) ** 2, np.outer(fit.prior.atoms, [0.999, 1.001])
        )
        logs = special.xlogy(x, np.outer(rates, e)) - np.outer(rates, e) - special.gammaln(x + 1)
        gap = (np.exp(logs - fit.prior.log_marginal(x, e)) @ units).max() - n
        assert gap <= fit.diagnostics["gap"] + 1e-6 <= 2e-6


@pytest.mark.parametrize("seed", range(12))
def test_posteriors_of_random_mixtures_match_scipy(seed):
    rng = np.random.default_rng(seed)
    k, scale = rng.integers(2, 30), 10 ** rng.uniform(-1, 4)
    means, shapes = scale * rng.lognormal(0, 1, k), 10 ** rng.uniform(-1.5, 5, k)
    prior = eb.Prior(weights=rng.dirichlet(np.full(k, 0.5)), means=means, dispersions=1 / shapes)
    counts = np.union1d(np.arange(40), rng.poisson(prior.sample(60, rng)))
    a, rate = 1 / prior.dispersions, 1 / (prior.dispersions * prior.means)
    joint = np.log(prior.weights) + stats.nbinom.logpmf(counts[:, None], a, rate / (rate + 1))
    posterior, weights = prior.posterior(counts), special.softmax(joint, axis=1)
    assert_allclose(posterior.log_marginal, special.logsumexp(joint, axis=1), rtol=1e-8, atol=1e-8)
    assert_allclose(posterior.mean, (weights * (a + counts[:, None]) / (rate + 1)).sum(axis=1), rtol=1e-7)
    for q in (0.001, 0.05, 0.5, 0.95):
        below = special.gammainc(a + counts[:, None], posterior.quantile(q)[:, None] * (rate + 1))
        assert_allclose((weights * below).sum(axis=1), q, rtol=1e-4)


@pytest.mark.parametrize("size", [80_000, 140_000, 140_001])
@pytest.mark.parametrize("most", [2, 254, 255, 800])
def test_many_rows_take_the_same_route_as_their_tally(size, most):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([3, most], size)).clip(0, most)
    counts[0] = most  # the row that an odd size leaves without a partner
    values, position, units = np.unique(counts, return_inverse=True, return_counts=True)
    assert_allclose(eb.fit(counts).mean, eb.fit(values, frequency=units).mean[position], rtol=1e-12)


@pytest.mark.parametrize("bad", [-1, -256, 10**11])
def test_a_bad_count_among_many_small_ones_is_named(bad):
    counts = np.arange(200_000) % 7
    counts[150_001] = bad
    with pytest.raises(eb.InputError, match=f"row 150001 has {bad}"):
        eb.fit(counts)


@pytest.mark.parametrize("kind", [np.int64, np.uint8])
@pytest.mark.parametrize("size", [70, 140_000])
def test_a_fit_does_not_change_with_the_array_that_it_was_given(kind, size):
    counts = (np.arange(size) % 7).astype(kind)
    fit = eb.fit(counts, method="gamma")
    counts[:] = 0
    assert_allclose(fit.counts, np.arange(size) % 7)
