"""Covariates: honest intervals whether they matter or not, awkward columns, and many levels."""

import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import eb_nbdev as eb
from eb_nbdev.covariates.design import design_of
from eb_nbdev.covariates.elimination import Block
from eb_nbdev.covariates.evidence import Events, Measured, left_out, regress
from eb_nbdev.covariates.units import units_of
from eb_nbdev.fitting.result import inside

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")


def adjusted(frame, method="gamma"):
    traits = frame[["age", "area"]]
    return eb.fit(frame.claims, frame.years, covariates=traits, log_exposure=True, method=method)


def covered(fit, truth):
    lower, upper = fit.interval(0.9)
    return np.asarray((lower <= truth) & (truth <= upper))


def indicators(rng, rows, levels):
    return sparse.eye_array(levels, format="csr")[rng.integers(levels, size=rows)]


# The regression


def test_the_variances_maximise_the_exact_evidence():
    rng = np.random.default_rng(0)
    first, second = indicators(rng, 300, 60), indicators(rng, 300, 15)
    y = first @ rng.normal(0, 1, 60) + second @ rng.normal(0, 0.7, 15) + rng.normal(0, 1.2, 300)
    blocks = [Block("first", 60), Block("second", 15)]
    found = regress(sparse.hstack([first, second], format="csr"), blocks, Measured(y, np.ones(300)))

    def evidence(a, b, spread):
        covariance = (a * first @ first.T + b * second @ second.T).toarray() + (1 + spread) * np.eye(300)
        return stats.multivariate_normal(cov=covariance).logpdf(y)

    best = np.array([*found.variances.values(), found.spread])
    assert all(
        evidence(*best) > evidence(*best * change) for change in 1 + 0.1 * np.r_[np.eye(3), -np.eye(3)]
    )


def test_leaving_a_row_out_equals_fitting_without_it():
    rng = np.random.default_rng(0)
    X, y, blocks = indicators(rng, 150, 60), rng.normal(size=150), [Block("levels", 60, 0.8)]
    level, variance = regress(X, blocks, Measured(y, np.ones(150)), spread=0.5).predict(X)
    quick = left_out(level, variance, *Measured(y, np.ones(150)).at(level, 0.5))
    slow = regress(X[1:], blocks, Measured(y[1:], np.ones(149)), spread=0.5).predict(X[:1])
    assert_allclose(np.array(quick)[:, :1], slow)


def test_a_large_block_with_a_sparse_precision_agrees_with_the_dense_solution(monkeypatch):
    rng, size = np.random.default_rng(0), 500
    steps = sparse.eye_array(size, format="csr") - 0.95 * sparse.eye_array(size, k=-1, format="csr")
    X, blocks = indicators(rng, 3000, size), [Block("path", size, root=steps)]
    y = X @ np.linalg.solve(steps.toarray(), rng.normal(0, 0.3, size)) + rng.normal(size=3000)
    drawn = regress(X, blocks, Measured(y, np.ones(3000)), spread=0)
    monkeypatch.setattr("eb_nbdev.covariates.elimination.LARGEST_CORE", size)
    exact = regress(X, blocks, Measured(y, np.ones(3000)), spread=0)
    assert_allclose(drawn.variances["path"], exact.variances["path"], rtol=0.05)
    assert_allclose(drawn.coefficients, exact.coefficients, atol=0.03)
    assert_allclose(drawn.covariance.diagonal.mean(), exact.covariance.diagonal.mean(), rtol=0.05)


