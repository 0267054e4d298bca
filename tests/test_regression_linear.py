"""The linear models against dense formulas, scikit-learn and planted truths."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats
from sklearn.linear_model import ARDRegression, BayesianRidge, LassoCV, Ridge, RidgeCV
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from eb_nbdev.base.errors import FitWarning, InputError
from eb_nbdev.regression import ARD, EvidenceRidge, RowNoiseRidge, SpikeAndSlab, ValidatedRidge, loo_error

pytestmark = pytest.mark.filterwarnings("error")
shapes = pytest.mark.parametrize(("rows", "features"), [(60, 8), (21, 20), (30, 200)])
intercepts = pytest.mark.parametrize("intercept", [True, False])


def simulate(seed, rows, features, true=4, new=0):
    """Training and new data, with noise sd 1 and the first `true` weights of size 1 to 3."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows + new, features))
    y = X[:, :true] @ (rng.choice([-1, 1], true) * rng.uniform(1, 3, true)) + rng.normal(size=len(X))
    return (X[:rows], y[:rows], X[rows:], y[rows:]) if new else (X, y)


def dense_evidence(X, y, noise, precision, intercept):
    basis = linalg.null_space(np.ones((1, len(y)))) if intercept else np.eye(len(y))
    covariance = np.diag(np.broadcast_to(noise, len(y))) + X / precision @ X.T
    return stats.multivariate_normal(cov=basis.T @ covariance @ basis).logpdf(y @ basis)


def error_and_coverage(model, X, y, X_new, y_new):
    mean, sd = model.fit(X, y).predict(X_new, return_std=True)
    return np.sqrt(np.mean((mean - y_new) ** 2)), np.mean(np.abs(mean - y_new) < 1.96 * sd)


@shapes
@intercepts
@pytest.mark.parametrize("kind", [EvidenceRidge, ARD, RowNoiseRidge])
def test_evidence_and_posterior_equal_the_dense_formulas(kind, intercept, rows, features):
    X, y, X_new, _ = simulate(1, rows, features, new=5)
    y[0] += 15 * (kind is RowNoiseRidge)
    model = kind(fit_intercept=intercept).fit(X, y)
    noise = getattr(model, "row_variances_", np.full(rows, model.noise_variance_))
    expected = dense_evidence(X, y, noise, model.precision_, intercept)
    assert model.log_evidence_ == pytest.approx(expected, abs=1e-6)

    precisions = np.broadcast_to(model.precision_, features)
    kept = np.flatnonzero(np.isfinite(precisions))
    design, new = (np.hstack([each[:, kept], np.ones((len(each), int(intercept)))]) for each in (X, X_new))
    covariance = np.linalg.inv(design.T / noise @ design + np.diag([*precisions[kept], *[0] * intercept]))
    weights, block = covariance @ design.T @ (y / noise), covariance[: len(kept), : len(kept)]
    mean, sd = model.predict(X_new, return_std=True)
    assert_allclose(model.covariance_[np.ix_(kept, kept)], block, atol=1e-6 * block.max())
    assert_allclose(model.summary()["sd"] ** 2, model.covariance_.diagonal())
    assert_allclose(mean, new @ weights, atol=1e-6)
    assert_allclose(mean, X_new @ model.coef_ + model.intercept_)
    assert_allclose(sd**2, model.noise_variance_ + np.diag(new @ covariance @ new.T), rtol=1e-6)


@shapes
@pytest.mark.parametrize("seed", range(3))
def test_ridge_finds_the_highest_evidence(seed, rows, features):
    X, y = simulate(seed, rows, features)
    model = EvidenceRidge().fit(X, y)
    assert model.log_evidence(2, 3) == pytest.approx(dense_evidence(X, y, 2, 3, True), abs=1e-6)
    grid = np.geomspace(1e-4, 1e4, 120)
    assert model.log_evidence(grid[:, None], grid).max() < model.log_evidence_ + 1e-6


