"""Training on a user's sampler: what it may return, what is learned, and the notebooks that take one."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.cli import main
from eb_nbdev.networks.checkpoint import checkpoint_label, load_checkpoint, save_checkpoint, shipped
from eb_nbdev.networks.prior_network import PriorConfig
from eb_nbdev.training.loop import TrainingOptions, train
from eb_nbdev.training.modules import PriorNetwork, load_network
from eb_nbdev.training.own import own_batches, own_panel_batches
from eb_nbdev.training.panel_task import PanelTask
from eb_nbdev.training.prior_task import SECOND_STAGE, PriorTask, scores
from eb_nbdev.training.samplers import draw_own_panel

NBS, CPU = Path(__file__).resolve().parents[1] / "nbs", torch.device("cpu")
SAMPLERS = """
import numpy as np

def priors(rng):
    return {"prior": rng.choice([2, 9, 20], 2000, p=rng.dirichlet([8, 8, 8])), "units": 60}

def panels(rng):
    expected = np.outer(1 + np.arange(14) % 4, rng.gamma(2, 5, 40))
    return {"count": rng.poisson(expected), "expected": expected, "season": 4, "horizon": 2}
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(SAMPLERS)
    return tmp_path / "mine.py"


@pytest.mark.parametrize(
    "prior",
    [stats.gamma(3, scale=0.5), eb.GammaPrior(shape=3, mean=1.5), stats.gamma(3, scale=0.5).rvs(10**5, 0)],
)
def test_each_form_of_a_prior_has_the_conjugate_oracle(prior):
    table = eb.simulate(lambda rng: {"prior": prior, "exposure": 2, "units": 5000}, 0)
    usual = table[table.observed < 10]
    np.testing.assert_allclose(usual.oracle, (3 + usual.observed) / 4, rtol=0.015)
    assert table.observed.mean() == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, r"one-dimensional array.*shape \(\)"),
        ("gamma", "array of numbers, but is a str"),
        (([1, 2], [1, 1]), r"return dict\(prior=..., exposure=...\)"),
        ([1, np.nan], "finite, zero or more: row 1 has nan"),
        ([1e13], "Counts must be at most"),
        ({"rates": [1]}, r"\['prior'\].*got the keys \['rates'\]"),
        ({"prior": [1], "units": 2.5}, "units must be a whole number"),
        ({"prior": [1], "exposure": [1, 2], "units": 3}, "exposure must be one number, or 3"),
        ({"prior": [1], "exposure": [1, -2]}, "row 1 has -2"),
        ({"prior": [1], "exposure": 0}, "Nothing was observed"),
        ({"prior": [1], "se": 1, "trials": 3}, "cannot be used together"),
        ({"prior": [1.5], "trials": 3}, "from 0 to 1"),
        (eb.DiscretePrior([0.5], family="binomial"), "binomial prior needs trials"),
    ],
)
def test_a_faulty_prior_is_a_clear_error_before_training(returned, message, tmp_path):
    def faulty(rng):
        return returned

    with pytest.raises(eb.InputError, match=f"In the sampler faulty: .*{message}"):
        eb.train_network(faulty, tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": 1}, "got the keys"),
        ({"count": np.ones(5)}, r"shape \(periods, units\)"),
        ({"count": np.full((5, 3), 0.5)}, "whole number.*unit 0 has 0.5 in period 0"),
        ({"count": np.full((5, 3), np.nan)}, "only NaN"),
        ({"expected": np.ones((3, 5))}, r"expected has the shape \(3, 5\)"),
        ({"expected": np.inf}, "expected must be finite"),
        ({"horizon": 5}, "more periods than the horizon"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"season": "weekly"}, "season must be a number"),
    ],
)
def test_a_faulty_panel_is_a_clear_error(change, message):
    with pytest.raises(eb.InputError, match=message):
        draw_own_panel(lambda rng: {"count": np.ones((5, 3)), "expected": 1} | change, None)


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        ("gama", {}, "Unknown family of priors 'gama'. Use one of neural, dirichlet"),
        ("absent.py:draw", {}, "There is no file .*absent.py"),
        ("absent_module:draw", {}, "cannot be imported"),
        ("math:pi", {}, "math has no function called 'pi'"),
        ([1, 2], {}, "function of a NumPy generator, not a list"),
        ("neural", {"network": "t12"}, "Unknown network 't12'. Use one of prior, panel"),
        ("neural", {"network": "panel"}, r"\['count', 'expected'\].*got a DiscretePrior"),
        ("neural", {"share": 0}, "share must be above 0"),
        ("neural", {"steps": 0}, "steps must be an int, 1 or more"),
        ("neural", {"steps": "many"}, "steps must be an int, 1 or more"),
        ("neural", {"start": "scratch"}, "no checkpoint at"),
        ("neural", {"start": shipped("panel")}, "holds a PanelNetwork"),
        (lambda rng: {"prior": [1], "exposure": [1, 2]}, {"network": "t18"}, "equal exposures"),
    ],
)
def test_a_faulty_call_is_a_clear_error(sampler, options, message, tmp_path):
    with pytest.raises(eb.InputError, match=message):
        eb.train_network(sampler, tmp_path / "run", **options)


