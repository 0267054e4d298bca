"""The NPMLE, the conjugate prior, the guard and the checks on proportions, estimates and ranges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import eb_nbdev as eb
from eb_nbdev.estimators.guard import guard
from eb_nbdev.estimators.shortfall import log_likelihood
from eb_nbdev.families.counts import collapse
from eb_nbdev.priors.frequencies import frequencies

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
METHODS = ["npmle", "conjugate"]
PRIORS = {
    "binomial": eb.Prior(
        weights=[1, 4, 3, 1], means=[0, 0.2, 0.7, 1], dispersions=[0, 0.02, 0.01, 0], family="binomial"
    ),
    "normal": eb.Prior(weights=[3, 1, 1], means=[0, -4, 3], dispersions=[0, 0.5, 1], family="normal"),
    "poisson": eb.Prior(weights=[2, 1], means=[3, 14], dispersions=[0.2, 0.05]),
}


def draw(family, n, seed=0):
    """The first column of a sample, and the option that gives the second."""
    rng = np.random.default_rng(seed)
    rates = PRIORS[family].sample(n, rng)
    if family == "binomial":
        trials = rng.choice([1, 8, 30, 200], n)
        return rng.binomial(trials, rates), {"trials": trials}
    if family == "normal":
        se = rng.lognormal(0, 0.5, n)
        return rng.normal(rates, se), {"se": se}
    exposure = rng.choice([0.5, 1, 2], n)
    counts = rng.poisson(rates * exposure)
    return np.where(counts < 5, "<5", np.where(counts >= 30, "30+", counts.astype(str))), {
        "exposure": exposure
    }


def table_of(family, n):
    values, option = draw(family, n)
    return collapse(values, *option.values(), family=PRIORS[family].family)[0]


def codes(*columns, **options):
    return [notice.code for notice in eb.fit(*columns, **options).notices]


@pytest.mark.parametrize("n", [3, 40, 600])
@pytest.mark.parametrize("family", ["binomial", "normal"])
def test_the_npmle_certificate_holds_on_a_fine_grid(family, n):
    values, option = draw(family, n)
    fit, (size,) = eb.fit(values, **option, method="npmle"), option.values()

    def likelihood(rates):
        rates = rates[:, None]
        return (
            stats.binom.pmf(values, size, rates)
            if family == "binomial"
            else stats.norm.pdf(values, rates, size)
        )

    grid = np.linspace(0, 1, 700) if family == "binomial" else np.linspace(values.min(), values.max(), 700)
    gradient = likelihood(grid) @ (1 / (fit.prior.weights @ likelihood(fit.prior.atoms)))
    assert n - 0.1 < gradient.max() <= n + 2e-6 and fit.diagnostics["gap"] <= 1e-6


def test_the_npmle_puts_certainties_at_exactly_zero_and_one():
    atoms = eb.fit([0, 20] * 50 + [9, 10, 11] * 10, trials=20, method="npmle").prior.atoms
    assert_allclose(atoms, [0, 0.5, 1], atol=1e-6)
    assert (atoms[0], atoms[-1]) == (0, 1)


@pytest.mark.parametrize("method", METHODS)
def test_which_outcome_is_a_success_does_not_matter(method):
    wins, option = draw("binomial", 300)
    fit, mirror = (eb.fit(values, **option, method=method) for values in (wins, option["trials"] - wins))
    assert_allclose(fit.mean, 1 - mirror.mean, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (-1e9, 0), (1, 1e7)])
def test_an_effects_unit_and_origin_do_not_matter(method, unit, origin):
    y, option = draw("normal", 300)
    fit, moved = (
        eb.fit(y, **option, method=method),
        eb.fit(y * unit + origin, se=option["se"] * abs(unit), method=method),
    )
    assert_allclose((moved.mean - origin) / unit, fit.mean, atol=1e-4)
    assert [notice.code for notice in moved.notices] == [notice.code for notice in fit.notices]


def test_the_normal_prior_is_at_the_peak_of_its_likelihood():
    y, option = draw("normal", 300)
    prior = eb.fit(y, **option, method="normal").prior
    best = optimize.minimize(
        lambda p: -stats.norm.logpdf(y, p[0], np.hypot(p[1], option["se"])).sum(), [0, 1]
    )
    assert_allclose([prior.mean, prior.sd], best.x, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("values", "option", "rate"),
    [
        ([0, 0], {"trials": [3, 9]}, 0),
        ([3, 9], {"trials": [3, 9]}, 1),
        ([-2.0], {"se": 1}, -2),
        ([-1, -1.2], {"se": 1}, -1.1),
    ],
)
def test_data_without_spread_give_a_single_point_and_say_so(method, values, option, rate):
    fit = eb.fit(values, **option, method=method)
    assert_allclose(fit.mean, rate, atol=1e-4)
    assert "single-point" in [notice.code for notice in fit.notices]


@pytest.mark.parametrize("method", METHODS)
def test_single_trials_give_the_pooled_proportion_on_average(method):
    assert eb.fit([1, 0, 0, 0] * 10, trials=1, method=method).prior.mean == pytest.approx(0.25, abs=1e-5)


@pytest.mark.parametrize("family", PRIORS)
def test_the_guard_passes_the_truth_and_repairs_a_prior_that_misses_a_hump(family):
    truth, table = PRIORS[family], table_of(family, 1000)
    careless = eb.Prior(
        weights=truth.weights[:-1], means=truth.means[:-1], dispersions=truth.dispersions[:-1], family=family
    )
    (_, right, _), (repaired, wrong, _) = guard([truth, careless], [table] * 2)
    assert (right["guard"], wrong["guard"]) == ("passed", "repaired") and repaired.family == truth.family
    assert log_likelihood(repaired, table) > log_likelihood(truth, table) - right["allowance"]


@pytest.mark.parametrize("family", ["binomial", "normal"])
def test_the_guard_of_data_too_wide_for_the_npmle(family):
    rng = np.random.default_rng(0)
    truth, careless = (
        eb.Prior(weights=[1], means=[m], dispersions=[0.02], family=family) for m in (0.5, 0.7)
    )
    rates = truth.sample(600, rng)
    values, size = (
        (rng.binomial(10**8, rates), 10**8) if family == "binomial" else (rng.normal(rates, 1e-4), 1e-4)
    )
    table, _ = collapse(values, size, family=truth.family)
    (_, right, _), (repaired, wrong, _) = guard([truth, careless], [table] * 2)
    assert (right["benchmark"], right["guard"], wrong["guard"]) == ("em", "passed", "repaired")
    assert repaired.mean == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("family", PRIORS)
def test_sound_data_raise_no_doubt_but_about_a_poor_prior(family):
    values, option = draw(family, 1500)
    usual = {"isolated-count", "incomplete-table"}
    assert set(codes(values, **option, method="npmle")) - usual == set()
    assert set(codes(values, **option, method="conjugate")) - usual == {"poor-fit"}


@pytest.mark.parametrize("method", METHODS)
def test_data_that_no_prior_fits_are_named_in_their_own_words(method):
    rng = np.random.default_rng(0)
    (overstated,) = [
        n for n in eb.fit(rng.normal(0, 0.6, 800), se=1, method=method).notices if "fit" in n.code
    ]
    assert "No normal mixture" in overstated.text
    heaped = 2 * (rng.binomial(30, rng.beta(4, 4, 800)) // 2)
    assert any("No binomial mixture" in n.text for n in eb.fit(heaped, trials=30, method=method).notices)
    assert "no-mixture-fits" not in codes(rng.normal(0, 1.5, 5000).round(1), se=1, method=method)


def test_effects_that_grow_with_their_standard_errors_get_a_notice():
    rng = np.random.default_rng(0)
    se = rng.uniform(0.3, 2, 500)
    (notice,) = eb.fit(rng.normal(se, np.hypot(se, 0.5)), se=se, method="normal").notices
    assert notice.code == "exposure-trend"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [None, 40])
def test_ranges_inform_the_prior_nearly_as_the_counts_do(method, trials):
    rng = np.random.default_rng(0)
    counts = rng.binomial(trials, rng.beta(4, 16, 2000)) if trials else rng.poisson(rng.gamma(4, 2, 2000))
    cells = np.where((counts >= 1) & (counts <= 4), "1-4", counts.astype(str))
    hidden, whole = (eb.fit(values, trials=trials, method=method) for values in (cells, counts))
    assert_allclose([hidden.prior.mean, hidden.prior.sd], [whole.prior.mean, whole.prior.sd], rtol=0.03)
    assert "incomplete-table" not in [notice.code for notice in hidden.notices]


@pytest.mark.parametrize("method", METHODS)
def test_a_table_of_nothing_but_one_range(method):
    assert (eb.fit(["<5"] * 9, method=method).mean < 2).all()
    with pytest.raises(eb.InputError, match="end class 10"):
        eb.fit(["10+"] * 9, method=method)


@pytest.mark.parametrize("family", PRIORS)
def test_expected_frequencies_under_the_true_prior(family):
    found = frequencies(PRIORS[family], table_of(family, 4000))
    common = found[found.expected > 5]
    assert found.observed.sum() == 4000 and found.expected.sum() == pytest.approx(4000)
    assert len(common) > 10
    assert (
        stats.chi2.sf(((common.observed - common.expected) ** 2 / common.expected).sum(), len(common)) > 0.01
    )


@pytest.mark.parametrize("method", ["gamma", "normal", "robbins", "erm", "minimax", "t18"])
def test_a_method_for_other_data_names_those_that_suit(method):
    with pytest.raises(eb.InputError, match=f"'{method}' is for .* binomial .* 'auto', 'beta' or 'npmle'"):
        eb.fit([1, 2], trials=5, method=method)


def test_the_raw_rate_in_every_family():
    assert_allclose(eb.fit([1, 6], trials=[4, 8], method="mle").mean, [0.25, 0.75])
    assert_allclose(eb.fit([-1.5, 2], se=[0.3, 4], method="mle").mean, [-1.5, 2])


def test_an_oracles_prior_must_suit_the_family():
    assert eb.fit(
        [0, 9], trials=9, method=eb.Oracle(eb.DiscretePrior([0, 1]))
    ).mean.tolist() == pytest.approx([0, 1])
    for prior in (eb.GammaPrior(shape=2, mean=0.3), eb.DiscretePrior([0.5, 2])):
        with pytest.raises(eb.InputError, match="family='binomial'"):
            eb.fit([0, 9], trials=9, method=eb.Oracle(prior))
