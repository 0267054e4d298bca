"""Measuring regret, and runs that resume."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.networks.checkpoint import shipped
from eb_nbdev.studies.thesis.forecasts import forecast_errors, improvement
from eb_nbdev.studies.thesis.lineup import with_others
from eb_nbdev.studies.thesis.regrets import measure_losses, measure_regret
from eb_nbdev.studies.thesis.runs import load_results, start_run
from eb_nbdev.studies.thesis.two_period import TwoPeriod

PRIOR = eb.DiscretePrior([1, 9])


def two_rates(rng, max_rate):
    return PRIOR


class Scaled:
    name = "scaled"
    version = 1
    calls = 0
    fail_at = None

    def __init__(self, factor):
        self.factor = factor

    def estimate(self, counts):
        Scaled.calls += 1
        if Scaled.calls == Scaled.fail_at:
            raise KeyboardInterrupt
        return eb.Estimate(mean=self.factor * counts.count)


def test_the_oracle_has_no_regret_and_its_error_is_the_mmse():
    losses = measure_losses(two_rates, [eb.Oracle(PRIOR)], n=5000, priors=10)
    assert losses["regret", "oracle"].max() < 1e-20
    assert losses["error", "oracle"].mean() == pytest.approx(PRIOR.mmse(), rel=0.1)


def test_results_depend_on_the_seed_and_not_on_the_company():
    alone = measure_regret("dirichlet", ["erm"], priors=3)
    pd.testing.assert_series_equal(
        alone.erm, measure_regret("dirichlet", ["mle", "erm"], priors=5).erm[:3], check_index=False
    )
    assert not np.isin(alone.erm, measure_regret("dirichlet", ["erm"], priors=3, seed=1).erm).any()


def test_a_stopped_run_repeats_only_its_unfinished_piece(tmp_path, monkeypatch):
    methods, options = {"half": Scaled(0.5), "whole": Scaled(1)}, {"n": 20, "priors": 4}
    expected = measure_regret(two_rates, methods, **options)
    monkeypatch.setattr(Scaled, "calls", 0)
    monkeypatch.setattr(Scaled, "fail_at", 6)
    with pytest.raises(KeyboardInterrupt):
        measure_regret(two_rates, methods, **options, folder=tmp_path)
    pd.testing.assert_frame_equal(measure_regret(two_rates, methods, **options, folder=tmp_path), expected)
    assert Scaled.calls == 6 + 4


def test_an_edited_estimator_gives_new_figures(tmp_path):
    share = [0.5]

    class Mine:
        name = "mine"

        def estimate(self, counts):
            return eb.Estimate(mean=share[0] * counts.count)

    first = measure_regret("neural", [Mine()], priors=2, folder=tmp_path)
    share[0] = 1.0  # a change that no look at the object or at its class would see
    second = measure_regret("neural", [Mine(), "mle"], priors=2, folder=tmp_path)
    assert second.mine.tolist() == second.mle.tolist() != first.mine.tolist()


def test_an_edit_of_the_package_gives_new_figures(tmp_path):
    package = shutil.copytree(
        Path(eb.__file__).parent, tmp_path / "eb_nbdev", ignore=shutil.ignore_patterns("__pycache__")
    )
    code = "from eb_nbdev.studies.thesis.regrets import measure_regret\n"
    code += "print(measure_regret('neural', 'mle', priors=1, folder='.').mle[0])"
    before = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    with open(package / "estimators" / "mle.py", "a") as file:
        file.write("\nMLE.estimate = lambda self, counts: Estimate(mean=0 * counts.count)\n")
    assert float(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) > float(before)


def test_methods_given_as_text():
    names = with_others(["mle"], f"mle, eb_nbdev:MLE, t24, {shipped('t24')}, auto, {shipped('prior')}")
    found = measure_regret("neural", names, priors=2).to_numpy()
    assert found.shape == (2, 6) and (found[:, ::2] == found[:, 1::2]).all()


def test_pieces_tell_apart_priors_that_print_alike(tmp_path):
    near = eb.DiscretePrior([1, 9.00001])
    assert repr(near) == repr(PRIOR)
    found = measure_regret(
        two_rates, {"a": eb.Oracle(PRIOR), "b": eb.Oracle(near)}, priors=1, folder=tmp_path
    )
    assert found.a[0] < found.b[0]


@pytest.mark.parametrize(
    ("family", "methods", "options", "message"),
    [
        ("nueral", ["mle"], {}, "neural"),
        ("neural", ["mel"], {}, "Unknown method"),
        ("neural", ["eb_nbdev:Mel"], {}, "Cannot find"),
        ("neural", [], {}, "one or more"),
        ("neural", [Scaled(1), Scaled(2)], {}, "different names"),
        ("neural", [Scaled(np.nan)], {"priors": 1}, "finite"),
        ("neural", ["mle"], {"n": 0}, "positive"),
    ],
)
def test_bad_studies(family, methods, options, message):
    with pytest.raises(eb.InputError, match=message):
        measure_regret(family, methods, **options)


@pytest.mark.parametrize(
    ("size", "overrides"), [("huge", {}), ("cpu", {"length": 1}), ("cpu", {"lengths": "a,b"})]
)
def test_bad_settings(size, overrides):
    with pytest.raises(eb.InputError):
        start_run("x", {"cpu": {"lengths": [1]}}, size, seed=0, device="cpu", folder=".", **overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 1, "tab', "damaged"), ('{"format": 2}', "upgrade"), ('{"format": 1}', "does not hold")],
)
def test_unreadable_results(tmp_path, text, message):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(eb.InputError, match=message):
        load_results(tmp_path / "x.json")


def test_forecast_errors_by_hand():
    item = TwoPeriod(dataset="d", item="i", x=np.array([2, 0]), y=np.array([5, 4]), factor=4)
    errors = forecast_errors([item], ["mle", Scaled(0.5)])
    assert errors.iloc[0].tolist() == pytest.approx([12.5**0.5, 8.5**0.5, 3.5, 2.5])
    gain = improvement(errors["MAE"]).loc["d", "scaled"]
    assert gain["mean"] == pytest.approx(100 / 3.5) and np.isnan(gain.margin)