def test_an_emphasis_on_an_unknown_family_is_an_error():
    with pytest.raises(eb.InputError, match="Unknown family of priors 'gama'. The families are gamma, "):
        PriorTask(emphasis={"gama": 2})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "sampler",
    [
        lambda rng: {"prior": rng.gamma(2, 1e-5, 3000), "exposure": rng.lognormal(12, 1, 80)},
        lambda rng: {"prior": rng.beta(20, 3, 3000), "trials": rng.integers(1, 60, 80)},
        lambda rng: {
            "prior": rng.normal(-0.2, 0.1, 3000) * (rng.random(3000) < 0.5),
            "se": 0.05,
            "units": 80,
        },
        lambda rng: {"prior": rng.lognormal(rng.uniform(0, 12), 1.5, 500), "units": 150},
    ],
)
def test_training_sees_the_error_that_fit_makes(sampler, tmp_path):
    """Nothing widens a specialised prior. The rates' unit does not matter, nor which way round a table is shown."""
    weights = load_checkpoint(shipped("prior"))
    save_checkpoint(replace(weights, config=weights.config | {"specialised": True}), tmp_path / "own")
    network = load_network(shipped("prior"), "PriorNetwork")[0]
    for seed in range(2):
        (batch,), table = (
            own_batches(sampler, 1, np.random.default_rng(seed), CPU),
            eb.simulate(sampler, seed),
        )
        assert batch.whereabouts.sum() == pytest.approx(1, abs=1e-3)
        assert PriorTask().losses(network, batch).isfinite()
        plain = batch._replace(error_weight=batch.evidence.frequency / batch.evidence.n)
        size, unguarded = table.columns[1], eb.PriorTransformer(checkpoint=tmp_path / "own", guard=False)
        fit = eb.fit(table.observed, method=unguarded, **{size: table[size]})
        assert scores(network, plain)[0].item() == pytest.approx(
            ((fit.mean - table.oracle) ** 2).mean(), rel=0.02
        )


def test_a_long_wide_panel_with_gaps_is_cut_to_what_the_network_reads():
    def sampler(rng):
        count = np.where(rng.random((300, 900)) < 0.3, np.nan, rng.poisson(3, (300, 900)))
        count[:180], count[180, 1:], count[180, 0] = np.nan, np.nan, 2
        return {
            "count": count,
            "expected": 3,
            "exposure": np.where(np.isnan(count), np.nan, 1e6),
            "horizon": 4,
        }

    (batch,) = own_panel_batches(sampler, 1, np.random.default_rng(0))
    assert batch.periods == 116 and batch.panels.count.shape == (1, 120, 400)
    assert batch.panels.read[0, 0].sum() == 1 and all(each.isfinite().all() for each in batch.panels)


def test_a_run_is_known_by_its_draws_and_its_first_weights(mine, tmp_path):
    def run(**options):
        return eb.train_network(f"{mine}:priors", tmp_path / "run", network="t18", steps=1, **options)

    before = run().read_bytes()
    assert run().read_bytes() == before
    with pytest.raises(eb.InputError, match="another run.*from t18.safetensors.*from random weights"):
        run(start="random")
    mine.write_text(SAMPLERS.replace("[2, 9, 20]", "[2, 9, 21]"))
    with pytest.raises(eb.InputError, match="another run, whose task is priors"):
        run()
    assert (tmp_path / "run").read_bytes() == before


