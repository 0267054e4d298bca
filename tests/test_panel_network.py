"""The panel transformer's one forward pass, its prior and its training."""

import numpy as np
import pandas as pd
import pytest
import torch

import eb_nbdev as eb
from eb_nbdev.networks.checkpoint import load_checkpoint, open_network, shipped
from eb_nbdev.networks.panel_head import outlook
from eb_nbdev.networks.panel_input import Panels
from eb_nbdev.networks.panel_network import PanelConfig, encode
from eb_nbdev.training.loop import TrainingOptions, train
from eb_nbdev.training.modules import PanelNetwork
from eb_nbdev.training.panel_prior import draw_panel
from eb_nbdev.training.panel_task import PanelTask, draw_panel_batch

CONFIG, WEIGHTS, _ = open_network(shipped("panel"), PanelConfig)
TINY = PanelConfig(depth=2, width=8, period_width=8)
SHAPES = [(6, 40, 0), (20, 5, 4), (30, 12, 12), (40, 1, 7), (120, 6, 52.18)]
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"))


def panels_of(periods, units, season, seed=0):
    drawn = draw_panel(np.random.default_rng([seed, periods]), periods, units, season)
    arrays = [(each * drawn.read)[None] for each in (drawn.reported, drawn.baseline, drawn.effect)]
    return Panels(*(np.asarray(each, np.float32) for each in (*arrays, [season])))


def answers(panels, horizon, weights=WEIGHTS):
    found = outlook(encode(weights, CONFIG, panels), horizon)
    return [
        found.log_rate,
        found.weight,
        found.dispersion**0.25,
        found.batches**0.25,
        found.slope,
        *found.own,
        *found.common,
    ]


def test_the_shipped_network_is_small_and_finished():
    assert sum(each.size for each in WEIGHTS.values()) < 1_000_000
    training = load_checkpoint(shipped("panel")).training
    assert training["step"] == training["recipe"]["steps"]


@pytest.mark.parametrize("shape", SHAPES)
def test_no_forecast_moves_when_later_rows_change(shape):
    panels, other, cycle = panels_of(*shape), panels_of(*shape, seed=1), round(shape[2])
    for origin, horizon in [
        (0, 1),
        (shape[0] // 2, 3),
        (max(cycle - 2, 1), 1),
        (max(cycle - 1, 1), 60),
        (shape[0] - 2, 1),
    ]:
        past = np.arange(shape[0])[:, None] <= origin
        changed = Panels(
            *(np.where(past, *pair) for pair in zip(panels[:3], other[:3], strict=True)), panels.season
        )
        before, after = answers(panels, horizon), answers(changed, horizon)
        for one, two in zip(before, after, strict=True):
            np.testing.assert_allclose(one[:, : origin + 1], two[:, : origin + 1], atol=1e-5)
        assert not np.allclose(before[0][:, -1], after[0][:, -1], atol=1e-3)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("shape", SHAPES[::2])
def test_numpy_gives_what_pytorch_gives(shape, device):
    panels = panels_of(*shape)
    tensors = {name: torch.tensor(each, device=device) for name, each in WEIGHTS.items()}
    theirs = answers(Panels._make(torch.tensor(each, device=device).double() for each in panels), 2, tensors)
    for one, two in zip(answers(panels, 2), theirs, strict=True):
        np.testing.assert_allclose(one, two.cpu(), atol=5e-3, rtol=5e-3)


def test_the_prior_draws_usable_panels_whose_noise_keeps_the_mean():
    ratios = []
    for seed in range(40):
        panels = draw_panel_batch(np.random.default_rng(seed), 1000, seed % 2).panels
        assert all(each.isfinite().all() for each in panels) and panels.read[:, 0].sum(1).all()
        assert (panels.baseline > 0).all() and (panels.count == panels.count.round()).all()
        ratios += (panels.count.sum((1, 2)) / panels.expected.sum((1, 2))).tolist()
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_draw_the_same_run(device, tmp_path, monkeypatch):
    monkeypatch.setattr(PanelTask, "validate", lambda *_: 0.0)
    recipe, start = TrainingOptions(steps=3, batch=200), PanelNetwork(TINY).weights["read.cells.weight"]
    alone, helped = (
        train(
            PanelNetwork(TINY),
            PanelTask(),
            recipe,
            tmp_path / str(workers),
            device=device,
            workers=workers,
            progress=False,
        )
        .weights["read.cells.weight"]
        .cpu()
        for workers in (0, 1)
    )
    assert not torch.equal(alone, start)
    torch.testing.assert_close(alone, helped)


def test_a_damaged_checkpoint_is_named(tmp_path, monkeypatch):
    data = bytearray(shipped("panel").read_bytes())
    data[-100] ^= 1
    (path := tmp_path / "panel.safetensors").write_bytes(data)
    monkeypatch.setattr("eb_nbdev.panels.transformer.shipped", lambda name: path)
    table = pd.DataFrame({"shop": 0, "year": [1, 2], "sales": [10, 11]})
    with pytest.raises(eb.InputError, match=r"panel.safetensors is damaged"):
        eb.fit_panel(table, count="sales", unit="shop", period="year").forecast(table.assign(year=[3, 4]))