def test_nested_and_crossed_categories_each_get_their_variance():
    rng, rows = np.random.default_rng(0), 20_000
    town, model = rng.integers(2500, size=rows), rng.integers(1000, size=rows)
    frame = pd.DataFrame({"town": town, "county": town // 5, "model": model}).astype("category")
    sds = {"town": 0.3, "county": 0.5, "model": 0.2}
    level = sum(rng.normal(0, sd, 2500)[frame[name].to_numpy()] for name, sd in sds.items())
    counts, design = rng.poisson(5 * np.exp(level) * rng.gamma(10, 0.1, rows)), design_of(frame)
    found = regress(design.matrix(frame), design.blocks, Events(counts, np.ones(rows)))
    assert found.converged
    assert_allclose([found.variances[f"levels of {name}"] ** 0.5 for name in sds], [*sds.values()], rtol=0.1)
    assert_allclose(found.spread, 0.1, rtol=0.15)


# Coverage and error


def test_a_useless_category_of_five_units_a_level_does_no_harm():
    rng, results = np.random.default_rng(0), []
    for _ in range(10):
        counts = rng.poisson(rate := rng.gamma(8, 0.5, 300))
        fit = eb.fit(counts, covariates={"level": pd.Categorical(np.arange(300) // 5)})
        errors = [np.mean((each.mean - rate) ** 2) for each in (fit, eb.fit(counts))]
        results.append([covered(fit, rate).mean(), *errors])
    coverage, error, plain = np.mean(results, axis=0)
    assert 0.87 < coverage < 0.93 and error < 1.04 * plain


def test_thin_levels_are_not_taken_for_counts_that_no_mixture_fits():
    rng = np.random.default_rng(0)
    level = rng.integers(5000, size=50_000)
    counts, traits = rng.poisson(rng.gamma(4, 0.5, 5000)[level]), {"level": pd.Categorical(level)}
    assert not eb.fit(counts, covariates=traits).notices
    with pytest.warns(eb.FitWarning, match="No Poisson mixture"):
        eb.fit(counts // 2 * 2, covariates=traits)


def test_thin_levels_keep_the_false_discovery_rate():
    rng, flagged, false = np.random.default_rng(0), 0, 0
    for _ in range(20):
        counts = rng.poisson(rate := rng.gamma(8, 0.5, 500))
        found = eb.discoveries(
            eb.fit(counts, covariates={"level": pd.Categorical(np.arange(500) // 10)}), 4, fdr=0.1
        )
        flagged, false = flagged + len(found), false + (rate[found.index] <= 4).sum()
    assert flagged > 500 and false / flagged < 0.13


def test_thin_and_unseen_levels_are_covered_like_thick_ones():
    rng, results = np.random.default_rng(0), []
    level = np.r_[np.arange(400) // 40, 10 + np.arange(400) // 2, 1000 + np.arange(200)]
    for _ in range(6):
        rate = 3 * rng.lognormal(0, 0.6, 1200)[level] * rng.gamma(20, 0.05, 1000)
        counts, frame = rng.poisson(rate), pd.DataFrame({"level": level.astype(str)})
        fit = eb.fit(counts[:800], covariates=frame[:800], method="gamma")
        new = fit.apply(counts[800:], covariates=frame[800:])
        own = covered(fit, rate[:800])
        results.append([own[:400].mean(), own[400:].mean(), covered(new, rate[800:]).mean()])
    assert_allclose(np.mean(results, axis=0), 0.9, atol=0.04)


def test_a_number_can_move_the_spread():
    rng = np.random.default_rng(0)
    spread = 0.1 * np.exp(2 * (z := rng.uniform(-1, 1, 3000)))
    rate = 8 * rng.gamma(1 / spread, spread)
    counts = rng.poisson(rate)
    hits = covered(eb.fit(counts, covariates={"z": z}, method="gamma"), rate)
    assert_allclose([hits[z < -0.5].mean(), hits[z > 0.5].mean()], 0.9, atol=0.045)
    assert covered(eb.fit(counts, method="gamma"), rate)[z > 0.5].mean() < 0.85


def test_totals_and_slopes_allow_for_the_levels():
    rng, scores = np.random.default_rng(0), []
    frame = pd.DataFrame({"level": pd.Categorical(np.arange(200) // 20), "z": np.linspace(0, 1, 200)})
    new = pd.DataFrame({"level": [9] * 200 + [77] * 20 + [78] * 20, "z": 1.0})
    for _ in range(60):
        effect = rng.lognormal(0, 0.4, 80)
        own, others = (
            effect[each.level.to_numpy()] * np.exp(each.z) * rng.gamma(20, 0.05, len(each))
            for each in (frame, new)
        )
        fit = eb.fit(rng.poisson(own), covariates=frame, method="gamma")
        totals = fit.predict(30).total(), fit.predict(30, new=True, covariates=new).total()
        came = [rng.poisson(30 * rate.sum()) for rate in (own, others)]
        slope = fit.coefficients.loc["z"]
        hits = [total.lower <= count <= total.upper for total, count in zip(totals, came, strict=True)]
        scores.append([*hits, abs(slope.coefficient - 1) < 1.645 * slope.se])
    assert_allclose(np.mean(scores, axis=0), 0.9, atol=0.08)  # two standard errors


def test_the_effects_are_recovered(drivers):
    fit = adjusted(drivers, "auto")
    table = fit.coefficients
    assert list(table.index) == ["intercept", "age", "area: farm (against city)", "log exposure"]
    assert ((table.coefficient - [1, -0.03, -0.5, 0.3]).abs() < 3 * table.se).all()
    assert_allclose(covered(fit, drivers.truth).mean(), 0.9, atol=0.03)
    assert_allclose(fit.ratio.mean * fit.baseline, fit.mean)
    assert_allclose(fit.baseline @ drivers.years, drivers.claims.sum())
    assert_allclose(fit.prob_above(1.5 * fit.baseline), fit.ratio.prob_above(1.5), atol=1e-6)
    model = inside(fit).model
    curve = model.effects["age"]
    assert_allclose(curve.factor, np.exp(-0.03 * (curve.value - drivers.age.mean())), rtol=0.1)
    assert (
        "lower where 'age' is" in model.findings[0] and "higher where 'area' is 'city'" in model.findings[1]
    )


@pytest.mark.parametrize("method", ["npmle", "mle"])
def test_other_methods_take_covariates(drivers, method):
    fit, raw = adjusted(drivers, method), drivers.claims / drivers.years
    assert_allclose(fit.ratio.mean * fit.baseline, fit.mean)
    if method == "mle":
        assert_allclose(fit.mean, raw)
    else:
        assert np.mean((fit.mean - drivers.truth) ** 2) < 0.5 * np.mean((raw - drivers.truth) ** 2)


# Awkward columns


def test_the_covariates_units_do_not_matter(drivers):
    other = drivers.assign(age=drivers.age * 1e6 + 1e9, years=drivers.years * 365)
    assert_allclose(adjusted(other).mean * 365, adjusted(drivers).mean, rtol=1e-5)


def test_a_year_and_its_square_need_no_centring():
    year, means = (
        np.repeat(np.arange(2012.0, 2023), 10),
        np.repeat([2, 4, 7, 10, 13, 14, 13, 10, 7, 4, 2], 10),
    )
    counts = np.random.default_rng(0).poisson(means)
    raw, centred = (eb.fit(counts, covariates={"y": y, "square": y**2}) for y in (year, year - 2017))
    assert_allclose(raw.baseline, means, rtol=0.15)
    assert_allclose(centred.baseline, means, rtol=0.15)


@pytest.mark.parametrize("column", [[1] * 4 + [0] * 60, [True] * 4 + [False] * 60, [0, 1, 2, 3] + [9] * 60])
def test_a_column_that_separates_the_events_is_named(column):
    with pytest.warns(eb.FitWarning, match="No unit whose 'rare' is .* has an event"):
        fit = eb.fit([0] * 4 + [0, 1, 2, 1, 3, 0] * 10, covariates={"rare": column})
    assert fit.interval()[1][:4].min() > 0.2


def test_a_far_value_gets_a_rate_near_zero():
    fit = eb.fit([16, 8, 4, 2, 1] * 20 + [0], covariates={"km": [0, 1, 2, 3, 4] * 20 + [60]})
    assert_allclose(fit.mean[:5], [16, 8, 4, 2, 1], rtol=0.05)
    assert 0 <= fit.to_frame().upper.iloc[-1] < 1e-6


def test_one_huge_count_leaves_the_other_units_alone():
    z = np.random.default_rng(0).normal(size=101)
    fit = eb.fit([0, 1, 2, 3, 4] * 20 + [10**6], covariates={"z": z})
    assert_allclose(fit.mean[-1], 1e6, rtol=0.01)
    assert 0.5 < fit.mean[:-1].min() < fit.mean[:-1].max() < 4


def test_a_redundant_covariate_is_left_out(drivers):
    with pytest.warns(eb.FitWarning, match="Left out.*'months', 'one'"):
        fit = eb.fit(
            drivers.claims, covariates=drivers[["age"]].assign(months=12 * drivers.age, one=0.1), method="mle"
        )
    assert fit.coefficients.coefficient[["months", "one"]].tolist() == [0, 0]
    assert fit.coefficients.se.isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("written", [Decimal, "{}%".format, " {}.0 %".format])
def test_decimals_and_percentages_are_numbers(written):
    counts, z = [1, 2, 4, 7, 3, 9, 15, 12], [10, 12, 14, 16, 13, 18, 22, 20]
    fit = eb.fit(counts, covariates={"z": list(map(written, z))}, method="gamma")
    pd.testing.assert_frame_equal(
        fit.coefficients, eb.fit(counts, covariates={"z": z}, method="gamma").coefficients
    )


@pytest.mark.parametrize(
    "fitted", [pd.Categorical([1, 2] * 10), pd.Categorical([1.0, 2.0] * 10), ["1", "2"] * 10]
)
@pytest.mark.parametrize("applied", [[1, 2], [1.0, 2.0], ["1.0", "2.0"], [Decimal("1.00"), Decimal(2)]])
def test_a_level_is_known_however_its_number_is_written(fitted, applied):
    fit = eb.fit([1, 9] * 10, covariates={"g": fitted}, method="gamma")
    assert_allclose(fit.apply([0, 0], covariates={"g": applied}).baseline, fit.baseline[:2])


def test_columns_are_matched_by_name_and_rows_by_label(drivers):
    polars, fit = pytest.importorskip("polars"), adjusted(drivers)
    new = drivers.head(3)
    swapped = polars.DataFrame({"area": list(new.area), "age": list(new.age)})
    assert_allclose(fit.apply(new.claims, new.years, covariates=swapped).baseline, fit.baseline[:3])
    with pytest.raises(eb.InputError, match="different indexes"):
        eb.fit(drivers.claims, covariates={"age": drivers.age[::-1]})


@pytest.mark.parametrize(
    ("counts", "covariates", "message"),
    [
        ([0, 0, 0], {"z": [1, 2, 3]}, "Every count is zero"),
        ([1, 2, 3], {"z": [1, np.inf, 3]}, "'z' must be finite numbers: row 1"),
        ([1, 2, 3], {"z": pd.date_range("2020", periods=3)}, "dates or times"),
        (range(30), {"id": [f"p{i}" for i in range(30)]}, "too many for a category"),
    ],
)
def test_bad_covariates_are_named(counts, covariates, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit(counts, covariates=covariates)


def test_odd_small_tables_give_finite_answers():
    rng = np.random.default_rng(0)
    for _ in range(40):
        n = int(rng.choice([1, 2, 3, 6, 25]))
        exposure = rng.lognormal(0, rng.choice([0.01, 3]), n) * (np.arange(n) != 4)
        counts = rng.poisson(exposure * rng.lognormal(rng.normal(0, 3), rng.choice([0, 2]), n)) + (
            np.arange(n) == 0
        )
        frame = {"z": rng.standard_cauchy(n), "few": rng.integers(2, size=n), "g": rng.choice(list("abc"), n)}
        fit = eb.fit(counts, exposure, covariates=frame, log_exposure=bool(rng.integers(2)), method="gamma")
        assert (
            np.isfinite(fit.to_frame().iloc[:, :4]).all(axis=None)
            and np.isfinite(fit.predict().total()).all()
        )
        assert len(inside(fit).model.findings) == len(inside(fit).model.effects)


# Other units


def test_an_unseen_level_gets_the_category_s_prior_and_a_notice(drivers):
    fit = adjusted(drivers)
    with pytest.warns(eb.FitWarning, match="not seen 'area' take the value 'moon'"):
        new = fit.apply([1] * 3, [1] * 3, covariates={"age": [30] * 3, "area": ["farm", "moon", "city"]})
    assert new.baseline[0] < new.baseline[1] < new.baseline[2]
    assert np.argmax(new.sd / new.mean) == 1
    with pytest.raises(eb.InputError, match="needs the covariates 'age', 'area'.*'age' is absent"):
        fit.apply([1], [1])


def test_a_unit_without_exposure_is_forecast_as_a_new_one(drivers):
    fit = eb.fit(drivers.claims, drivers.years, log_exposure=True, method="gamma")
    assert_allclose(fit.apply([0], [0]).predict(1).mean, fit.predict(1, new=True).mean)
    assert_allclose(
        fit.predict(drivers.years[:3], new=True).mean, (fit.prior.mean * fit.baseline * drivers.years)[:3]
    )


def test_a_model_knows_its_own_rows_in_any_order_and_in_pieces(drivers, tmp_path):
    frame = drivers.assign(
        area=(drivers.index // 4).astype(str), claims=drivers.claims * (1 + drivers.index // 4 % 3)
    )
    fit, shuffled = adjusted(frame), frame.sample(frac=1, random_state=0)
    eb.save_fit(fit, tmp_path / "fit.json", rows=False)
    again = eb.load_fit(tmp_path / "fit.json").apply(
        shuffled.claims, shuffled.years, covariates=shuffled[["age", "area"]]
    )
    assert_allclose(again.mean.sort_index(), fit.mean)

    model, piece = inside(fit).model, units_of(frame.claims[:50], frame.years[:50], covariates=frame[:50])
    assert not np.allclose(model.mean(piece), fit.mean[:50], rtol=0.01)
    assert_allclose(
        pickle.loads(pickle.dumps(model.remembering(inside(fit).units))).mean(piece), fit.mean[:50]
    )


def test_frequencies_are_repeated_rows_and_empty_rows_change_nothing():
    counts, frequency = np.array([0, 1, 2, 6, 1, 3, 9, 14, 500]), np.array([30, 22, 9, 2, 12, 20, 7, 1, 0])
    frame = pd.DataFrame({"g": list("aaaabbbbc"), "z": [0, 1, 0, 1, 0, 1, 0, 1, 7]})
    rows = np.repeat(np.arange(9), frequency)
    short = eb.fit(counts, frequency=frequency, covariates=frame, method="gamma")
    assert_allclose(
        short.mean[rows], eb.fit(counts[rows], covariates=frame.iloc[rows], method="gamma").mean, rtol=1e-6
    )


def test_memory_grows_with_the_rows_and_not_with_the_levels():
    rng, peaks = np.random.default_rng(0), []
    for levels in (200, 5000):
        level = rng.integers(levels, size=50_000)
        counts, frame = rng.poisson(rng.gamma(4, 0.5, levels)[level]), {"g": pd.Categorical(level)}
        tracemalloc.start()
        eb.fit(counts, covariates=frame, method="gamma")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert max(peaks) < 1000 * 50_000


def test_rounding_a_large_table_moves_no_answer_by_much(drivers, monkeypatch):
    drivers = drivers.assign(years=drivers.years.mask((drivers.claims == 0) & (drivers.age < 30), 0))
    exact = adjusted(drivers, "auto").to_frame().iloc[:, :4]
    monkeypatch.setattr("eb_nbdev.covariates.regression.ROUND_ABOVE", 0)
    moved = (adjusted(drivers, "auto").to_frame().iloc[:, :4] - exact).div(exact.sd, axis=0).abs()
    assert 0 < moved.rate.mean() < 0.01 and moved.max(axis=None) < 0.05


def test_only_a_real_trend_with_exposure_is_reported(drivers):
    rng = np.random.default_rng(0)
    for _ in range(8):
        fit = eb.fit(
            rng.poisson(rng.gamma(8, 0.5, 100)), covariates=rng.normal(size=(100, 6)), method="gamma"
        )
        assert abs(fit.diagnostics["exposure_z"]) < 2 and not fit.notices
    trending = eb.fit(drivers.claims, drivers.years, covariates=drivers[["area"]], method="gamma")
    assert "exposure-trend" in [notice.code for notice in trending.notices]


# Other families, and incomplete tables


def observed(kind, rng, size=1200):
    """Covariates with a slope of 0.6, the true rates, and the arguments of a fit."""
    frame = pd.DataFrame({"z": rng.normal(size=size), "level": pd.Categorical(np.arange(size) // 10)})
    shared = 0.6 * frame.z.to_numpy() + rng.normal(0, 0.4, size // 10).repeat(10)
    level = shared + rng.normal(0, 0.4, size)
    if kind == "normal":
        se = rng.uniform(0.2, 1.5, size)
        return frame, level - 7, {"counts": rng.normal(level - 7, se), "se": se}
    if kind == "binomial":
        trials, chance = rng.integers(1, 60, size), special.expit(level - 1)
        return frame, chance, {"counts": rng.binomial(trials, chance), "trials": trials}
    # An open class is filled in from the prior's form, so here that form must be right.
    counts = rng.poisson(rate := 3 * np.exp(shared) * rng.gamma(6, 1 / 6, size))
    if kind == "truncated":
        return frame[counts > 1], rate[counts > 1], {"counts": counts[counts > 1], "truncate": (2, None)}
    if kind == "censored":
        return frame, rate, {"counts": np.minimum(counts, 5), "censor": 5}
    return frame, rate, {"counts": np.where(counts < 5, "<5", counts.astype(object))}


@pytest.mark.parametrize("kind", ["binomial", "normal", "ranges", "censored", "truncated"])
def test_every_kind_of_table_takes_covariates(kind, tmp_path):
    frame, truth, data = observed(kind, np.random.default_rng(0))
    fit, plain = (eb.fit(**data, covariates=each, method="conjugate") for each in (frame, None))
    slope = fit.coefficients.loc["z"]
    assert abs(slope.coefficient - 0.6) < 3 * slope.se < 0.12
    assert_allclose(covered(fit, truth).mean(), 0.9, atol=0.04)
    assert np.mean((fit.mean - truth) ** 2) < 0.85 * np.mean((plain.mean - truth) ** 2)
    assert fit.log_likelihood > plain.log_likelihood + 50
    eb.save_fit(fit, tmp_path / "fit.json")
    assert_allclose(eb.load_fit(tmp_path / "fit.json").mean, fit.mean)


@pytest.mark.parametrize("method", ["conjugate", "mle"])
def test_neither_the_outcome_called_success_nor_the_effects_unit_matters(method):
    frame, _, data = observed("binomial", np.random.default_rng(0), 300)
    wins, losses = (
        eb.fit(counts, trials=data["trials"], covariates=frame, method=method)
        for counts in (data["counts"], data["trials"] - data["counts"])
    )
    assert_allclose(wins.mean, 1 - losses.mean, atol=1e-4)
    frame, _, data = observed("normal", np.random.default_rng(0), 300)
    small, large = (
        eb.fit(k * data["counts"], se=k * data["se"], covariates=frame, method=method) for k in (1e-12, 1e12)
    )
    assert_allclose(small.mean * 1e24, large.mean, rtol=1e-5)
    if method == "mle":
        assert_allclose(large.mean, 1e12 * data["counts"])
    assert list(inside(large).model.effects["z"]) == ["value", "shift", "lower", "upper"]


def test_odd_small_tables_of_other_families_give_finite_answers():
    rng = np.random.default_rng(0)
    for number in range(30):
        n = int(rng.choice([2, 3, 6, 25]))
        frame = {"z": rng.standard_cauchy(n), "g": rng.choice(list("abc"), n)}
        level = (
            rng.normal(0, 3)
            + rng.choice([0, 3]) * rng.normal(size=n)
            + rng.choice([0, 2]) * frame["z"].clip(-5, 5)
        )
        size = np.r_[2, rng.choice([1, 3, 1000], n - 1)]
        counts = np.r_[1, rng.binomial(size, special.expit(level))[1:]]
        data = [
            {"counts": counts, "trials": size},
            {"counts": level, "se": 1 / size},
            {"counts": np.minimum(counts + 1, 9), "truncate": (1, None), "censor": 9},
        ][number % 3]
        fit = eb.fit(**data, covariates=frame, method="conjugate")
        new = fit.apply(
            **{name: data[name] for name in data.keys() - {"truncate"}},
            covariates={"z": 9 * frame["z"].clip(-1, 1), "g": ["d"] * n},
        )
        assert all(np.isfinite(each.to_frame().iloc[:, :4]).all(axis=None) for each in (fit, new))


# Beyond the fitted range


def rising(family, rng, units=300, periods=1):
    """Rows whose rate rises with `x`, which runs from 1 to 5; and the roles of their columns."""
    unit, time = np.divmod(np.arange(units * periods), periods)
    rows = pd.DataFrame({"unit": unit, "time": time, "x": rng.uniform(1, 5, len(unit)), "n": 1000})
    rate = 3 * rows.x * rng.gamma(50, 1 / 50, units)[unit]
    if family == "binomial":
        return rows.assign(y=rng.binomial(1000, rate / 1000)), {"count": "y", "trials": "n"}
    return rows.assign(y=rng.poisson(rate)), {"count": "y"}


def check_levelled(found):
    """Predicted counts at x = 5, 30, 99 and 1e200, whose true means start with 15 and 90."""
    mean, lower, upper = (found[f"predicted{end}"].to_numpy() for end in ("", "_lower", "_upper"))
    assert 11 < mean[0] < 20 and ((mean[1:] > 15) & (mean[1:] < 45)).all()  # the line at 7 gives about 30
    assert upper[0] < 35 and (lower[1:] < 15).all() and upper[1] > 90


FAR = [5, 30, 99, 1e200]
NAMED = "'x' only from 1.* to [45].*, but row 1 has 30, row 2 has 99"


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_beyond_its_range_an_effect_levels_off_with_wide_intervals_and_a_notice(family):
    rows, _ = rising(family, np.random.default_rng(0))
    size = {"trials": np.full(300, 1000)} if family == "binomial" else {}
    fit = eb.fit(rows.y, covariates=rows[["x"]], **size)
    new = {"trials": np.zeros(4)} if size else {"exposure": np.zeros(4)}
    with pytest.warns(eb.FitWarning, match=NAMED):
        applied = fit.apply(np.zeros(4), covariates=pd.DataFrame({"x": FAR}), **new)
    check_levelled(applied.predict(1000 if size else 1).to_frame())
    assert_allclose(applied.mean[2:], applied.mean[1])


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize(("periods", "dated"), [(4, True), (4, False), (1, False)])
@pytest.mark.parametrize("first", [0, 1000], ids=["known", "new"])
def test_a_panels_effect_levels_off_too(family, periods, dated, first):
    rows, roles = rising(family, np.random.default_rng(0), 200, periods)
    panel = eb.fit_panel(rows, unit="unit", period="time" if dated else None, covariates=["x"], **roles)
    future = pd.DataFrame({"unit": first + np.arange(4), "time": periods, "x": FAR, "n": 1000})
    with pytest.warns(eb.FitWarning, match=NAMED):
        found = panel.forecast(future).to_frame()
    check_levelled(found)


@pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")
def test_a_trend_goes_on_just_past_its_range_without_a_word():
    rng = np.random.default_rng(0)
    year = rng.integers(2010, 2021, 2000)
    counts = rng.poisson(20 * np.exp(0.1 * (year - 2020)) * rng.gamma(20, 1 / 20, 2000))
    for powers, widening in (([1, 2], 1.5), ([1], 1.05)):  # the two lines' steep slopes cancel
        fit = eb.fit(counts, np.ones(2000), covariates=np.power.outer(year, powers))
        new = fit.apply([0, 0], [0, 0], covariates=np.power.outer([2020, 2021], powers))
        lower, upper = new.interval(0.9)
        assert upper[1] / lower[1] < widening * upper[0] / lower[0]
    assert_allclose(new.mean, [20, 20 * np.exp(0.1)], rtol=0.04)
