"""The scikit-learn transformer for categories with many levels."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils import estimator_checks

import eb_nbdev as eb
from eb_nbdev.tables.encoder import RateEncoder

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    level, years = rng.integers(300, size=3000), rng.lognormal(0, 0.8, 3000)
    rate = rng.gamma(3, 0.07, 300)[level]
    return pd.DataFrame(
        {"code": level.astype(str), "years": years, "rate": rate, "claims": rng.poisson(rate * years)}
    )


def test_scikit_learn_checks():
    encoder = RateEncoder(method="conjugate", cv=2)
    estimator_checks.check_estimator(encoder, on_skip=None)
    for name in (
        "dataframe_column_names_consistency",
        "transformer_get_feature_names_out_pandas",
        "set_output_transform",
    ):
        getattr(estimator_checks, f"check_{name}")("RateEncoder", encoder)


def test_one_row_a_level_is_an_ordinary_fit(policies):
    encoder = RateEncoder().fit(np.arange(3000)[:, None], policies.claims, exposure=policies.years)
    fit = eb.fit(policies.claims, policies.years)
    assert_allclose([*encoder.encodings_[0], *encoder.unseen_], [*fit.mean, fit.prior.mean], rtol=1e-4)


def test_it_beats_target_encoder(policies):
    X, raw = policies[["code"]], policies.claims / policies.years
    encoders = RateEncoder().fit(X, policies.claims, policies.years), TargetEncoder().fit(X, raw)
    ours, theirs = (np.mean((each.transform(X)[:, 0] - policies.rate) ** 2) for each in encoders)
    assert ours < 0.45 * theirs


@pytest.mark.parametrize("trials", [None, 200])
def test_differences_between_rows_are_not_credited_to_their_levels(trials):
    rng = np.random.default_rng(0)
    level, chance = rng.integers(200, size=(2000, 1)), rng.beta(2, 8, 2000)
    y = rng.binomial(200, chance)
    encoder = RateEncoder(method="conjugate").fit(level, y, trials=trials)
    raw = pd.Series(y / (trials or 1)).groupby(level[:, 0]).mean()
    assert encoder.encodings_[0].std() < 0.25 * raw.std()


def test_a_row_s_own_target_does_not_reach_its_encoding(policies):
    X, changed = policies[["code"]], policies.claims.mask(policies.index == 0, 50)
    before, after = (
        RateEncoder().fit_transform(X, y, exposure=policies.years) for y in (policies.claims, changed)
    )
    assert before[0] == after[0] and (before != after).any()


def test_missing_values_are_a_level_and_unseen_ones_get_the_prior():
    X = pd.DataFrame({"a": ["p", "q", np.nan] * 30, "b": [1, 2] * 45})
    encoder = RateEncoder().set_output(transform="pandas").fit(X, [1, 5, 20] * 30)
    new = encoder.transform(pd.DataFrame({"a": [np.nan, "p", "new"], "b": [1, np.nan, 3]}, index=list("xyz")))
    assert_allclose(new.a, [20, 1, encoder.unseen_[0]], rtol=0.1)
    assert list(new.index) == list("xyz") and new.b["y"] == new.b["z"] == encoder.unseen_[1]


def test_two_classes_are_one_trial_a_row(policies):
    X, claimed = policies[["code"]], policies.claims > 0
    expected = RateEncoder(method="beta").fit(X, claimed.astype(int), trials=1).encodings_
    for y in (claimed, np.where(claimed, "yes", "no"), claimed + 1, 2 * claimed - 1, claimed + 9.0):
        assert_allclose(RateEncoder(method="beta").fit(X, y).encodings_, expected)


def test_exposure_is_routed_through_pipelines(policies):
    X, y, years = policies[["code", "rate"]], policies.claims, policies.years
    encoder = RateEncoder(method="gamma", cv=3)
    train = next(KFold(2).split(X))[0]
    expected = sklearn.clone(encoder).fit(X.iloc[train, :1], y[train], years[train]).encodings_
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make_column_transformer((encoder, ["code"])), LinearRegression())
        found = cross_validate(pipeline, X, y, cv=2, params={"exposure": years}, return_estimator=True)
    assert_allclose(found["estimator"][0][0].transformers_[0][1].encodings_, expected)
    named = make_pipeline(encoder, LinearRegression()).fit(
        X.iloc[train, :1], y[train], rateencoder__exposure=years[train]
    )
    assert_allclose(named[0].encodings_, expected)


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({}, {"y": [1, 0.5, 2, 3]}, "whole numbers.*row 1"),
        ({}, {"y": [1, 2, 3]}, "4 rows, but y has 3"),
        ({}, {"y": [1, 2, 3, 4], "trials": 3}, "exceed.*row 3"),
        ({}, {"y": [1, 2, 3, 4], "trials": 5, "exposure": 1}, "cannot be used together"),
        ({}, {"y": [1, 2, 3, 4], "exposure": [1, 0, 1, 1]}, "row 1"),
        ({"method": "mle"}, {"y": [1, 2, 3, 4]}, "no prior"),
        ({"cv": ShuffleSplit(random_state=0)}, {"y": [1, 2, 3, 4]}, "exactly one test set"),
    ],
)
def test_bad_input_is_named(options, target, message):
    with pytest.raises(eb.InputError, match=message):
        RateEncoder(**options).fit_transform([["a"], ["a"], ["b"], ["b"]], **target)


def test_levels_match_however_they_are_typed():
    numbers, y = pd.DataFrame({"a": [1, 2, 3] * 30}), [1, 5, 20] * 30
    kinds = [numbers, numbers.astype(str), numbers.astype(float), numbers.astype("category")]
    for fitted in kinds:
        encoder = RateEncoder(method="gamma").fit(fitted, y)
        for new in kinds:
            assert_allclose(encoder.transform(new)[:, 0], y, rtol=0.1)


@pytest.mark.parametrize("dtype", ["string", object, "category"])
def test_every_kind_of_gap_is_one_level(dtype):
    X = pd.DataFrame({"a": pd.Series(["p", "q", pd.NA] * 30, dtype=dtype)})
    encoder = RateEncoder(method="gamma").fit(X, [1, 5, 20] * 30)
    new = pd.DataFrame({"a": pd.Series([None, np.nan, pd.NA, "p"], dtype=object)})
    assert_allclose(encoder.transform(new)[:, 0], [20, 20, 20, 1], rtol=0.1)


@pytest.mark.parametrize("cv", [GroupKFold(3), 3])
def test_groups_are_routed_to_the_folds(policies, cv):
    X, y, groups = policies[["code"]], policies.claims, policies.code.astype(int)
    encoder = RateEncoder(method="gamma", cv=cv)
    # With a level's rows in one fold, each fold has only unseen levels.
    assert len(np.unique(encoder.fit_transform(X, y, groups=groups))) == 3
    seen = []
    with sklearn.config_context(enable_metadata_routing=True):
        watch = FunctionTransformer(lambda encoded: seen.append(encoded) or encoded)
        make_pipeline(encoder, watch, LinearRegression()).fit(X, y, groups=groups)
    assert len(np.unique(seen[0])) == 3
