"""The default method: its guard, its warnings, and the cases that a fixed grid finds hard."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import eb_nbdev as eb
from eb_nbdev.families.counts import collapse
from eb_nbdev.networks.checkpoint import load_checkpoint, save_checkpoint, shipped
from eb_nbdev.networks.prior_network import PriorConfig
from eb_nbdev.studies.benchmarks.scenarios import SCENARIOS
from eb_nbdev.studies.benchmarks.simulation import simulate
from eb_nbdev.training.modules import PriorNetwork

SHIPPED = PriorConfig(**load_checkpoint(shipped("prior")).config)
TWO_HUMPS = eb.Prior(weights=[2, 1], means=[4, 25], dispersions=[0.1, 0.02])


def with_weights(path, change):
    checkpoint = load_checkpoint(shipped("prior"))
    save_checkpoint(replace(checkpoint, weights=change(checkpoint.weights)), path)
    return path


def regret(fit, prior, counts, exposure=1.0, frequency=None):
    return np.average((fit.mean - prior.posterior(counts, exposure).mean) ** 2, weights=frequency)


def test_the_weights_are_small():
    assert shipped("prior").stat().st_size < 5e6


def test_training_is_what_makes_it_good(tmp_path):
    untrained = with_weights(tmp_path / "untrained", lambda _: PriorNetwork(SHIPPED).state_dict())
    methods = {"auto": "auto", "untrained": eb.PriorTransformer(checkpoint=untrained), "npmle": "npmle"}
    runs = simulate(SCENARIOS["dirichlet"], methods, n=512, repeats=20, seed=5)
    means = runs.groupby("method").regret.mean()
    assert means["auto"] < min(0.7 * means["untrained"], 0.5 * means["npmle"])
    assert (runs.guard[runs.method == "auto"] == "passed").all()


@pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
@pytest.mark.parametrize("spoil", ["noise", "nan"])
def test_the_guard_catches_spoiled_weights(tmp_path, spoil):
    generator = np.random.default_rng(0)
    size = {"noise": 3.0, "nan": np.nan}[spoil]
    path = with_weights(
        tmp_path / spoil,
        lambda weights: {k: w + size * generator.normal(size=w.shape) for k, w in weights.items()},
    )
    rng = np.random.default_rng(0)
    counts = rng.poisson(TWO_HUMPS.sample(2000, rng))
    guarded, bare = (
        eb.fit(counts, method=eb.PriorTransformer(checkpoint=path, guard=guard)) for guard in (True, False)
    )
    npmle = regret(eb.fit(counts, method="npmle"), TWO_HUMPS, counts)
    assert regret(bare, TWO_HUMPS, counts) > 5 * npmle
    assert regret(guarded, TWO_HUMPS, counts) < 2 * npmle
    assert guarded.diagnostics["guard"] in ("repaired", "fallback")
    assert guarded.diagnostics["shortfall"] > guarded.diagnostics["allowance"]


def test_a_failed_repair_falls_back_aloud(tmp_path, monkeypatch):
    monkeypatch.setattr("eb_nbdev.estimators.guard._climb", lambda prior, *_: (prior, -np.inf))
    path = with_weights(tmp_path / "nan", lambda weights: {k: w * np.nan for k, w in weights.items()})
    counts = np.random.default_rng(0).poisson([3, 30] * 200)
    with pytest.warns(eb.FitWarning, match="NPMLE is used instead"):
        fit = eb.fit(counts, method=eb.PriorTransformer(checkpoint=path))
    assert (fit.method, fit.diagnostics["guard"]) == ("npmle", "fallback")


@pytest.mark.parametrize(
    "draw_exposure",
    [lambda rng: 10 ** rng.uniform(-3, 3, 1500), lambda rng: np.append(np.ones(1499), 1e6)],
    ids=["six orders of magnitude", "one dominant"],
)
def test_extreme_exposures(draw_exposure):
    rng = np.random.default_rng(0)
    rates, exposure = TWO_HUMPS.sample(1500, rng), draw_exposure(rng)
    counts = rng.poisson(rates * exposure)
    fit = eb.fit(counts, exposure)
    lower, upper = fit.interval(0.9)
    assert 0.86 < np.mean((lower <= rates) & (rates <= upper)) < 0.94
    assert np.mean((fit.mean - rates) ** 2) < 1.05 * np.mean(
        (TWO_HUMPS.posterior(counts, exposure).mean - rates) ** 2
    )


@pytest.mark.parametrize("n", [10**7, 10**9])
def test_huge_samples(n):
    counts = np.arange(90)
    frequency = np.random.default_rng(0).multinomial(n, TWO_HUMPS.marginal(counts))
    fit = eb.fit(counts, frequency=frequency)
    assert fit.method == "auto"
    assert regret(fit, TWO_HUMPS, counts, frequency=frequency) < 1000 / n


def test_counts_from_zero_to_a_billion():
    rng = np.random.default_rng(0)
    rates = 10 ** rng.uniform(-1, 9, 3000)
    fit = eb.fit(rng.poisson(rates))
    lower, upper = fit.interval(0.9)
    assert fit.diagnostics["coarse"]
    assert 0.87 < np.mean((lower <= rates) & (rates <= upper)) < 0.93
    assert np.mean((fit.mean - rates) ** 2 / (rates + 1)) < 1.05


def test_true_zeros_are_covered():
    rng = np.random.default_rng(0)
    rates = eb.Prior(weights=[1, 1], means=[0, 8], dispersions=[0, 0.2]).sample(2000, rng)
    lower, upper = eb.fit(rng.poisson(rates)).interval(0.9)
    assert np.mean((lower <= rates) & (rates <= upper)) > 0.88


def assorted_tables():
    """Tables of every size and range; a third have exposures, and many are alike enough to share a scene."""
    rng, tables = np.random.default_rng(0), []
    for number in range(60):
        n, top = rng.choice([1, 8, 150]), [10, 12, 10 ** rng.uniform(-1, 8)][number % 5 // 2]
        exposure = rng.lognormal(0, 1.5, n) if number % 3 == 0 else np.full(n, 2.0)
        tables.append(collapse(rng.poisson(top * rng.gamma(2, 0.5, n) * exposure), exposure)[0])
    huge, _ = collapse(range(10), frequency=10 ** np.arange(9, -1, -1))
    return [*tables, collapse([0] * 20)[0], huge]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_tables_get_in_company_what_they_get_alone(device):
    tables = assorted_tables()
    together = eb.PriorTransformer(device=device).estimate_many(tables)
    for table, found in zip(tables, together, strict=True):
        # A huge sample's repair magnifies rounding, in which the two libraries differ.
        alone = eb.PriorTransformer(device=device if table.n > 1e6 else "cpu").estimate(table)
        ours, theirs = (each.prior.posterior(table.count, table.exposure) for each in (found, alone))
        assert found.diagnostics["tokens"] == alone.diagnostics["tokens"]
        assert np.abs([ours.mean - theirs.mean, ours.sd - theirs.sd] / theirs.sd).max() < 1e-3
    assert eb.PriorTransformer(device=device).estimate_many([]) == []


def test_a_new_unit_far_from_the_data_keeps_its_own_rate():
    prior = eb.fit(np.random.default_rng(0).poisson(20, 500)).prior
    assert prior.posterior(5000).mean[0] == pytest.approx(5000, rel=0.1)


def messages(*arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        eb.fit(*arguments, **options)
    return " ".join(str(warning.message) for warning in caught)


def test_unsuitable_data_are_warned_of():
    rng = np.random.default_rng(0)
    rates, exposure = rng.gamma(3, 3, 2000), rng.lognormal(0, 1, 2000)
    counts = rng.poisson(rates)
    assert "No Poisson mixture" in messages(
        np.where(rng.random(2000) < 0.3, 5 * np.round(counts / 5), counts)
    )
    assert "No Poisson mixture" in messages(rng.binomial(10, 0.6, 2000))
    assert "lower where the exposure" in messages(rng.poisson(rates * exposure**0.8), exposure)
    assert "This prior fits the counts poorly" in messages(rng.poisson([3, 30] * 500), method="gamma")


@pytest.mark.parametrize("name", ["neural", "rare events", "pareto", "large counts", "zero-inflated"])
@pytest.mark.parametrize("n", [30, 3000])
def test_suitable_data_are_not(name, n):
    rng = np.random.default_rng(n)
    rates, exposure = SCENARIOS[name](rng).sample(n, rng), rng.lognormal(0, 1, n)
    assert messages(rng.poisson(rates)) == messages(rng.poisson(rates * exposure), exposure) == ""


def test_a_few_exact_rates_among_very_many_units_are_pointed_to_the_npmle():
    counts, rng = np.arange(90), np.random.default_rng(0)
    atoms = eb.DiscretePrior([4, 15, 40])
    assert "few exact values" in messages(counts, frequency=rng.multinomial(10**6, atoms.marginal(counts)))
    assert messages(counts, frequency=rng.multinomial(2000, atoms.marginal(counts))) == ""
    assert messages(counts, frequency=rng.multinomial(10**6, TWO_HUMPS.marginal(counts))) == ""
