"""Intervals that hold by default: for units of every size, among few units, and in truncated tables."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.networks.checkpoint import shipped
from eb_nbdev.priors import knots
from eb_nbdev.studies.benchmarks.mismatch import LEVELS, coverage_by_fifths, draw_mismatch

NO_WARNING = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")


def covered(fit, truth):
    return np.abs(np.asarray(fit.prob_above(truth)) - 0.5) <= 0.45


@pytest.mark.parametrize(
    ("world", "kind"),
    [
        *((world, "counts") for world in LEVELS if world != "the large vary more"),
        *(("rising", kind) for kind in ("counts with a covariate", "proportions", "effects")),
    ],
)
@NO_WARNING
def test_every_fifth_of_the_units_is_covered(world, kind):
    assert coverage_by_fifths(world, kind, repeats=3, seed=100).between(0.86, 0.94).all()


def test_small_units_that_vary_more_are_covered_where_events_are_rare():
    """With 2,000 units the change is often not evident, which the model card lists as a loss."""
    assert coverage_by_fifths("the small vary more", "rare counts", n=6000, repeats=2, seed=100).min() >= 0.86


@pytest.mark.parametrize("power", [0.4, -0.2])
def test_new_units_total_follows_their_exposures(power):
    rng, covered, ratios = np.random.default_rng(100), [], []
    for _ in range(8):
        exposure = rng.lognormal(0, 1.2, (2, 2000))
        past, future = rng.poisson(exposure ** (1 + power) * rng.gamma(6, 1 / 6, exposure.shape))
        total = eb.fit(past, exposure[0]).predict(exposure[1], new=True).total()
        covered.append(total.lower <= future.sum() <= total.upper)
        ratios.append(total.mean / future.sum())
    assert sum(covered) >= 6
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


def test_where_the_large_vary_more_no_fifth_falls_short():
    """The smallest fifth is covered about 95% of the time, which the model card lists as a loss."""
    assert coverage_by_fifths("the large vary more", "counts", repeats=3, seed=100).min() >= 0.86


@pytest.mark.filterwarnings("ignore:More of the list")
@pytest.mark.parametrize(("slope", "power"), [(0, 1), (4, 0)])
def test_false_discoveries_hold_where_real_effects_follow_their_standard_errors(slope, power):
    rng, false = np.random.default_rng(100), []
    for _ in range(3):
        se = rng.lognormal(0, 0.7, 1500)
        effect = rng.normal(slope * np.log(se), 3 * se**power) * (rng.random(1500) < 0.3)
        fit = eb.fit(rng.normal(effect, se), se=se)
        false += list(effect[eb.discoveries(fit, 0, fdr=0.1).index] <= 0)
    assert len(false) > 200 and sum(false) <= stats.binom.ppf(0.95, len(false), 0.1)


@pytest.mark.filterwarnings("ignore:More of the list")
@pytest.mark.parametrize("slope", [0, 2])
def test_a_covariate_gives_no_sign_to_null_effects(slope):
    rng, false = np.random.default_rng(100), []
    for _ in range(3):
        trait = rng.normal(size=1500)
        effect = rng.normal(slope * trait, 3) * (rng.random(1500) < 0.3)
        fit = eb.fit(rng.normal(effect), se=1, covariates={"trait": trait})
        false += list(effect[eb.discoveries(fit, 0, fdr=0.1).index] <= 0)
    assert len(false) > 200 and sum(false) <= stats.binom.ppf(0.95, len(false), 0.1)


@NO_WARNING
def test_small_units_are_covered_where_their_counts_are_withheld():
    _, rate, data = draw_mismatch(
        "falling slowly", "counts under 5 withheld", 1500, np.random.default_rng(100)
    )
    fit = eb.fit(**data)
    assert (
        fit.diagnostics["exposure_share"] and 0.86 < covered(fit, rate)[data["counts"] == "<5"].mean() < 0.94
    )


def test_unrelated_exposures_seldom_cost_a_second_model():
    rng = np.random.default_rng(100)
    table = pd.DataFrame({"group": np.arange(30_000) // 200, "years": rng.lognormal(0, 1, 30_000)})
    table["claims"] = rng.poisson(table.years * rng.gamma(2, 10.0 ** (table.group % 3 - 1)))
    fits = eb.fit_groups(table, count="claims", exposure="years", by="group")
    assert sum("exposure_share" in fit.diagnostics for fit in fits.values()) <= 1


@pytest.fixture(scope="module")
def rising():
    _, _, data = draw_mismatch("rising", "counts", 400, np.random.default_rng(101))
    return pd.DataFrame(data), eb.fit(**data)


@NO_WARNING
def test_the_average_is_the_same_by_every_way_in(rising, tmp_path):
    table, fit = rising
    eb.save_fit(fit, tmp_path / "prior.json", rows=False)
    answers = [
        eb.fit_table(dd.from_pandas(table, 3), count="counts", exposure="exposure").rate.compute(
            scheduler="sync"
        ),
        eb.load_fit(tmp_path / "prior.json").apply(table.counts, table.exposure).mean,
        fit.ratio.mean * fit.baseline,
        eb.fit(table.counts[::-1], table.exposure[::-1] * 1000).mean[::-1] * 1000,
    ]
    assert fit.diagnostics["exposure_share"] == 0.5 and fit.coefficients is None
    assert_allclose(answers, np.tile(fit.mean, (len(answers), 1)), rtol=2e-3)


@NO_WARNING
def test_new_units_are_priced_by_their_size_and_small_ones_are_not_foreign(rising):
    table, fit = rising
    small, large = fit.predict([0.2, 5], new=True).mean / [0.2, 5]
    assert small < 0.9 * fit.prior.mean < 1.1 * fit.prior.mean < large
    assert not fit.apply(*table[table.exposure < 0.5].to_numpy().T).notices
    assert_allclose(fit.apply([0], [0]).mean, fit.prior.mean)


def test_a_long_table_interpolates_the_average(rising, monkeypatch):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.3, 0.6, 1500)
    counts = rng.poisson(exposure * rng.gamma(6, 1, 1500))
    exact = rising[1].apply(counts, exposure).to_frame().iloc[:, :4]
    monkeypatch.setattr(knots, "INTERPOLATE_ABOVE", 100)
    moved = (rising[1].apply(counts, exposure).to_frame().iloc[:, :4] - exact).div(exact.sd, axis=0).abs()
    assert 0 < moved.max(axis=None) < 0.02


@pytest.mark.parametrize("case", ["six useless covariates", "few events"])
def test_few_units_are_covered(case):
    rng, found = np.random.default_rng(100), []
    for _ in range(40):
        if case == "few events":
            expected, rate = rng.lognormal(0.8, 0.5, 150), rng.lognormal(0, 0.38, 150)
            fit = eb.fit(rng.poisson(expected * rate), expected)
        else:
            rate = rng.gamma(8, 0.5, 100)
            fit = eb.fit(rng.poisson(rate), covariates=rng.normal(size=(100, 6)))
        found.append(covered(fit, rate))
    assert 0.88 < np.mean(found) < 0.92


def test_a_truncated_table_of_mostly_single_events_is_covered():
    rng, size, found = np.random.default_rng(100), 380_000, []
    for _ in range(3):
        expected = rng.lognormal(-4.5, 1.6, size)
        ratio = np.where(
            rng.random(size) < 0.065, rng.gamma(3.25, 2.5, size), rng.gamma(2.02, 1 / 1.91, size)
        )
        listed = (counts := rng.poisson(ratio * expected)) > 0
        with pytest.warns(eb.FitWarning, match="how many units are not listed"):
            found += list(
                covered(eb.fit(counts[listed], expected[listed], truncate=(1, None)), ratio[listed])
            )
    assert 0.86 < np.mean(found) < 0.94


def test_tensors_with_gradients_are_read_like_arrays():
    rng = np.random.default_rng(0)
    traits, counts = rng.normal(size=(50, 2)), rng.poisson(rng.gamma(2, 2, 50))
    tensor = torch.tensor(traits, requires_grad=True)
    usual = eb.fit(counts, covariates=traits).mean
    assert_allclose(eb.fit(counts, covariates=tensor).mean, usual)
    assert_allclose(eb.fit(counts, covariates={"a": tensor[:, 0], "b": tensor[:, 1]}).mean, usual)


def test_one_estimate_can_be_applied_without_a_list():
    fit = eb.fit([0.1, -0.4, 0.9, 0.3], se=0.3)
    assert_allclose(fit.apply(0.6, se=0.3).mean, fit.prior.posterior(0.6, 0.3).mean)


def test_a_checkpoint_is_named_and_is_a_method_of_its_own(tmp_path):
    counts = np.random.default_rng(0).poisson(4, 60)
    eb.save_fit(eb.fit(counts, checkpoint=shipped("prior")), tmp_path / "fit.json")
    assert "SHA-256" in eb.load_fit(tmp_path / "fit.json").apply([3]).diagnostics["checkpoint"]
    with pytest.raises(eb.InputError, match="method of its own"):
        eb.fit_table(pd.DataFrame({"n": counts}), count="n", method="gamma", checkpoint=shipped("prior"))
