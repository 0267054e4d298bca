"""Saved fits. `fits/version_1.json` is frozen: every later release must open it, so it is never rewritten."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
FROZEN = Path(__file__).parent / "fits" / "version_1.json"
COUNTS = pd.Series([1, 9, 2, 30, 4, 1], pd.Index(["a", "é", "c", "d", "e", "f"], name="unit"))
COVARIATES = {"z": [0.5, 1, 0, 2, 0, 1], "kind": list("pqpqqp")}
MODELS = {
    "default": {"exposure": [1, 2, 3, 4, 5, 0.1]},
    "gamma": {"method": "gamma", "frequency": [5, 1, 3, 1, 0, 2]},
    "atoms": {"method": "npmle", "censor": 30},
    "means": {"method": "robbins"},
    "truncated": {"method": "gamma", "truncate": (1, 40)},
    "covariates": {"exposure": [1, 2, 3, 4, 5, 6], "covariates": COVARIATES, "log_exposure": True},
}


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_comes_back_the_same(tmp_path, model):
    fit = eb.fit(COUNTS, **MODELS[model])
    for original in (fit, fit.ratio):
        eb.save_fit(original, tmp_path / "fit.json")
        loaded = eb.load_fit(tmp_path / "fit.json")
        pd.testing.assert_frame_equal(loaded.to_frame(), original.to_frame(), rtol=1e-9)
        assert loaded._repr_html_() == original._repr_html_() and loaded.diagnostics == original.diagnostics
        if model != "means":
            assert type(loaded.prior) is type(original.prior)
            assert_allclose(loaded.predict(2).total(), original.predict(2).total())


def test_without_rows_only_the_prior_is_kept(tmp_path):
    fit = eb.fit(COUNTS, **MODELS["covariates"])
    eb.save_fit(fit, tmp_path / "fit.json", rows=False)
    loaded = eb.load_fit(tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text())["fit"]["rows"] is None
    assert loaded.to_frame().empty and "learned from" in loaded._repr_html_()
    assert_allclose(loaded.apply(COUNTS, fit.exposure, covariates=COVARIATES).mean, fit.mean)
    with pytest.raises(eb.InputError, match="learns no prior"):
        eb.save_fit(eb.fit(COUNTS, method="erm"), tmp_path / "fit.json", rows=False)


def test_groups_keep_their_keys_and_labels(tmp_path):
    frame = pd.DataFrame({"x": [1, 9, 2, 30], "a": ["p", "p", None, None], "b": 2024, "i": range(4)})
    fits = eb.fit_groups(frame.set_index(["b", "i"], drop=False), count="x", by=["a", "b"], method="gamma")
    eb.save_fit(fits, tmp_path / "fit.json")
    loaded = eb.load_fit(tmp_path / "fit.json")
    assert list(loaded) == [("p", 2024), (None, 2024)]
    pd.testing.assert_series_equal(loaded[None, 2024].mean, fits[None, 2024].mean)


def test_version_1_still_opens():
    fits, saved = eb.load_fit(FROZEN), json.loads(FROZEN.read_text())
    assert list(fits) == ["gamma", "atoms", "means", "truncated", "covariates", ("mixture", 1)]
    # Each expected value follows from the numbers in the file, whatever the estimators have become.
    records = {str(group["key"]): group["fit"] for group in saved["groups"]}
    for name in ("gamma", "truncated", "covariates"):
        prior, rows = records[name]["prior"], records[name]["rows"]
        shape, baseline = 1 / prior["dispersions"][0], np.array(rows["baseline"] or 1)
        rates = baseline * (shape + COUNTS) / (shape / prior["means"][0] + baseline * rows["exposure"])
        pd.testing.assert_series_equal(fits[name].mean, rates, check_names=False)
    again = fits["covariates"].apply(COUNTS, [1, 2, 3, 4, 5, 6], covariates=COVARIATES)
    assert_allclose(again.mean, fits["covariates"].mean)
    assert fits["gamma"].frequency.tolist() == [5, 1, 3, 1, 0, 2]
    assert fits["means"].mean.tolist() == [1, 0, 0, 0, 0, 1]
    assert isinstance(fits["atoms"].prior, eb.DiscretePrior) and "30 or more" in fits["atoms"]._repr_html_()
    assert_allclose(fits["mixture", 1].apply([0], [0]).mean, 0.25 * 1 + 0.75 * 4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[1, 2]", "not a saved fit"),
        (lambda text: text.replace('"version": 1', '"version": 9'), "version 9.*Upgrade"),
        (lambda text: text.replace('"dispersions"', '"spread"'), "no field 'dispersions'"),
        (lambda text: text.replace('"weights": [1.0]', '"weights": [-1.0]'), "damaged.*weights"),
        (lambda text: text.replace('"count": [1, ', '"count": ['), "damaged"),
        (lambda text: text.replace('"coefficients": [', '"coefficients": [1, '), "damaged.*coefficient"),
        (lambda text: text.replace('"kind": "gamma"', '"kind": "beta"'), "damaged.*'beta'"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    (tmp_path / "fit.json").write_text(damage(FROZEN.read_text()))
    with pytest.raises(eb.InputError, match=message):
        eb.load_fit(tmp_path / "fit.json")
