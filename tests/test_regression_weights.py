"""A row's weight is the number of rows that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from eb_nbdev import InputError
from eb_nbdev.regression import ARD, BasisChoice, EvidenceRidge, SpikeAndSlab

WEIGHTED = [
    EvidenceRidge(),
    EvidenceRidge(average=True, fit_intercept=False),
    ARD(),
    SpikeAndSlab(),
    BasisChoice([1, 2, 3]),
]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (40, 3))
    return X, 1 + 2 * X[:, 0] + 0.5 * rng.normal(size=40), rng.integers(4, size=40)


@pytest.mark.parametrize("estimator", WEIGHTED, ids=lambda estimator: type(estimator).__name__)
def test_weights_are_repeats(estimator, data):
    X, y, weights = data
    # A trace of noise keeps the repeats from being merged, so that they are fitted as separate rows.
    apart = y.repeat(weights) + 1e-12 * np.arange(weights.sum())
    weighted, repeated = (
        clone(estimator).fit(X, y, weights),
        clone(estimator).fit(X.repeat(weights, 0), apart),
    )
    assert_allclose(weighted.predict(X, True), repeated.predict(X, True), rtol=1e-6)
    if not isinstance(estimator, BasisChoice):
        assert_allclose(weighted.log_evidence_, repeated.log_evidence_, rtol=1e-6)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "row 1 has -1"),
        ([1, 1, np.nan, 1], "row 2 has nan"),
        ([1, 1], "each of the 4 rows"),
        ([0, 0, 0, 0], "Every sample weight is zero"),
        ([0.25] * 4, "average 1"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        EvidenceRidge().fit([[0], [1], [2], [3]], [0, 1, 1, 3], sample_weight=weights)
