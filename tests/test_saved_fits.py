"""Saved fits. `fits/version_1.json` is frozen: every later release must open it, so it is never rewritten."""

import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from releases import panels

import eb_nbdev as eb
from eb_nbdev.files import fits as saving

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
FROZEN = Path(__file__).parent / "fits" / "version_1.json"
RELEASE = Path(__file__).parent / "releases" / "59b7e57"
COUNTS = pd.Series([1, 9, 2, 30, 4, 1], pd.Index(["a", "é", "c", "d", "e", "f"], name="unit"))
COVARIATES = {"z": [0.5, 1, 0, 2, 0, 1], "kind": list("pqpqqp")}
MODELS = {
    "default": {"exposure": [1, 2, 3, 4, 5, 0.1]},
    "gamma": {"method": "gamma", "frequency": [5, 1, 3, 1, 0, 2]},
    "atoms": {"method": "npmle", "censor": 30},
    "means": {"method": "robbins"},
    "truncated": {"method": "gamma", "truncate": (1, 40)},
    "binomial": {"trials": [5, 20, 9, 40, 30, 2], "method": "conjugate"},
    "binomial atoms": {"trials": 30, "method": "npmle"},
    "normal": {"se": [1, 2, 0.3, 4, 5, 0.1], "method": "npmle"},
    "ranges": {"counts": COUNTS.astype(object).replace({1: "<3", 30: "10+"}), "method": "gamma"},
    "covariates": {"exposure": [1, 2, 3, 4, 5, 6], "covariates": COVARIATES, "log_exposure": True},
}


def fitted(model):
    return eb.fit(**{"counts": COUNTS} | MODELS[model])


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_comes_back_the_same(tmp_path, model):
    fit = fitted(model)
    for original in (fit, fit.ratio) if not {"trials", "se"} & MODELS[model].keys() else (fit,):
        eb.save_fit(original, tmp_path / "fit.json")
        loaded = eb.load_fit(tmp_path / "fit.json")
        pd.testing.assert_frame_equal(loaded.to_frame(), original.to_frame(), rtol=1e-9)
        assert loaded._repr_html_() == original._repr_html_() and loaded.diagnostics == original.diagnostics
        if model != "means":
            assert type(loaded.prior) is type(original.prior)
        if model not in ("means", "normal"):
            assert_allclose(loaded.predict(2).total(), original.predict(2).total())


def test_without_rows_only_the_prior_is_kept(tmp_path):
    fit = eb.fit(COUNTS, **MODELS["covariates"])
    eb.save_fit(fit, tmp_path / "fit.json", rows=False)
    loaded = eb.load_fit(tmp_path / "fit.json")
    assert loaded.to_frame().empty and "learned from" in loaded._repr_html_()
    assert_allclose(loaded.apply(COUNTS, fit.exposure, covariates=COVARIATES).mean, fit.mean)
    with pytest.raises(eb.InputError, match="learns no prior"):
        eb.save_fit(eb.fit(COUNTS, method="erm"), tmp_path / "fit.json", rows=False)


def test_groups_keep_their_keys_and_labels(tmp_path):
    frame = pd.DataFrame({"x": [1, 9, 2, 30], "a": ["p", "p", None, None], "b": 2024, "i": range(4)})
    groups = eb.fit_groups(frame.set_index(["b", "i"], drop=False), count="x", by=["a", "b"], method="gamma")
    eb.save_fit(groups, tmp_path / "fit.json")
    loaded = eb.load_fit(tmp_path / "fit.json")
    assert list(loaded) == [("p", 2024), (None, 2024)]
    pd.testing.assert_series_equal(loaded[None, 2024].mean, groups[None, 2024].mean)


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
        (lambda text: re.sub(r'"prior": {[^}]*}', '"prior": 0', text), "damaged"),
        (lambda text: re.sub(r'"information": [^,]*', '"information": -1', text), "damaged.*information"),
        (lambda text: re.sub(r'"pooled_rate": [^,]*', '"pooled_rate": NaN', text), "NaN is not a number"),
        (lambda text: re.sub(r'"method": "\w+"', '"method": null', text), "damaged.*method"),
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


def test_a_padded_file_is_refused_unread(tmp_path):
    eb.save_fit(fitted("gamma"), path := tmp_path / "fit.json")
    with pytest.raises(eb.InputError, match="limit of 100 bytes"):
        eb.load_fit(path, max_bytes=100)
    os.truncate(path, 200_000_000)
    with pytest.raises(eb.InputError, match="limit of 134,217,728 bytes in a saved fit"):
        eb.load_fit(path)


def test_a_fit_that_was_saved_opens_at_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "SAVED_FIT", saving.SAVED_FIT._replace(most=1000))
    eb.save_fit(fit := fitted("covariates"), path := tmp_path / "fit.json")
    assert path.stat().st_size > 1000
    assert_allclose(eb.load_fit(path).mean, fit.mean)
    with pytest.raises(eb.InputError, match="limit of 1,000 bytes"):
        eb.load_fit(FROZEN)


EDITS = [None, 0, -1, 0.5, 7, 1e300, 10**400, True, "", "x", [], [0], [[1]], ["x"], {}, {"x": 1}, "delete"]


def places(node, path=""):
    """Each container, key and path in a document, with two items to stand for a list."""
    keys = list(node) if isinstance(node, dict) else range(len(node))[:2] if isinstance(node, list) else ()
    for key in keys:
        yield node, key, f"{path}/{key}"
        yield from places(node[key], f"{path}/{key}")


