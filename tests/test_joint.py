"""Several counts a unit: the joint fit of a matrix, and the methods in d dimensions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import eb_nbdev as eb
from eb_nbdev.joint.network import JointTransformer
from eb_nbdev.joint.priors import JointPrior, posterior_means
from eb_nbdev.joint.vectors import vectors_of
from eb_nbdev.tables.joint_table import analyse_jointly
from eb_nbdev.tables.spec import Spec
from eb_nbdev.training.joint_priors import JOINT_FAMILIES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
quiet = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
NAMES = ["theft", "fraud", "arson"]


def joint(counts, exposure=None, **options):
    return eb.fit_matrix(counts, exposure, joint=True, **options)


def error(estimate, truth):
    return np.mean((np.asarray(estimate) - truth) ** 2)


def covered(fit, rates):
    lower, upper = fit.interval()
    return np.asarray((lower <= rates) & (rates <= upper))


@pytest.fixture(scope="module")
def towns():
    rng = np.random.default_rng(0)
    rates = [6, 3, 1] * np.exp(0.6 * rng.normal(size=(400, 1)) + 0.2 * rng.normal(size=(400, 3)))
    years = pd.Series(rng.integers(1, 4, 400) / 2, [f"t{i}" for i in range(400)])
    counts = pd.DataFrame(rng.poisson(years.to_numpy()[:, None] * rates), years.index, NAMES)
    return counts, years, rates, joint(counts, years)


@pytest.mark.parametrize("family", ["factors", "clusters", "curve"])
def test_related_columns_cut_the_regret(family):
    rng = np.random.default_rng(1)
    prior = JOINT_FAMILIES[family](rng, 5, 400)
    counts = rng.poisson(prior.sample(1000, rng))
    oracle = posterior_means(prior, vectors_of(counts))
    assert error(joint(counts).mean, oracle) < 0.25 * error(eb.fit_matrix(counts).mean, oracle)


def test_independent_columns_lose_next_to_nothing():
    rng = np.random.default_rng(2)
    counts = rng.poisson(rng.gamma(4, 1, (1000, 5)))
    fit, oracle = joint(counts), (counts + 4) / 2
    assert error(fit.mean, oracle) < error(eb.fit_matrix(counts).mean, oracle) + 0.01
    assert np.abs(fit.correlation - np.eye(5)).max(axis=None) < 0.2


@quiet
@pytest.mark.parametrize(("level", "spread"), [(0.2, 1.2), (4, 0.5), (1e4, 0.015), (1e7, 1.0)])
def test_intervals_cover_at_any_scale(level, spread):
    rng = np.random.default_rng(3)
    rates = level * np.exp(spread * (0.9 * rng.normal(size=(600, 1)) + 0.45 * rng.normal(size=(600, 4))))
    counts = rng.poisson(rates)
    fit = joint(counts)
    assert 0.86 < covered(fit, rates).mean() < 0.94
    assert error(np.log(fit.mean), np.log(rates)) < 1.02 * error(
        np.log(eb.fit_matrix(counts).mean), np.log(rates)
    )


def test_correlations_are_free_of_noise(towns):
    counts, years, rates, fit = towns
    truth = np.corrcoef(rates.T)
    assert np.abs(fit.correlation - truth).max(axis=None) < 0.1
    assert np.abs(counts.div(years, axis=0).corr() - truth).max(axis=None) > 0.25
    assert np.allclose(fit.shares.sum(axis=1), 1)


def test_a_column_is_an_ordinary_fit(towns):
    counts, years, rates, fit = towns
    arson = fit["arson"]
    pd.testing.assert_series_equal(arson.mean, fit.mean.arson, check_names=False)
    assert np.allclose(arson.prob_above(arson.interval()[1]), 0.05, atol=1e-6)
    assert np.allclose(fit.predict(2).mean.arson, 2 * arson.mean)
    assert arson.predict(2).total().mean == pytest.approx(2 * arson.mean.sum())
    assert np.allclose(arson.ratio.mean * arson.baseline, arson.mean)
    assert eb.ranks(arson)["rank"].corr(pd.Series(rates[:, 2], counts.index), "spearman") < -0.7
    following = np.random.default_rng(0).poisson(years.to_numpy()[:, None] * rates)
    assert 0.9 <= covered(fit.predict(), following).mean() < 0.98


def test_the_form_of_the_input_does_not_matter(towns):
    counts, years, _, fit = towns
    expected, exposure = fit.mean.to_numpy(), years.to_numpy()
    assert np.allclose(joint(sparse.csr_array(counts.to_numpy()), exposure).mean, expected)
    assert np.allclose(joint(pl.from_pandas(counts), exposure).mean.to_numpy(), expected)
    assert np.allclose(joint(counts[::-1], years[::-1]).mean[::-1], expected)
    assert np.allclose(joint(counts, years * 1e6).mean * 1e6, expected, rtol=1e-3)


def test_exposures_for_each_cell_are_matched_by_label(towns):
    counts, years, _, fit = towns
    exposure = pd.DataFrame({"arson": 10 * years, "fraud": years, "theft": years})
    assert np.allclose(joint(counts, exposure).mean * [1, 1, 10], fit.mean, rtol=1e-3)


def test_a_missing_count_is_estimated_from_the_rest(towns):
    counts, years, rates, _ = towns
    hidden = np.random.default_rng(0).random(counts.shape) < 0.2
    hidden[0] = True
    fit = joint(counts.astype("Int64").mask(hidden), years)
    assert error(fit.mean.to_numpy()[hidden], rates[hidden]) < 0.6 * error(
        (rates.mean(0) + 0 * rates)[hidden], rates[hidden]
    )
    assert 0.84 < covered(fit, rates)[hidden].mean() < 0.96
    assert np.allclose(fit.mean.iloc[0], rates.mean(axis=0), rtol=0.15)
    assert (fit.predict().mean > 0).all(axis=None)
    assert fit.to_frame().events.tolist() == counts.mask(hidden).sum().tolist()


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        (lambda c: 0 * c.theft, None),
        (lambda c: c.fraud, "copied-column"),
        (lambda c: c.fraud.where(np.arange(len(c)) % 3 > 0), "overlapping-columns"),
        (lambda c: c.fraud + (np.arange(len(c)) < 4), "overlapping-columns"),
        (lambda c: 2 * c.fraud, "overlapping-columns"),
        (lambda c: c.sum(axis=1), "overlapping-columns"),
    ],
)
@quiet
def test_an_empty_or_repeated_column_spoils_nothing(towns, extra, code):
    counts, years, _, fit = towns
    wider = joint(counts.assign(extra=extra(counts)), years)
    assert np.allclose(wider.mean[NAMES], fit.mean) and np.allclose(wider.sd[NAMES], fit.sd)
    assert code is None or code in [notice.code for notice in wider.notices]
    if code == "copied-column":
        assert np.allclose(wider.sd.extra, fit.sd.fraud) and wider.correlation.extra.fraud == pytest.approx(1)
    else:
        assert wider.shares.alone.extra == 1 and np.isnan(wider.correlation.extra.theft)


@quiet
def test_a_copy_that_is_one_no_longer_uses_its_own_count(towns):
    counts, years, *_ = towns
    fit = joint(counts.assign(again=counts.fraud), years)
    assert fit.apply([[5, 0, 1, 30]]).mean[0, 3] > 10


@quiet
def test_a_row_total_as_the_exposure_is_no_overlap(towns):
    counts = towns[0]
    assert "overlapping-columns" not in [notice.code for notice in joint(counts, counts.sum(axis=1)).notices]


@quiet
def test_a_freak_count_is_believed_and_harms_no_other(towns):
    counts, years, rates, fit = towns
    counts = counts.copy()
    counts.iloc[0, 1] = 10**6
    found = joint(counts, years).mean.to_numpy()
    assert found[0, 1] * years.iloc[0] == pytest.approx(1e6, rel=0.01)
    assert error(found[1:], rates[1:]) < 1.1 * error(fit.mean[1:], rates[1:])


@quiet
@pytest.mark.parametrize("shape", [(1, 3), (5, 2), (19, 4), (60, 1)])
def test_too_little_to_relate_gives_the_separate_fits(shape):
    counts = np.random.default_rng(0).poisson(np.arange(1, shape[1] + 1) * 3, shape)
    assert np.allclose(joint(counts).mean, eb.fit_matrix(counts).mean, rtol=1e-3)


@quiet
@pytest.mark.parametrize("seed", range(12))
def test_odd_small_matrices_give_sane_answers(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(20, 70), rng.choice([2, 3, 6, 25])
    exposure = rng.lognormal(0, rng.choice([0, 2]), n) * (rng.random(n) > 0.05)
    rates = 10 ** rng.uniform(-2.5, 3, d) * rng.lognormal(0, rng.choice([0, 0.3, 2]), (n, rng.choice([1, d])))
    counts = np.where(
        rng.random((n, d)) < rng.choice([0, 0.4]), np.nan, rng.poisson(exposure[:, None] * rates)
    )
    fit = joint(counts, exposure)
    lower, upper = fit.interval()
    assert np.isfinite([fit.mean, fit.sd, upper]).all() and (lower >= 0).all() and (lower < upper).all()
    assert covered(fit, rates).mean() > 0.7


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (-1, "column fraud.*row t3 has -1"),
        (0.5, "column fraud.*row t3 has 0.5"),
        (np.inf, "column fraud.*row t3 has inf"),
        ("few", "column fraud.*row t3 has 'few'"),
    ],
)
def test_a_bad_cell_is_named(towns, value, words):
    counts = towns[0].astype(object)
    counts.loc["t3", "fraud"] = value
    with pytest.raises(eb.InputError, match=words):
        joint(counts)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda c, e: joint(sparse.csr_array((10**6, 20_000))), "at most 100 columns"),
        (lambda c, e: joint(sparse.csr_array((10**6, 20))), "10,000,000 cells"),
        (lambda c, e: joint(c.assign(fraud=np.nan)), "column fraud: every count is missing"),
        (lambda c, e: joint(c, e[::-1]), "different indexes"),
        (lambda c, e: joint(c, (c * 0 + 1).assign(arson=0)), "column arson: A count must be 0"),
        (lambda c, e: joint(c, (c * 0 + 1).assign(arson=-1)), "column arson: Exposures.*row t0"),
        (lambda c, e: joint(c, np.ones((400, 2))), "one exposure for each"),
        (lambda c, e: joint(c, method="gamma"), "cannot fit columns jointly"),
        (lambda c, e: joint(c, e, method="robbins"), "same exposure"),
        (lambda c, e: joint(c, method="erm").interval(), "only means"),
        (lambda c, e: joint(c, method="erm").correlation, "only means"),
        (lambda c, e: joint(c, method="transformer"), "1, 2 or 5 columns"),
        (lambda c, e: joint(c, method=JointPrior(weights=[1], means=[[1, 2]])), "for 2 columns"),
        (lambda c, e: JointPrior(weights=[1, 1], means=[[1, 2]]), "shapes"),
        (lambda c, e: eb.fit_matrix(c.mask(c > 5)), "column theft"),
    ],
)
def test_what_cannot_be_done_is_refused(towns, call, words):
    with pytest.raises(eb.InputError, match=words):
        call(*towns[:2])


def test_other_units_are_scored_by_label(towns):
    counts, years, _, fit = towns
    assert np.allclose(fit.apply(counts[NAMES[::-1]][:7], years[:7]).mean, fit.mean[:7])
    with pytest.raises(eb.InputError, match="no column 'arson'"):
        fit.apply(counts[NAMES[:2]])
    with pytest.warns(eb.FitWarning, match="same unit"):
        fit.apply(counts, 12 * years)


@quiet
@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_a_saved_fit_gives_the_same_answers(towns, tmp_path, method):
    counts, years, *_ = towns
    counts = counts.mask(counts == 4).assign(none=0)
    fit, path = joint(counts, years, method=method), tmp_path / "fit.json"
    eb.save_fit(fit, path)
    loaded = eb.load_fit(path)
    pd.testing.assert_frame_equal(loaded.interval()[1], fit.interval()[1])
    pd.testing.assert_frame_equal(loaded.correlation, fit.correlation)
    assert loaded["fraud"].predict(1).total() == pytest.approx(fit["fraud"].predict(1).total())
    eb.save_fit(fit, path, rows=False)
    assert "t399" not in path.read_text()
    pd.testing.assert_frame_equal(eb.load_fit(path).apply(counts, years).mean, fit.mean)
    eb.save_fit(fit["fraud"], path)
    assert np.allclose(eb.load_fit(path).sd, fit.sd.fraud)


@pytest.mark.parametrize(
    ("method", "alone"), [("robbins", "robbins"), ("erm", "erm"), ("npmle", "npmle"), ("transformer", "t24r")]
)
@quiet
def test_one_column_gives_the_one_dimensional_method(method, alone):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([2, 12], 500))
    found = joint(counts[:, None], 2, method=method).mean[:, 0]
    assert error(found, eb.fit(counts, 2, method=alone).mean) < (1e-4 if method == "npmle" else 1e-9)


@pytest.mark.parametrize("d", [2, 5])
def test_the_shipped_transformers_beat_separate_columns(d):
    rng = np.random.default_rng(4)
    prior = JOINT_FAMILIES["factors"](rng, d, 400)
    counts = rng.poisson(prior.sample(500, rng))
    oracle, found = joint(counts, method=prior).mean, joint(counts, method=JointTransformer()).mean
    assert error(found, oracle) < 0.6 * error(eb.fit_matrix(counts).mean, oracle)


def test_a_table_gets_each_count_s_answers(towns):
    counts, years, _, fit = towns
    frame = counts.assign(years=years)
    spec = Spec(count="theft", exposure="years", threshold=2, fdr=0.1, predict=1, missing="keep")
    done = analyse_jointly(pd.concat([frame, frame[:1].assign(years=np.nan)]), NAMES, spec)
    assert np.allclose(done.columns.arson_rate[:-1], fit.mean.arson) and done.columns.iloc[-1].isna().all()
    assert done.columns.theft_flagged.sum() > done.columns.arson_flagged.sum()
    assert np.allclose(analyse_jointly(frame[:5], NAMES, spec, fit).columns.fraud_sd, fit.sd.fraud[:5])
    with pytest.raises(eb.InputError, match="by cannot be combined"):
        analyse_jointly(frame, NAMES, Spec(count="theft", by="years"))


def test_the_default_needs_no_torch():
    code = (
        "import sys, numpy as np, eb_nbdev as eb; r = np.random.default_rng(0);"
        "eb.fit_matrix(r.poisson(r.gamma(2, 2, (99, 1)), (99, 2)), joint=True).interval();"
        "sys.exit(len({'torch', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("method", ["robbins", "erm", "transformer"])
def test_a_columns_ratios_are_its_means_over_its_baseline(method, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(4, 1, (300, 1)), (300, 2))
    column = eb.fit_matrix(counts, joint=True, method=method)[0]
    assert column.ratio.mean == pytest.approx(column.mean / counts[:, 0].mean())
    for fit in (column, column.ratio):
        with pytest.raises(eb.InputError, match="gives only means"):
            fit.interval()
        with pytest.raises(eb.InputError, match="learns no prior"):
            eb.save_fit(fit, tmp_path / "fit.json")


@pytest.mark.parametrize("level", [1, 5])
@pytest.mark.parametrize("zeros", ["units", "cells", "kinds"])
def test_intervals_hold_rates_of_exactly_zero(zeros, level):
    rng, shape = np.random.default_rng(7), (900, 3)
    live = {
        "units": rng.random((900, 1)) > 1 / 3,
        "cells": rng.random(shape) > 1 / 3,
        "kinds": rng.integers(3, size=(900, 1)) != np.arange(3),
    }[zeros]
    rates = level * live * np.exp(0.6 * rng.normal(size=(900, 1)) + 0.3 * rng.normal(size=shape))
    lower, upper = eb.fit_matrix(rng.poisson(rates), joint=True).interval()
    covered = (lower <= rates) & (rates <= upper)
    assert covered.mean() >= 0.86
    assert 0.85 < covered[rates > 0].mean() < 0.95


def test_small_units_are_covered_where_rates_rise_with_the_exposure(tmp_path):
    rng = np.random.default_rng(3)
    exposure = rng.lognormal(0, 1.2, 1500)
    logs = 0.4 * rng.normal(size=(1500, 1)) + 0.25 * rng.normal(size=(1500, 3))
    rates = 2 * exposure[:, None] ** np.array([0.4, 0.4, 0]) * np.exp(logs)
    counts = rng.poisson(rates * exposure[:, None]).astype(float)
    counts[0, 0] = np.nan
    fit = eb.fit_matrix(counts, exposure, joint=True, progress=False)
    lower, upper = fit.interval()
    covered = ((lower <= rates) & (rates <= upper))[exposure.argsort()].reshape(5, -1).mean(axis=1)
    assert ((covered >= 0.86) & (covered <= 0.94)).all()
    eb.save_fit(fit, tmp_path / "fit.json", rows=False)
    again = eb.load_fit(tmp_path / "fit.json").apply(counts, exposure)
    np.testing.assert_allclose(again.mean, fit.mean, rtol=1e-3)
