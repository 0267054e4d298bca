"""The default method: its guard, its warnings, and the cases that a fixed grid finds hard."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import eb_nbdev as eb
from eb_nbdev.families.binomial import BINOMIAL
from eb_nbdev.families.counts import collapse
from eb_nbdev.families.normal import NORMAL
from eb_nbdev.families.window import window_of
from eb_nbdev.networks.checkpoint import load_checkpoint, save_checkpoint, shipped
from eb_nbdev.networks.prior_network import PriorConfig
from eb_nbdev.studies.benchmarks.other_scenarios import EFFECTS, PROPORTIONS
from eb_nbdev.studies.benchmarks.scenarios import SCENARIOS
from eb_nbdev.studies.benchmarks.simulation import simulate
from eb_nbdev.studies.benchmarks.stress import stress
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
    """Tables of every size and range; a third have exposures, and many are alike enough to share a layout."""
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
    falling = rng.poisson(rates * exposure**0.8)
    assert not messages(falling, exposure) and "one prior" in messages(falling, exposure, method="gamma")
    assert "This prior fits the counts poorly" in messages(rng.poisson([3, 30] * 500), method="gamma")


@pytest.mark.parametrize("name", ["neural", "rare events", "pareto", "large counts", "zero-inflated"])
@pytest.mark.parametrize("n", [30, 3000])
def test_suitable_data_are_not(name, n):
    rng = np.random.default_rng(n)
    rates, exposure = SCENARIOS[name](rng).sample(n, rng), rng.lognormal(0, 1, n)
    assert messages(rng.poisson(rates)) == messages(rng.poisson(rates * exposure), exposure) == ""


def test_a_few_exact_rates_among_very_many_units_beat_the_npmle():
    counts, atoms, regrets = np.arange(90), eb.DiscretePrior([4, 15, 40]), []
    for frequency in np.random.default_rng(0).multinomial(300_000, atoms.marginal(counts), 8):
        fits = [eb.fit(counts, frequency=frequency, method=method) for method in ("auto", "npmle")]
        regrets.append([regret(fit, atoms, counts, frequency=frequency) for fit in fits])
        assert not fits[0].notices
    ours, npmle = np.mean(regrets, axis=0)
    assert ours < npmle


def test_smooth_rates_among_very_many_units_stay_smooth():
    counts = np.arange(90)
    frequency = np.random.default_rng(0).multinomial(10**6, TWO_HUMPS.marginal(counts))
    assert "npmle_share" not in eb.fit(counts, frequency=frequency).diagnostics


def test_a_first_edition_checkpoint_still_points_sharp_rates_to_the_npmle(tmp_path):
    old = load_checkpoint(shipped("prior"))
    weights = old.weights | {"embed.weight": old.weights["embed.weight"][:, :28]}
    save_checkpoint(replace(old, config=old.config | {"edition": 1}, weights=weights), tmp_path / "old")
    counts, method = np.arange(90), eb.PriorTransformer(checkpoint=tmp_path / "old")
    frequency = np.random.default_rng(0).multinomial(10**6, eb.DiscretePrior([4, 15, 40]).marginal(counts))
    assert "few exact values" in messages(counts, frequency=frequency, method=method)


def test_a_giant_does_not_collapse_the_prior():
    lower, upper = eb.fit([100000, 0, 1, 3, 0, 2, 4, 1, 0, 3], [100000] + [1] * 9).interval(0.9)
    assert (upper - lower)[1:].min() > 1 and upper[0] - lower[0] < 0.011


@pytest.mark.parametrize(
    ("scenario", "exposure"), [(SCENARIOS["gamma"], 1), PROPORTIONS["beta"], (EFFECTS["normal"], 1)]
)
def test_ten_units_with_a_giant_are_covered(scenario, exposure):
    options = {"n": 10, "repeats": 250, "seed": 1, "exposure": exposure, "giant": 1e4, "intervals": True}
    runs = simulate(scenario, {"auto": eb.PriorTransformer(guard=False)}, **options)
    assert runs.coverage[runs.method == "auto"].mean() > 0.83


@pytest.mark.parametrize(("scenario", "exposure"), [(EFFECTS["gumbel*"], 1), PROPORTIONS["triangular*"]])
def test_effects_and_proportions_beat_the_npmle(scenario, exposure):
    runs = simulate(scenario, ["auto", "npmle"], n=500, repeats=10, seed=1, exposure=exposure, intervals=True)
    means = runs.groupby("method")[["regret", "coverage"]].mean()
    assert means.regret["auto"] < 0.6 * means.regret["npmle"] and 0.86 < means.coverage["auto"] < 0.94


def test_atoms_at_the_anchors():
    rng = np.random.default_rng(0)
    effects = eb.fit(rng.normal(rng.normal(0, 5, 3000) * (rng.random(3000) < 0.3)), se=1).prior
    shares = eb.fit(rng.binomial(40, rng.choice([0, 0.5, 1], 3000)), trials=40).prior
    assert effects.weights[(effects.means == 0) & (effects.dispersions == 0)].sum() > 0.3
    assert min(shares.weights[shares.means == 0].sum(), shares.weights[shares.means == 1].sum()) > 0.15


def test_a_table_that_leans_neither_way_gets_a_symmetric_answer():
    effects, shares = eb.fit([-3, -1, 0, 1, 3], se=1).mean, eb.fit([0, 2, 5, 8, 10], trials=10).mean
    np.testing.assert_allclose([effects + effects[::-1], shares + shares[::-1] - 1], 0, atol=1e-6)


@pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("options", [{"truncate": (1, None)}, {"truncate": (3, 30)}, {"censor": 28}])
def test_incomplete_tables_beat_the_npmle(options, spread):
    rng = np.random.default_rng(0)
    rates, exposure = TWO_HUMPS.sample(1500, rng), np.exp(spread * rng.integers(-2, 2, 1500) / 2)
    counts, (low, high) = rng.poisson(rates * exposure), options.get("truncate", (0, None))
    listed, exact = (counts >= low) & (counts <= (high or np.inf)), counts < options.get("censor", np.inf)
    shown = np.where(exact, counts, 28)
    oracle, errors = TWO_HUMPS.posterior(counts[listed], exposure[listed]), []
    for method in (eb.PriorTransformer(guard=False), "npmle"):
        fit = eb.fit(shown[listed], exposure[listed], method=method, **options)
        errors.append(np.mean(((fit.mean - oracle.mean) / oracle.sd)[exact[listed]] ** 2))
    assert errors[0] < min(errors[1], 0.1)


def test_tables_of_different_families_can_go_together():
    counts = np.random.default_rng(0).poisson([2, 9] * 30) + 1
    kinds = [(None, window_of(None, None)), (30, BINOMIAL), (2.0, NORMAL), (None, window_of((1, None), None))]
    tables = [collapse(counts, size, family=family)[0] for size, family in kinds]
    for table, found in zip(tables, eb.PriorTransformer().estimate_many(tables), strict=True):
        assert found.prior.sd == pytest.approx(eb.PriorTransformer().estimate(table).prior.sd, rel=1e-3)


def test_two_humps_a_quarter_of_the_noise_wide_are_covered():
    runs = stress("two humps, each a quarter of the noise wide", repeats=60, seed=0, methods=("auto",))
    assert 0.86 < runs.coverage.mean() < 0.94


def test_humps_half_the_noise_wide_are_covered_among_a_few_hundred_units():
    runs = simulate(SCENARIOS["two humps"], ["auto"], n=200, repeats=150, seed=3, intervals=True)
    assert 0.86 < runs.coverage[runs.method == "auto"].mean() < 0.94