def edited(path, edits):
    """Make each of a seeded sample of edits to the file in turn. EB_EXAMPLES sets the size of the sample."""
    text, rng = path.read_text(), np.random.default_rng(0)
    size = len(list(places(json.loads(text)))) * len(EDITS)
    for choice in rng.permutation(size)[: int(os.environ.get("EB_EXAMPLES", edits))]:
        node, key, where = list(places(document := json.loads(text)))[choice // len(EDITS)]
        node[key] = value = EDITS[choice % len(EDITS)]
        if value == "delete":
            del node[key]
        path.write_text(json.dumps(document))
        yield f"{where} = {value!r:.20}"


HISTORY = pd.DataFrame(
    {
        "unit": [*"abcdef"] * 4,
        "year": np.repeat(range(4), 6),
        "x": np.arange(24) ** 2 % 13,
        "z": np.arange(24) % 5,
    }
)
NEXT = panels.table().query("year == 2020")
OTHERS = {
    "panel": lambda: eb.fit_panel(
        HISTORY,
        count="x",
        unit="unit",
        period="year",
        covariates="z",
        neighbours=pd.DataFrame([[*"ab"], [*"bc"]]),
    ),
    "joint": lambda: eb.fit_matrix(HISTORY[["x", "z"]], joint=True),
}


def use(fit, model):
    traits = COVARIATES | {"age": range(30, 36)} if model == "covariates" else None
    uses = {
        "panel": [
            lambda: fit.latest.mean,
            lambda: fit.forecast(NEXT).to_frame(),
            lambda: fit.update(NEXT).latest.mean,
            lambda: len(fit.summary()),
        ],
        "joint": [lambda: fit.mean, lambda: fit.apply([[1, 2], [9, 30]]).mean],
    }
    ordinary = [
        lambda: fit.to_frame().iloc[:, 0],
        lambda: fit.predict(2).mean,
        lambda: fit.predict(2).total().mean,
        lambda: fit.apply(COUNTS, 40, covariates=traits).mean,
        lambda: len(fit._repr_html_()),
    ]
    for each in uses.get(model, ordinary):
        with suppress(eb.InputError):
            assert not np.isnan(np.array(each(), float)).any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model", ["version 1", "covariates", "joint", "panel"])
def test_any_edit_of_an_earlier_version_gives_a_result_or_an_input_error(tmp_path, model):
    path, failures = tmp_path / "fit.json", []
    file = RELEASE / ("covariates.fit.json" if model == "panel" else "others.fit.json")
    document = json.loads((FROZEN if model == "version 1" else file).read_text())
    model = model.replace("version 1", "covariates")
    document |= next((group for group in document.pop("groups", []) if group["key"] == model), {})
    path.write_text(json.dumps(document))
    for edit in edited(path, 25):
        try:
            with suppress(eb.InputError):
                use(eb.load_fit(path), model)
        except Exception as error:
            failures.append(f"{edit}: {error!r:.100}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("model", ["default", "covariates", *OTHERS])
def test_any_edit_of_this_version_is_refused(tmp_path, model):
    eb.save_fit(OTHERS[model]() if model in OTHERS else fitted(model), path := tmp_path / "fit.json")
    original = json.dumps(json.loads(path.read_text()))
    for _ in edited(path, 25):
        if path.read_text() != original:
            with pytest.raises(eb.InputError, match="damaged|not a saved fit|Upgrade"):
                eb.load_fit(path)
    path.write_text(json.dumps(json.loads(original), indent=2))
    assert type(eb.load_fit(path)) in (eb.Fit, eb.PanelFit, eb.JointFit)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("known.model.components.persistence", 2, "impossible number among its persistences"),
        ("known.model.components.lasting", "x", "Expected `float.*components.lasting"),
        ("known.model.levels", None, "Expected `object`.*levels"),
        ("known.model.levels.@", "design", "Invalid value 'design'"),
        ("known.model.memory.times.shape", [2, 3], "wrong number of units' times"),
        ("known.latest.rates.posterior.weight.values", {"@": "block", "number": 99}, "out of range"),
        ("calendar.colour", "red", "unknown field `colour`"),
        ("roles.unit", {"@": "os.system"}, "os.system"),
    ],
)
def test_a_wrong_record_is_refused_though_its_checksum_is_right(tmp_path, field, value, message):
    eb.save_fit(OTHERS["panel"](), path := tmp_path / "fit.json")
    document, (*parents, name) = json.loads(path.read_text()), field.split(".")
    record = document["content"]["fit"]["fitted"]
    for parent in parents:
        record = record[parent]
    record[name] = value
    content = json.dumps(document["content"], separators=(",", ":")).encode()
    path.write_text(json.dumps(document | {"bytes": len(content), "checksum": zlib.crc32(content)}))
    with pytest.raises(eb.InputError, match=f"damaged.*{message}"):
        eb.load_fit(path)


def test_blocks_are_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    eb.save_fit(eb.fit(np.arange(100_000) % 2, method="gamma"), path := tmp_path / "fit.json")
    monkeypatch.setattr(saving, "UNPACKED", saving.UNPACKED._replace(most=1000))
    monkeypatch.setattr(saving, "MOST_PACKED", 0)
    with pytest.raises(eb.InputError, match="limit of 1,000 bytes when unpacked"):
        eb.load_fit(path)
