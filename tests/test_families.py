"""Each family against SciPy and against its own symmetries, and the answers that are built on them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.families.binomial import BINOMIAL
from eb_nbdev.families.names import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
PRIORS = {
    "poisson": eb.Prior(weights=[1, 2, 2], means=[0, 0.1, 0.5], dispersions=[0, 0.5, 0.01]),
    "binomial": eb.Prior(
        weights=[1, 2, 2], means=[1, 0.1, 0.5], dispersions=[0, 0.2, 0.01], family="binomial"
    ),
    "normal": eb.Prior(weights=[1, 2, 2], means=[0, -1, 2], dispersions=[0, 1, 0.05], family="normal"),
}


def simulated(name, rates, rng):
    """Observations of these rates, and the option that goes with them."""
    size = np.resize([3, 10, 40], len(rates))
    if name == "normal":
        return rng.normal(rates, 3 / size), {"se": 3 / size}
    if name == "binomial":
        return rng.binomial(size, rates), {"trials": size}
    return rng.poisson(size * rates), {"exposure": size}


@pytest.mark.parametrize("name", FAMILIES)
def test_with_the_true_prior_every_probability_comes_true(name):
    rng, prior = np.random.default_rng(0), PRIORS[name]
    rates = prior.sample(6000, rng)
    (first, option), (second, _) = simulated(name, rates, rng), simulated(name, rates, rng)
    fit = eb.fit(first, **option, method=eb.Oracle(prior))
    assert np.mean((fit.mean - rates) ** 2) == pytest.approx(np.mean(fit.sd**2), rel=0.1)
    above, at_least = fit.prob_above(rates), fit.prob_above(rates - 1e-12)  # which differ at an atom
    assert stats.kstest(above + rng.random(6000) * (at_least - above), "uniform").pvalue > 0.001
    forecast = fit.predict(**option)
    level = forecast.cdf(second) - (name != "normal") * rng.random(6000) * forecast.pmf(second)
    assert stats.kstest(level, "uniform").pvalue > 0.001
    assert np.mean((second - forecast.mean) ** 2) == pytest.approx(np.mean(forecast.sd**2), rel=0.1)
    lower, upper = forecast.interval(0.8)
    assert (forecast.cdf(upper) > 0.9 - 1e-3).all() and np.mean((lower <= second) & (second <= upper)) > 0.78
    size = next(iter(option.values()))[0]
    assert prior.mmse(size) == pytest.approx(np.mean(fit.sd[::3] ** 2), rel=0.06)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_score_is_the_slope_along_the_stabilised_scale_and_the_density_that_of_the_tail(name):
    family, place, step = FAMILIES[name], np.array([0.5, 1, 2.5]), np.array([[-1e-4], [0], [1e-4]])
    logs = family.log_likelihood(7, 20, family.rate_at(place + step))
    assert_allclose(
        family.score(7, 20, place), [(logs[2] - logs[0]) / 2e-4, np.diff(logs, 2, 0)[0] / 1e-8], rtol=1e-4
    )
    ratio = family.log_ratio(np.array(7.0), np.array(20.0), family.rate_at(place))
    assert_allclose(ratio, logs[1] - family.log_likelihood(7, 20, 7 / 20))
    mean, dispersion = np.full(3, 0.3), np.array([0.001, 0.1, 2])
    rate = family.quantile(0.7, mean, dispersion)
    below = family.tail(rate + step / 100, mean, dispersion, upper=False)
    assert_allclose(below[1], 0.7)
    assert_allclose(family.density(rate, mean, dispersion), (below[2] - below[0]) / 2e-6, rtol=1e-4)
    least, most = family.extent(mean, dispersion, 10)
    assert (
        family.tail(least, mean, dispersion, upper=False).max()
        < np.exp(-10)
        > family.tail(most, mean, dispersion, upper=True).max()
    )


@pytest.mark.parametrize("seed", range(5))
def test_beta_binomial_tails_match_scipy(seed):
    rng = np.random.default_rng(seed)
    n, mean, dispersion = rng.choice([1, 7, 300], 200), rng.beta(0.5, 0.5, 200), 10 ** rng.uniform(-6, 1, 200)
    exact = stats.betabinom(n, mean / dispersion, (1 - mean) / dispersion)
    k = exact.rvs(random_state=rng)
    assert_allclose(BINOMIAL.count_tail(k, n, mean, dispersion), exact.sf(k - 1), atol=2e-4)


@pytest.mark.parametrize("method", ["auto", "npmle", "conjugate"])
def test_results_depend_neither_on_the_unit_nor_on_which_outcome_is_a_success(method):
    rng, columns = np.random.default_rng(0), ["sd", "lower", "upper"]
    wins, option = simulated("binomial", rng.beta(2, 5, 300), rng)
    one, other = (eb.fit(x, **option, method=method).to_frame() for x in (wins, option["trials"] - wins))
    assert_allclose(one[["rate", "lower"]], 1 - other[["rate", "upper"]], atol=1e-3)
    estimates, option = simulated("normal", rng.laplace(0.5, 1, 300), rng)
    one, other = (
        eb.fit(unit * estimates, se=unit * option["se"], method=method).to_frame() for unit in (1, 1e-7)
    )
    assert_allclose(one[["effect", *columns]], 1e7 * other[["effect", *columns]], atol=2e-3)


def test_the_signs_of_an_effect_allow_for_an_atom_at_zero():
    prior = eb.Prior(weights=[3, 1], means=[0, 0], dispersions=[0, 4], family="normal")
    y = np.array([-3, 0, 1.0])
    signs = eb.fit(y, se=1, method=eb.Oracle(prior)).signs
    real = 1 / (1 + 3 * stats.norm.pdf(y) / stats.norm.pdf(y, scale=5**0.5))
    up = stats.norm.cdf(0.8 * y / 0.8**0.5)
    assert_allclose(
        signs, np.transpose([real * up, real * (1 - up), 1 - real * np.maximum(up, 1 - up)]), atol=1e-9
    )


@pytest.mark.parametrize(("name", "option"), [("poisson", {"exposure": 30}), ("binomial", {"trials": 30})])
@pytest.mark.parametrize(
    ("cell", "counts"), [("<5", range(5)), ("3-20", range(3, 21)), ("10+", range(10, 200))]
)
def test_a_range_is_the_mixture_of_its_counts(name, option, cell, counts):
    prior, counts = PRIORS[name], [x for x in counts if name == "poisson" or x <= 30]
    fit, each = eb.fit([cell, 7], **option, method=eb.Oracle(prior)), prior.posterior(counts, 30)
    chance = np.exp(each.log_marginal)
    assert fit.mean[0] == pytest.approx(np.average(each.mean, weights=chance), rel=1e-3)
    assert np.average(each.prob_above(fit.interval(0.5)[0][0] - 1e-9), weights=chance) >= 0.749
    assert fit.prob_above(0.12)[0] == pytest.approx(
        np.average(each.prob_above(0.12), weights=chance), abs=1e-3
    )
    assert fit.log_likelihood == pytest.approx(np.log(chance.sum() * prior.marginal(7, 30)[0]), abs=1e-3)
    assert fit.counts.tolist() == [cell, 7]


@pytest.mark.parametrize("method", ["auto", "npmle", "gamma"])
def test_withheld_small_counts_do_not_bias_the_prior(method):
    rng = np.random.default_rng(0)
    people = rng.lognormal(1, 1, 1500)
    cases = rng.poisson(people * rng.gamma(3, 0.5, 1500))
    fit = eb.fit(np.where(cases < 5, "<5", cases.astype(object)), people, method=method)
    assert (cases < 5).mean() > 0.5 and fit.prior.mean == pytest.approx(1.5, rel=0.06)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (pd.Series({"a": 1, "b": 9}), {"trials": 5}, "must not exceed the trials: row b has 9"),
        ([1, 2], {"trials": [5, 2.5]}, "Trials must be whole numbers.*row 1"),
        ([1, 2, 3], {"se": [1, 0, -1]}, "above zero: row 1 has 0, row 2 has -1"),
        ([1, 2], {"se": [1, np.nan]}, "Standard errors.*row 1 has nan"),
        ([1, None], {"se": 1}, "Estimates must be finite numbers: row 1"),
        (["<5", 2], {"se": 1}, "Estimates must be finite numbers: row 0"),
        ([1, 2], {"se": 1, "trials": 5}, "trials and se cannot be used together"),
        ([1, 2], {"exposure": 1, "trials": 5}, "exposure and trials cannot be used together"),
        ([1, 2], {"se": 1, "censor": 5}, "cannot be used with se"),
        ([1, 2], {"trials": 5, "method": "robbins"}, "'robbins'"),
        (["9-1", 2], {}, "row 0 has '9-1'"),
        (["10+", 2], {"trials": 5}, "must not exceed the trials: row 0"),
        (["<3", 5], {"truncate": (3, None)}, "row 0 has '<3'"),
    ],
)
def test_bad_input_is_named(counts, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit(counts, **options)


def test_more_data_must_be_of_the_same_family():
    fit = eb.fit([1, 5, 9], trials=10, method="beta")
    assert fit.apply([5], trials=10).mean == pytest.approx(fit.mean[1])
    for options in ({}, {"se": 1}):
        with pytest.raises(eb.InputError, match="made with trials"):
            fit.apply([5], **options)


@pytest.mark.parametrize("name", ["binomial", "normal"])
def test_credibility_is_the_weight_in_the_conjugate_estimate(name):
    rng = np.random.default_rng(0)
    values, option = simulated(name, rng.beta(2, 2, 300), rng)
    fit = eb.fit(values, **option, method="conjugate")
    raw = values / option.get("trials", 1)
    assert_allclose(fit.credibility * raw + (1 - fit.credibility) * fit.prior.mean, fit.mean)


def test_a_total_of_successes_is_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        rates = rng.beta(8, 2, 200)
        total = eb.fit(rng.binomial(5, rates), trials=5, method="beta").predict(trials=2).total()
        covered.append(total.lower <= rng.binomial(2, rates).sum() <= total.upper)
    assert 0.85 < np.mean(covered) < 0.97


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("below", [False, True])
def test_a_strict_list_uses_the_exact_tail(name, below):
    exact, option = {
        "poisson": (stats.poisson(20), {"exposure": 40}),
        "binomial": (stats.binom(40, 0.5), {"trials": 40}),
        "normal": (stats.norm(0.5, 0.1), {"se": 0.1}),
    }[name]
    values = np.array([0, 0.5, 1]) if name == "normal" else np.array([3, 20, 37])
    found = eb.discoveries(eb.fit(values, **option), 0.5, strict=True, below=below)
    p = exact.cdf(values[0]) if below else exact.sf(values[2] - (name != "normal"))
    assert found.index.tolist() == [0 if below else 2] and found.p_value.item() == pytest.approx(p)


def test_before_and_after_follows_the_textbook():
    sites = pd.Series([2, 9, 0, 14, 4], list("abcde"))
    fit = eb.fit(sites, 3, method=eb.Oracle(eb.GammaPrior(shape=2, mean=1.5)))
    study = eb.before_after(fit, pd.Series({"d": 5, "b": 3}), pd.Series(2.0, list("edcba")))
    weight = 1 / (1 + 4.5 / 2)  # on the expected count before, 4.5
    before = weight * 4.5 + (1 - weight) * np.array([14, 9])
    expected, variance = (2 / 3 * before).sum(), ((2 / 3) ** 2 * before * (1 - weight)).sum()
    ratio = 8 / expected / (1 + variance / expected**2)
    se = ratio * np.sqrt(1 / 8 + variance / expected**2) / (1 + variance / expected**2)
    assert_allclose(
        [study.ratio, study.se, study.expected, study.naive], [ratio, se, expected, 8 / (23 * 2 / 3)]
    )
    for counts, message in (
        (pd.Series({"z": 1}), "fit lacks: z"),
        ([1, 2], "each of the 5"),
        (pd.Series([1, 2], ["a", "a"]), "twice"),
    ):
        with pytest.raises(eb.InputError, match=message):
            eb.before_after(fit, counts)


def test_nothing_was_done_to_washington_s_worst_roads(real_data):
    roads = pd.read_csv(real_data.parent / "yardstick/real/panel/crashes_washington.csv.gz")
    roads, traits = (
        roads[roads.groupby("unit").period.transform("size") == 3],
        list(roads.filter(regex="^z_")),
    )
    early, after = roads[roads.period < 2].groupby("unit"), roads[roads.period == 2].set_index("unit")
    fit = eb.fit(early["count"].sum(), early.exposure.sum(), covariates=early[traits].mean())
    worst = after["count"][fit.counts.nlargest(40).index]
    study = eb.before_after(fit, worst, after.exposure, covariates=after[traits])
    assert study.naive < 0.83 and abs(study.ratio - 0.99) < 0.05 and abs(study.se - 0.12) < 0.01


def test_negative_atoms_can_be_drawn():
    prior = eb.fit([-9.0, -9, 9, 9], se=1, method="npmle").prior
    assert_allclose(np.unique(prior.sample(100, 0)), [-9, 9], atol=1e-3)
