"""A program written against a release keeps working, and what it stored still opens."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from releases import others, panels, surface

import eb_nbdev as eb
from eb_nbdev.panels.result import fitted_panel

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
FOLDER = Path(__file__).parent / "releases" / "be69f0f"
RECORD = json.loads((FOLDER / "record.json").read_text())
PANEL_FOLDER = FOLDER.with_name("59b7e57")
PANELS = json.loads((PANEL_FOLDER / "record.json").read_text())
# Networks run in single precision, and the NPMLE's atoms are fixed only as well as its flat likelihood allows.
EXACT, NETWORK, NPMLE = 1e-5, 1e-3, 2e-3


def assert_same(now, then, tolerance):
    for name, values in then.items():
        scale = np.nanmax(np.abs(values))
        assert_allclose(now[name], values, rtol=tolerance, atol=tolerance * scale / 10, err_msg=name)


def test_every_name_takes_every_call_that_it_took():
    names = surface.names()
    assert not set(RECORD["names"]) - set(names)
    for name, then in RECORD["names"].items():
        if then is not None:
            now = names[name]
            positional = [each for each in then if "POSITIONAL" in each[1]]
            assert [each[:2] for each in now[: len(positional)]] == [each[:2] for each in positional], name
            defaults = {argument: default for argument, _, default in now}
            for argument, _, default in then:
                assert argument in defaults and default in ("required", defaults.pop(argument)), (
                    name,
                    argument,
                )
            assert "required" not in defaults.values(), name


def test_every_flag_remains():
    flags = surface.flags()
    assert sum(map(len, RECORD["flags"].values())) > 90
    for command, then in RECORD["flags"].items():
        assert not set(then) - set(flags[command]), command


@pytest.fixture(scope="module")
def fits():
    """Today's code with the release's own weights, which have been trained afresh since."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("auto", "thesis"):
            patch.setattr(
                f"eb_nbdev.estimators.{module}.shipped", lambda name: FOLDER / f"shipped-{name}.safetensors"
            )
        return surface.fits()


def test_todays_weights_give_nearly_the_same_rates():
    for name, fit in surface.fits().items():
        if name.startswith(("auto", "t1", "t2")):
            then = RECORD["fits"][name]
            sd = then.get("sd", RECORD["fits"]["auto"]["sd"])  # the thesis's networks give none
            moved = (np.asarray(fit.mean) - then["rate"]) / sd
            assert np.average(moved**2, weights=fit.frequency) ** 0.5 < 0.15, name


@pytest.mark.parametrize("name", RECORD["fits"])
def test_each_method_gives_the_same_values(fits, name):
    tolerance = NPMLE if "npmle" in name else NETWORK if name.startswith(("auto", "t1", "t2")) else EXACT
    assert_same(surface.answers(fits[name]), RECORD["fits"][name], tolerance)


def test_the_other_functions_give_the_same_values():
    assert_same(surface.others(), RECORD["others"], EXACT)


@pytest.mark.parametrize("name", RECORD["saved fits"])
def test_a_saved_fit_opens_and_can_be_saved_again(name, tmp_path):
    assert_same(surface.reopened(FOLDER / name), RECORD["saved fits"][name], EXACT)
    eb.save_fit(eb.load_fit(FOLDER / name), tmp_path / name)
    assert_same(surface.reopened(tmp_path / name), RECORD["saved fits"][name], EXACT)


@pytest.mark.parametrize("name", PANELS)
def test_a_saved_panel_opens_forecasts_and_carries_on(name, tmp_path):
    path, rows = PANEL_FOLDER / f"{name}.fit.json", panels.table()
    fit, (first, second) = eb.load_fit(path), (rows[rows.year == year] for year in (2020, 2021))
    eb.save_fit(fit, tmp_path / "fit.json")
    again = eb.load_fit(tmp_path / "fit.json")
    for each in (fit, again):
        assert_same(panels.answers(each), PANELS[name]["answers"], EXACT)
    # The release corrected the filter's forecasts, by a few per cent.
    forecast, then = fit.forecast(first).mean, np.array(PANELS[name]["forecast"])
    assert np.mean(np.abs(forecast - then)) < 0.05 * np.mean(np.abs(then))
    assert_allclose(again.forecast(first).mean, forecast)
    later = fit.update(first).forecast(second).mean
    assert_allclose(again.update(first).forecast(second).mean, later)
    assert np.corrcoef(later, second[fit.columns.count])[0, 1] > 0.8


@pytest.mark.parametrize("name", [name for name in PANELS if name != "no-periods"])
def test_a_saved_panel_keeps_its_state(name):
    path = PANEL_FOLDER / f"{name}.fit.json"
    then, now = json.loads(path.read_text())["panel"]["history"], fitted_panel(eb.load_fit(path)).model
    assert_allclose(now.memory.states, then["memory"]["beliefs"])
    assert_allclose(now.baselines.shift, then["memory"]["shift"])


def test_the_other_fits_of_version_2_open_and_can_be_saved_again(tmp_path):
    eb.save_fit(opened := eb.load_fit(PANEL_FOLDER / "others.fit.json"), tmp_path / "fit.json")
    for fits in (opened, eb.load_fit(tmp_path / "fit.json")):
        for name, then in json.loads((PANEL_FOLDER / "others.json").read_text()).items():
            assert_same(others.answers(fits[name]), then, EXACT)


def test_a_saved_panel_may_name_its_units_by_floats(tmp_path):
    document = json.loads((path := PANEL_FOLDER / "covariates.fit.json").read_text())
    document["panel"]["names"] = [at + 0.5 for at in range(panels.UNITS)]
    (tmp_path / "fit.json").write_text(json.dumps(document))
    assert_allclose(eb.load_fit(tmp_path / "fit.json").latest.mean, eb.load_fit(path).latest.mean)


@pytest.mark.parametrize("kind", RECORD["checkpoints"])
def test_a_checkpoint_gives_the_same_values(kind):
    fit = eb.fit(surface.units().x, method=surface.CHECKPOINTS[kind](FOLDER / f"{kind}.safetensors"))
    assert_same(surface.answers(fit), RECORD["checkpoints"][kind], NETWORK)


def test_the_demo_keeps_its_command():
    done = subprocess.run([sys.executable, "-m", "eb_nbdev.demo", "--help"], capture_output=True, text=True)
    assert "--output" in done.stdout and "--season" in done.stdout
