"""A user's own panel transformer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.networks.checkpoint import load_checkpoint, save_checkpoint, shipped
from eb_nbdev.tables.histories import fit_panels
from eb_nbdev.tables.spec import Spec

COLUMNS = {"count": "count", "unit": "unit", "period": "period", "progress": False}
UNIT, PERIOD = np.divmod(np.arange(30 * 5), 5)
TABLE = pd.DataFrame({"unit": UNIT, "period": PERIOD, "count": np.random.default_rng(0).poisson(3 + UNIT)})


def write_own(path, factor=0.9):
    original = load_checkpoint(shipped("panel"))
    weights = {name: factor * array for name, array in original.weights.items()}
    save_checkpoint(replace(original, weights=weights), path)
    return path


def next_mean(fit):
    return fit.forecast(horizon=1).mean.to_numpy()


def test_every_forecast_is_the_checkpoints(tmp_path):
    past, last = TABLE[PERIOD < 4], TABLE[PERIOD == 4]
    usual, same, own = (
        eb.fit_panel(past, **COLUMNS, checkpoint=path)
        for path in (None, shipped("panel"), write_own(tmp_path / "own.safetensors"))
    )
    assert np.array_equal(next_mean(usual), next_mean(same))
    for answer in (
        next_mean,
        lambda fit: next_mean(fit.update(last)),
        lambda fit: fit.backtest(1).log_loss["fit_panel"],
        lambda fit: fit.alerts().expected,
    ):
        assert not np.allclose(answer(usual), answer(own), rtol=1e-4)


def test_a_saved_fit_never_forecasts_with_other_weights(tmp_path, monkeypatch):
    path, saved = write_own(tmp_path / "own.safetensors"), tmp_path / "fit.json"
    eb.save_fit(fit := eb.fit_panel(TABLE, **COLUMNS, checkpoint=path), saved)
    right = next_mean(fit)
    assert np.allclose(next_mean(eb.load_fit(saved)), right)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    path.rename(elsewhere / path.name)
    loaded = eb.load_fit(saved)
    assert len(loaded.latest.mean) == 30
    with pytest.raises(eb.InputError, match="own.safetensors .* no such file"):
        next_mean(loaded)
    write_own(path, 0.8)
    with pytest.raises(eb.InputError, match="is another file"):
        next_mean(loaded)
    monkeypatch.chdir(elsewhere)
    assert np.allclose(next_mean(loaded), right)


def test_one_period_keeps_its_checkpoint_for_the_next(tmp_path):
    path = write_own(tmp_path / "own.safetensors")
    with pytest.warns(eb.FitWarning, match="until there is a second period"):
        first = eb.fit_panel(TABLE[PERIOD == 0], **COLUMNS, checkpoint=path)
    eb.save_fit(first, tmp_path / "fit.json")
    grown = eb.load_fit(tmp_path / "fit.json").update(TABLE[PERIOD > 0])
    assert np.allclose(next_mean(grown), next_mean(eb.fit_panel(TABLE, **COLUMNS, checkpoint=path)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checkpoint": "nowhere.safetensors"}, "no checkpoint at"),
        ({"checkpoint": shipped("prior")}, "PriorNetwork"),
        ({"checkpoint": 3}, "path of a file"),
        ({"period": None}, "counts over periods"),
        ({"trials": "trials"}, "counts over periods"),
    ],
)
def test_a_checkpoint_that_cannot_serve_is_refused(options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_panel(TABLE.assign(trials=100), **COLUMNS | {"checkpoint": shipped("panel")} | options)


def test_a_table_job_forecasts_with_it(tmp_path):
    path = write_own(tmp_path / "own.safetensors")
    fits, _, _ = fit_panels(TABLE, Spec(**COLUMNS, checkpoint=path))
    assert np.allclose(next_mean(fits[None]), next_mean(eb.fit_panel(TABLE, **COLUMNS, checkpoint=path)))