@pytest.mark.parametrize("prior", [(1e-6, 1e-6), (3.0, 2.0)])
@pytest.mark.parametrize(("rows", "features"), [(200, 10), (50, 40), (40, 60)])
def test_ridge_agrees_with_bayesian_ridge(rows, features, prior):
    X, y = simulate(2, rows, features)
    ours = EvidenceRidge(fit_intercept=False, noise_prior=prior, precision_prior=prior).fit(X, y)
    priors = dict(zip(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 2 * prior, strict=True))
    theirs = BayesianRidge(fit_intercept=False, tol=1e-13, max_iter=10_000, **priors).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose([1 / ours.noise_variance_, ours.precision_], [theirs.alpha_, theirs.lambda_], rtol=1e-5)


def test_ridge_defaults_are_close_to_bayesian_ridge():
    X, y = simulate(3, 300, 10)
    assert_allclose(EvidenceRidge().fit(X, y).coef_, BayesianRidge().fit(X, y).coef_, atol=1e-4)


@pytest.mark.parametrize("features", [3, 15])
@pytest.mark.parametrize("prior", [None, (2.0, 3.0)])
def test_averaging_equals_integration_on_a_plane(features, prior):
    X, y, X_new, _ = simulate(4, 10, features, true=2, new=3)
    model = EvidenceRidge(fit_intercept=False, average=True, noise_prior=prior, precision_prior=prior).fit(
        X, y
    )

    axis = np.exp(np.arange(-18, 18, 0.2))
    noise, precision = (each.ravel() for each in np.meshgrid(axis, axis))
    if prior is None:
        kappa = np.sum(X**2) / 10 / (noise * precision)
        log_prior = np.log(kappa / (1 + kappa) ** 2)
    else:
        log_prior = sum(stats.gamma.logpdf(v, 2, scale=1 / 3) + np.log(v) for v in (1 / noise, precision))
    log_joint = model.log_evidence(noise, precision) + log_prior
    shares = special.softmax(log_joint)
    squares, vectors = np.linalg.eigh(X.T @ X)
    variances = 1 / (np.maximum(squares, 0) / noise[:, None] + precision[:, None])
    means = (variances * (y @ X @ vectors) / noise[:, None]) @ (X_new @ vectors).T
    second = shares @ (noise[:, None] + variances @ (X_new @ vectors).T ** 2 + means**2)

    mean, sd = model.predict(X_new, return_std=True)
    assert model.log_evidence_ == pytest.approx(special.logsumexp(log_joint) + np.log(0.04), abs=1e-4)
    assert_allclose(mean, shares @ means, atol=1e-4)
    assert_allclose(sd**2 + mean**2, second, rtol=1e-3)


@pytest.mark.parametrize(("rows", "features"), [(40, 250), (30, 200)])
@pytest.mark.parametrize("model", [EvidenceRidge(), EvidenceRidge(average=True), ARD()], ids=repr)
def test_intervals_cover_with_more_features_than_rows(model, rows, features):
    results = [error_and_coverage(model, *simulate(seed, rows, features, new=200)) for seed in range(20)]
    assert 0.9 <= np.mean(results, axis=0)[1] < 0.98


def test_ard_beats_scikit_learn_with_more_features_than_rows():
    sets = [simulate(seed, 40, 250, new=200) for seed in range(4)]
    ours, theirs = ([error_and_coverage(kind(), *data)[0] for data in sets] for kind in (ARD, ARDRegression))
    assert np.mean(ours) < np.mean(theirs)


@pytest.mark.parametrize("seed", range(3))
def test_ard_finds_the_true_features_where_the_lasso_keeps_more(seed):
    X, y = simulate(seed, 100, 150, true=5)
    model = ARD().fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2, 3, 4]
    assert np.isinf(model.precision_[5:]).all() and not model.support_[5:].any()
    assert np.count_nonzero(LassoCV(eps=0.02, cv=3).fit(X, y).coef_) > 8


def test_ard_finds_features_that_hide_one_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    X[:, :8] = np.linalg.qr(X[:, :8] - X[:, :8].mean(axis=0))[0] * np.sqrt(60)  # each explains just an eighth
    model = ARD().fit(X, X[:, :8].sum(axis=1) + 0.1 * rng.normal(size=60))
    assert np.flatnonzero(model.support_).tolist() == list(range(8))


