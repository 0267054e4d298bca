"""The non-linear models recover planted truths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from sklearn.gaussian_process.kernels import RBF
from sklearn.preprocessing import FunctionTransformer, SplineTransformer

from eb_nbdev.base.errors import InputError
from eb_nbdev.regression import BasisChoice, EvidenceGP, KernelSearch, RelevanceVectorMachine

pytestmark = pytest.mark.filterwarnings("error")
seeds = pytest.mark.parametrize("seed", range(3))


def cubic(seed, rows=60):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 1))
    return X, X[:, 0] ** 3 - 1.5 * X[:, 0] + 0.4 * rng.normal(size=rows)


def test_degree_three_is_chosen():
    chosen = [BasisChoice().fit(*cubic(seed)).best_ for seed in range(20)]
    assert chosen.count(3) >= 18 and min(chosen) == 3


def test_prior_odds_move_probabilities_but_not_bayes_factors():
    equal, tilted = (BasisChoice([3, 4], prior=prior).fit(*cubic(1)) for prior in (None, [1, 1000]))
    probability = tilted.table_["probability"]
    assert (equal.best_, tilted.best_) == (3, 4)
    assert tilted.bayes_factor(3, 4) == equal.bayes_factor(3, 4)
    assert probability[3] / probability[4] == pytest.approx(equal.bayes_factor(3, 4) / 1000)
    assert probability.sum() == pytest.approx(1)
    with pytest.raises(InputError, match="no basis 5"):
        equal.bayes_factor(3, 5)


def test_bases_with_the_same_span_have_the_same_evidence():
    X, y = cubic(2)
    chebyshev = FunctionTransformer(lambda frame: np.polynomial.chebyshev.chebvander(frame["x"], 3))
    bases = {"powers": 3, "chebyshev": chebyshev, "spline": SplineTransformer(n_knots=2, sparse_output=True)}
    table = BasisChoice(bases).fit(pd.DataFrame({"x": X[:, 0]}), y).table_
    assert_allclose(table["probability"], 1 / 3)
    residuals = y - np.polynomial.Polynomial.fit(X[:, 0], y, 3)(X[:, 0])
    assert_allclose(
        table["bic"], -2 * stats.norm.logpdf(residuals, 0, residuals.std()).sum() + 5 * np.log(60)
    )


@seeds
@pytest.mark.parametrize("length", [0.4, 1.5])
def test_a_length_scale_is_recovered(seed, length):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 30 * length, (100, 2))
    y = np.linalg.cholesky(RBF(length)(X[:, :1]) + 0.04 * np.eye(100)) @ rng.normal(size=100)
    model = EvidenceGP().fit(X, y)
    assert model.length_scale_[0] == pytest.approx(length, rel=0.3)
    assert model.length_scale_[1] > 30 * length
    assert np.sqrt(model.noise_variance_) == pytest.approx(0.2, rel=0.3)

    basis = linalg.null_space(np.ones((1, 100)))
    covariance = model.signal_variance_ * RBF(model.length_scale_)(X) + model.noise_variance_ * np.eye(100)
    dense = stats.multivariate_normal(cov=basis.T @ covariance @ basis).logpdf(y @ basis)
    assert model.log_evidence_ == pytest.approx(dense, abs=1e-6)


@seeds
@pytest.mark.parametrize("options", [{}, {"kernel": RBF(2.0), "vector_cost": 0}], ids=["default", "plain"])
def test_sinc_from_a_few_relevance_vectors(seed, options):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-10, 10, (600, 1))
    truth = np.sinc(X[:, 0] / np.pi)
    y = truth + 0.05 * rng.normal(size=600)
    model = RelevanceVectorMachine(**options).fit(X[:100], y[:100])
    mean, sd = model.predict(X[100:], return_std=True)
    assert 3 <= len(model.relevance_) <= 10
    assert np.sqrt(np.mean((mean - truth[100:]) ** 2)) < 0.04
    assert np.mean(np.abs(mean - y[100:]) < 1.96 * sd) > 0.88
    assert_allclose(
        mean, model.kernel_(X[100:], model.relevance_vectors_) @ model.dual_coef_ + model.intercept_
    )


@pytest.mark.parametrize(
    ("period", "slope", "regular"), [(12, 0.05, True), (7.3, -0.1, False), (25, 0.02, True)]
)
def test_trend_plus_period_is_found_and_extrapolated(period, slope, regular):
    rng = np.random.default_rng(0)
    day = np.append(np.arange(90.0) if regular else rng.uniform(0, 90, 90), np.linspace(90, 120, 100))
    X, y = (
        pd.DataFrame({"day": day}),
        slope * day + np.sin(2 * np.pi * day / period) + rng.normal(0, 0.3, 190),
    )
    model = KernelSearch().fit(X[:90], y[:90])
    found = model.components_.set_index("kind")
    assert sorted(found.index) == ["noise", "period", "trend"]
    assert found.loc["period", "period"] == pytest.approx(period, rel=0.02)
    assert found.loc["noise", "sd"] == pytest.approx(0.3, rel=0.25)
    assert (
        found.loc["trend", "description"] == f"a {'rising' if slope > 0 else 'falling'} linear trend in day"
    )
    mean, sd = model.predict(X[90:], return_std=True)
    assert np.mean(np.abs(mean - y[90:]) < 1.96 * sd) > 0.85 and sd.max() < 0.5
    assert_allclose(model.predict_components(X[90:]).sum(axis=1), mean)


def test_a_growing_cycle_is_a_product():
    day = np.arange(84.0)
    y = (
        0.1 * day
        + (0.5 + day / 40) * np.sin(2 * np.pi * day / 12)
        + np.random.default_rng(0).normal(0, 0.3, 84)
    )
    found = KernelSearch().fit(day[:, None], y).components_.set_index("kind")
    assert "whose size changes linearly" in found.loc["period", "description"]


@seeds
def test_noise_is_called_noise(seed):
    model = KernelSearch().fit(np.arange(80.0)[:, None], np.random.default_rng(seed).normal(size=80))
    assert model.components_["kind"].tolist() == ["noise"]


def test_components_name_their_own_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 10, (70, 3)), columns=["price", "unused", "hour"])
    y = -X["price"] + 2 * np.sin(2 * np.pi * X["hour"] / 2.5) + 0.3 * rng.normal(size=70)
    assert KernelSearch().fit(X, y).components_["kernel"].tolist() == [
        "linear(price)",
        "periodic(hour)",
        "noise",
    ]