def test_a_run_from_before_a_field_of_the_config_is_the_same_run(tmp_path):
    path = shutil.copy(shipped("prior"), tmp_path)
    options = TrainingOptions(**load_checkpoint(shipped("prior")).training["recipe"])
    run = train(PriorNetwork(PriorConfig()), PriorTask(emphasis=SECOND_STAGE), options, path)
    assert run.training["step"] == options.steps


def run_notebook(name, **parameters):
    """Run a notebook's cells here, with parameters set as papermill sets them, and return its variables."""
    names = {}
    for cell in json.loads((NBS / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            if "parameters" in cell["metadata"].get("tags", []):
                assert parameters.keys() <= names.keys()
                names |= parameters
    return names


@pytest.mark.parametrize(
    ("name", "parameters", "file"),
    [
        ("train_prior", {"second_steps": 1, "batch": 2}, "prior"),
        ("train_panel", {"batch": 200}, "panel"),
        ("train", {"models": "t18,t18r"}, "t18r"),
        ("train_joint", {"columns": 2, "n": 16}, "joint2"),
        ("train_prior", {"sampler": "priors", "start": "random", "batch": 2}, "own-prior"),
        ("train_panel", {"sampler": "panels", "start": "random", "batch": 200}, "own-panel"),
        ("train", {"sampler": "priors", "models": "t18"}, "own-t18"),
    ],
)
def test_the_training_notebooks_run(name, parameters, file, mine, tmp_path, monkeypatch):
    for task in PriorTask, PanelTask:
        monkeypatch.setattr(task, "validate", lambda *_: 1.0)  # slow, and not the point here
    if "sampler" in parameters:
        parameters = parameters | {"sampler": f"{mine}:{parameters['sampler']}"}
    threads = torch.get_num_threads()
    run_notebook(f"experiments/{name}", steps=1, threads=threads, output_folder=tmp_path, **parameters)
    training = load_checkpoint(tmp_path / f"{file}.safetensors").training
    assert training["step"] == 1 and ("80% of steps" in training["task"]) == ("sampler" in parameters)


def test_the_tutorial_runs_and_its_checkpoints_serve_everywhere(mine, tmp_path):
    samplers = {"sampler": f"{mine}:priors", "panel_sampler": f"{mine}:panels"}
    page = run_notebook("tutorials/own_prior", **samplers, steps=2, panel_steps=1, draws=2, output=tmp_path)
    assert {"gain.csv", "cost.csv", "panels.csv"} <= {path.name for path in tmp_path.iterdir()}

    def estimate(file, *flags):
        assert not main(
            ["estimate", str(tmp_path / file), *map(str, flags), "--save-fit", str(saved), "--quiet"]
        )
        return eb.load_fit(saved)

    saved, table, checkpoint = tmp_path / "saved.json", page["table"], page["checkpoint"]
    fit = estimate("table.csv", "--count", "observed", "--checkpoint", checkpoint)
    assert fit.diagnostics["checkpoint"] == checkpoint_label(checkpoint)
    assert load_checkpoint(checkpoint).config["specialised"]
    assert fit.prior.sd == pytest.approx(eb.fit(table.observed, method=page["tuned"]).prior.sd)
    assert fit.prior.sd != pytest.approx(eb.fit(table.observed).prior.sd)

    count, checkpoint = (
        runpy.run_path(mine)["panels"](np.random.default_rng(0))["count"],
        page["panel_checkpoint"],
    )
    frame = pd.DataFrame(count).stack().rename_axis(["t", "u"]).rename("n").reset_index()
    frame.to_csv(tmp_path / "panel.csv", index=False)
    panel = estimate("panel.csv", "--count", "n", "--unit", "u", "--period", "t", "--checkpoint", checkpoint)
    tuned, usual = (
        eb.fit_panel(frame, count="n", unit="u", period="t", checkpoint=path).forecast(horizon=1).mean
        for path in (checkpoint, None)
    )
    np.testing.assert_allclose(np.sort(panel.forecast(horizon=1).mean), np.sort(tuned), rtol=1e-4)
    assert not np.allclose(tuned, usual, rtol=1e-3)
    assert checkpoint.name in saved.read_text()