def test_plain_ard_is_at_a_peak_of_the_evidence():
    X, y = simulate(5, 40, 12)
    model = ARD(feature_cost=0, tol=1e-10).fit(X, y)
    assert 4 < model.support_.sum() < 12

    def loss(variances):
        return -dense_evidence(X * np.sqrt(variances[1:]), y, variances[0], 1, True)

    start = np.append(model.noise_variance_, 1 / model.precision_)
    assert -loss(start) == pytest.approx(model.log_evidence_, abs=1e-6)
    assert -optimize.minimize(loss, start, bounds=[(0.1, 10)] + [(0, None)] * 12).fun < -loss(start) + 1e-6


def test_ard_ignores_the_units_of_each_feature():
    X, y = simulate(6, 50, 20)
    units = np.geomspace(1e-8, 1e8, 20)
    assert_allclose(ARD().fit(X * units, y).coef_ * units, ARD().fit(X, y).coef_, atol=1e-6)


def test_ard_with_every_feature_pruned():
    X, y = simulate(7, 50, 100, true=0)
    model = ARD().fit(X, y + 5)
    mean, sd = model.predict(X, return_std=True)
    assert not model.coef_.any() and not model.covariance_.any()
    assert_allclose(mean, y.mean() + 5)
    assert_allclose(sd, y.std(), rtol=0.1)


@shapes
@intercepts
def test_leave_one_out_equals_refitting(intercept, rows, features):
    X, y = simulate(8, rows, features)
    refitted = cross_val_predict(Ridge(alpha=0.7, fit_intercept=intercept), X, y, cv=LeaveOneOut())
    assert loo_error(X, y, 0.7, fit_intercept=intercept) == pytest.approx(np.mean((refitted - y) ** 2))


@shapes
def test_the_gradient_does_as_well_as_a_grid(rows, features):
    X, y = simulate(9, rows, features)
    model, grid = ValidatedRidge().fit(X, y), RidgeCV(alphas=np.geomspace(1e-3, 1e5, 200)).fit(X, y)
    assert model.validation_error_ == pytest.approx(loo_error(X, y, model.penalty_))
    assert model.validation_error_ < -grid.best_score_ * (1 + 1e-6)
    assert_allclose(model.predict(X), Ridge(alpha=model.penalty_).fit(X, y).predict(X), atol=1e-5)


def test_the_gradient_finds_the_best_penalty_for_folds():
    X, y = simulate(10, 60, 30)
    model = ValidatedRidge(cv=KFold(4)).fit(X, y)
    fits = [cross_val_predict(Ridge(alpha=model.penalty_ * factor), X, y, cv=4) for factor in (0.99, 1, 1.01)]
    below, at, above = np.mean((np.array(fits) - y) ** 2, axis=1)
    assert below > at < above and at == pytest.approx(model.validation_error_)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("noisy", "one_sided"), [(0, False), (10, False), (30, True)])
def test_the_rows_made_noisy_are_found(seed, noisy, one_sided):
    X, y, X_new, y_new = simulate(seed, 100, 5, new=200)
    rng = np.random.default_rng(seed)
    y[:noisy] += 20 if one_sided else rng.choice([-1, 1], noisy) * rng.uniform(8, 30, noisy)
    model = RowNoiseRidge()
    assert error_and_coverage(model, X, y, X_new, y_new)[0] < 1.2
    assert model.noisy_[:noisy].all() and model.noisy_[noisy:].sum() <= 2
    assert 0.6 < model.noise_variance_ < 1.5


def test_one_wild_response_does_no_harm():
    X, y = simulate(11, 50, 5)
    clean = RowNoiseRidge().fit(X[1:], y[1:])
    y[0] = 1e9
    assert_allclose(RowNoiseRidge().fit(X, y).coef_, clean.coef_, atol=1e-3)


def test_plain_row_variances_are_at_their_own_optima():
    X, y = simulate(12, 30, 4)
    model = RowNoiseRidge(pool=False, fit_intercept=False, tol=1e-10).fit(X, y)
    inverse = np.linalg.inv(np.diag(model.row_variances_) + X @ X.T / model.precision_)
    errors, doubts = inverse @ y / inverse.diagonal(), 1 / inverse.diagonal() - model.row_variances_
    assert_allclose(model.row_variances_, np.maximum(0, errors**2 - doubts), rtol=1e-3, atol=1e-4)
    assert model.row_variances_.min() < 1e-5


