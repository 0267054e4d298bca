"""What every regressor promises: scikit-learn's conventions, clear errors, and indifference to units."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from eb_nbdev import regression
from eb_nbdev.base.errors import FitWarning, InputError
from eb_nbdev.regression import (
    ARD,
    BasisChoice,
    EvidenceGP,
    EvidenceRidge,
    KernelSearch,
    RelevanceVectorMachine,
    RowNoiseRidge,
    SpikeAndSlab,
    ValidatedRidge,
)

LINEAR = [
    EvidenceRidge(),
    EvidenceRidge(average=True),
    ARD(),
    ARD(feature_cost=0),
    RowNoiseRidge(),
    RowNoiseRidge(pool=False),
    SpikeAndSlab(),
    ValidatedRidge(),
    ValidatedRidge(cv=3),
]
EVERY = [*LINEAR, BasisChoice(), EvidenceGP(), RelevanceVectorMachine(), KernelSearch()]
every = pytest.mark.parametrize("estimator", EVERY, ids=repr)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))
    return X, 2 * X[:, 0] + 0.5 * rng.normal(size=30)


def predictions(model, X):
    """The means, with the sds beneath them where the model has any."""
    return np.array([model.predict(X)] if isinstance(model, ValidatedRidge) else model.predict(X, True))


def test_public_names():
    assert sorted(regression.__all__) == [
        "ARD",
        "BasisChoice",
        "EvidenceGP",
        "EvidenceRidge",
        "KernelSearch",
        "RelevanceVectorMachine",
        "RowNoiseRidge",
        "SpikeAndSlab",
        "ValidatedRidge",
        "loo_error",
    ]


def test_importing_loads_neither_torch_nor_matplotlib():
    code = (
        "import sys, eb_nbdev.regression, eb_nbdev.binomial; print({'torch', 'matplotlib'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "estimator",
    [
        EvidenceRidge(),
        EvidenceRidge(average=True),
        ARD(),
        RowNoiseRidge(),
        SpikeAndSlab(),
        ValidatedRidge(),
        BasisChoice(),
        # The checks fit some sixty times, so the costly searches are cut short.
        RelevanceVectorMachine(max_iter=3),
        EvidenceGP(per_feature=False, max_iter=1),
        KernelSearch(max_steps=1, max_iter=1),
    ],
    ids=repr,
)
def test_scikit_learn_checks(estimator):
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        check_estimator(estimator, on_skip=None)
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@every
def test_column_names_survive_a_pipeline(estimator, data):
    frame = pd.DataFrame(data[0], columns=["dose", "age"])
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).set_output(transform="pandas")
    assert pipeline.fit(frame, data[1]).score(frame, data[1]) > 0.8
    assert pipeline[-1].feature_names_in_.tolist() == ["dose", "age"]
    if hasattr(estimator, "summary"):
        assert pipeline[-1].summary()["coef"].idxmax() == "dose"
    with pytest.raises(InputError, match="same order"):
        pipeline[-1].predict(frame[["age", "dose"]])


@every
def test_units_of_y_and_origin_of_x_make_no_difference(estimator, data):
    X, y = data
    new = 1.2 * X[:10] + 0.1
    base = clone(estimator).fit(X, y)
    expected = predictions(base, new)
    for unit in (1e6, 1e-3):
        scaled = clone(estimator).fit(X, y * unit)
        assert_allclose(predictions(scaled, new) / unit, expected, atol=1e-4)
        if hasattr(base, "coef_"):
            assert_allclose(scaled.coef_ / unit, base.coef_, atol=1e-6)
            assert scaled.coef_[0] / unit == pytest.approx(2, abs=0.5)
        if hasattr(base, "log_evidence_"):
            assert scaled.log_evidence_ == pytest.approx(base.log_evidence_ - 29 * np.log(unit), abs=1e-4)
    assert_allclose(predictions(clone(estimator).fit(X + 1000, y), new + 1000), expected, atol=1e-4)


@every
@pytest.mark.parametrize("constant", [0.0, 0.1, -7e8])
def test_constant_y_is_predicted(estimator, constant, data):
    model = clone(estimator).fit(data[0], np.full(30, constant))
    result = predictions(model, data[0][:5] + 1)
    assert_allclose(result[0], constant, rtol=1e-12)
    assert (result[1:] < 0.01 * max(abs(constant), 1)).all()
    assert np.isfinite(getattr(model, "log_evidence_", 0))


@every
def test_constant_and_repeated_columns(estimator, data):
    X, y = data
    padded = np.column_stack([X, np.full(30, 0.1), X[:, 0]])
    model = clone(estimator).fit(padded, y)
    assert np.isfinite(predictions(model, padded)).all()
    assert np.sqrt(np.mean((model.predict(padded) - 2 * X[:, 0]) ** 2)) < 0.35
    if hasattr(model, "coef_"):
        assert abs(model.coef_[2]) < 1e-12


@every
def test_only_constant_columns_predict_the_centre(estimator, data):
    X, y = np.full((30, 2), 0.1), data[1]
    result = predictions(clone(estimator).fit(X, y), X)
    assert_allclose(result[0], y.mean(), atol=1e-3 if getattr(estimator, "pool", True) else y.std() / 2)
    assert_allclose(result[1:], y.std(), rtol=0.15)


@every
def test_exact_data_are_fitted(estimator, data):
    X = data[0]
    y = 3 * X[:, 0] - 1
    tolerance = (
        0.1 if isinstance(estimator, RelevanceVectorMachine) else 5e-3
    )  # bumps only approximate a plane
    assert_allclose(clone(estimator).fit(X, y).predict(X), y, atol=tolerance)


@every
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_are_located(estimator, bad, data):
    frame = pd.DataFrame(data[0], columns=["dose", "age"], index=range(100, 130))
    y = pd.Series(data[1], index=frame.index)
    spoilt = frame.copy()
    spoilt.loc[104, "age"] = bad
    with pytest.raises(InputError, match=f"column 'age': row 104 has {bad}"):
        clone(estimator).fit(spoilt, y)
    with pytest.raises(InputError, match=f"y must not .* row 107 has {bad}"):
        clone(estimator).fit(frame, y.mask(y.index == 107, bad))
    with pytest.raises(InputError, match="30 rows and 29 values"):
        clone(estimator).fit(frame, y[1:])


def test_a_refused_fit_is_not_a_fit(data):
    model = ARD()
    with pytest.raises(InputError):
        model.fit(data[0], data[1][1:])
    with pytest.raises(NotFittedError):
        model.predict(data[0])


def test_other_bad_data(data):
    X, y = data
    model = EvidenceRidge().fit(X, y)
    for call, message in [
        (lambda: model.predict([[1, 2, 3]]), "3 features"),
        (lambda: model.predict([[1, 2], [np.nan, 2]]), "column 0: row 1 has nan"),
        (lambda: model.log_evidence(-1, 1), "must be positive"),
        (lambda: ARD().fit(X, np.column_stack([y, y])), "one column"),
        (lambda: ARD().fit(X[:1], y[:1]), "1 sample"),
        (lambda: ARD().fit(X[:, 0], y), "2D array"),
        (lambda: ARD().fit([["a"], ["b"]], [1, 2]), "'a'"),
        (lambda: ARD().fit([[1], [2]], pd.Series([1, None], dtype="Int64")), "row 1 has nan"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("estimator", "option"),
    [
        (EvidenceRidge(noise_prior=(1, 0)), "noise_prior"),
        (EvidenceRidge(precision_prior=3), "precision_prior"),
        (EvidenceRidge(fit_intercept="no"), "fit_intercept"),
        (ARD(feature_cost=-1), "feature_cost"),
        (ARD(feature_cost="bic"), "feature_cost"),
        (ARD(max_iter=0), "max_iter"),
        (RowNoiseRidge(tol=np.nan), "tol"),
        (ValidatedRidge(cv=31), "cv"),
        (ValidatedRidge(cv=[([0, 1, 2], [99])]), "cv"),
        (RelevanceVectorMachine(kernel="rbf"), "kernel"),
        (RelevanceVectorMachine(kernel=lambda a, b: a), "kernel"),
        (RelevanceVectorMachine(vector_cost=-1), "vector_cost"),
        (BasisChoice(3), "bases"),
        (BasisChoice([1, 2.5]), "degree"),
        (BasisChoice([1, 2], prior=[1]), "prior"),
        (SpikeAndSlab(method="gibbs"), "method"),
        (SpikeAndSlab(expected_features=2), "expected_features"),
        (SpikeAndSlab(method="mcmc", random_state="x"), "random_state"),
        (KernelSearch(max_steps=0), "max_steps"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_options_are_named(estimator, option, data):
    with pytest.raises(InputError, match=option):
        estimator.fit(*data)


@pytest.mark.parametrize(
    "estimator",
    [
        ARD(max_iter=1),
        RowNoiseRidge(max_iter=1),
        ValidatedRidge(max_iter=1),
        RelevanceVectorMachine(max_iter=1),
        EvidenceGP(max_iter=1),
        KernelSearch(max_steps=1),
        SpikeAndSlab(method="mcmc", n_draws=8),
    ],
    ids=repr,
)
def test_stopping_early_warns(estimator, data):
    X, y = data
    with pytest.warns(FitWarning, match="did not converge") as caught:
        estimator.fit(X, y + 10 * (np.arange(30) == 3))
    assert issubclass(caught[0].category, ConvergenceWarning)
    assert caught[0].filename == __file__