def test_enumeration_equals_a_sum_of_dense_densities():
    X, y = simulate(13, 12, 3, true=1)
    model = SpikeAndSlab(fit_intercept=False).fit(X, y)
    sizes, ratios = np.sqrt(np.mean(X**2, axis=0)), np.exp(np.arange(np.log(0.005), 12, 0.5))
    ratio_prior = stats.invgamma.pdf(ratios, 0.5, scale=1 / 8) * ratios * 0.5
    total, inclusion, mean = 0, np.zeros(3), np.zeros(3)
    for members in (each for size in range(4) for each in combinations(range(3), size)):
        inside = np.isin(range(3), members)
        for ratio, prior in zip(ratios, ratio_prior, strict=True):
            matrix = np.eye(12) + ratio * (X * inside / sizes**2) @ X.T
            pull = np.linalg.solve(matrix, y)
            density = special.gamma(6) / (np.pi * y @ pull) ** 6 / np.sqrt(np.linalg.det(matrix))
            weight = density * prior / (4 * special.comb(3, len(members)))
            total += weight
            inclusion += weight * inside
            mean += weight * ratio * inside / sizes**2 * (pull @ X)
    assert_allclose(model.inclusion_, inclusion / total, atol=1e-5)
    assert_allclose(model.coef_, mean / total, atol=1e-5)
    assert model.log_evidence_ == pytest.approx(np.log(total), abs=1e-3)


@pytest.mark.parametrize("rows", [8, 50])
def test_sampling_agrees_with_enumeration(rows):
    X, y = simulate(14, rows, 9, true=2)
    X[:, 2] = X[:, 0]
    exact, sampled = SpikeAndSlab().fit(X, y), SpikeAndSlab(method="mcmc", n_draws=400).fit(X, y)
    errors = sampled.diagnostics_["standard_error"].to_numpy()[:9]
    assert (exact.method_, sampled.method_) == ("exact", "mcmc")
    assert exact.inclusion_[0] == pytest.approx(exact.inclusion_[2])
    assert (np.abs(sampled.inclusion_ - exact.inclusion_) < 4 * errors + 0.002).all()
    mean, sd = exact.predict(X, return_std=True)
    assert_allclose(sampled.predict(X, return_std=True), [mean, sd], atol=0.1 * sd.mean())


def test_inclusion_probabilities_are_calibrated_under_the_prior():
    rng, results = np.random.default_rng(0), []
    for _ in range(150):
        X, inside = rng.normal(size=(25, 4)), rng.random(4) < rng.random()
        weights = inside * rng.normal(size=4) * 0.5 / abs(rng.normal())
        model = SpikeAndSlab().fit(X, X @ weights + rng.normal(size=25))
        results.append((model.inclusion_, inside))
    probability, truth = np.hstack(results)
    for low, high in [(0, 0.3), (0.3, 0.8), (0.8, 1)]:
        band = (low < probability) & (probability <= high)
        assert truth[band].mean() == pytest.approx(probability[band].mean(), abs=0.1)


def test_sampling_finds_the_true_features_among_many():
    X, y, X_new, y_new = simulate(15, 50, 120, new=2000)
    model = SpikeAndSlab(n_draws=150)
    assert error_and_coverage(model, X, y, X_new, y_new)[0] < 1.2
    assert np.flatnonzero(model.support_).tolist() == [0, 1, 2, 3]
    assert model.subsets_["features"][0] == ("x0", "x1", "x2", "x3")
    with pytest.raises(InputError, match="up to 20 features"):
        SpikeAndSlab(method="exact").fit(X, y)


def test_the_seed_fixes_the_draws():
    X, y = simulate(16, 20, 16)
    with pytest.warns(FitWarning, match="raise n_draws"):
        first, again, other = [SpikeAndSlab(n_draws=10, random_state=s).fit(X, y).coef_ for s in (1, 1, 2)]
    assert (first == again).all() and (first != other).any()
