"""The networks, the training loop and the checkpoint format."""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import eb_nbdev as eb
from eb_nbdev.families.counts import collapse
from eb_nbdev.networks.checkpoint import load_checkpoint, save_checkpoint, shipped
from eb_nbdev.networks.evidence import INPUTS, Evidence
from eb_nbdev.networks.layers import attend
from eb_nbdev.networks.prior_network import PriorConfig
from eb_nbdev.networks.thesis import ThesisConfig, thesis_means
from eb_nbdev.training.loop import TrainingOptions, train
from eb_nbdev.training.modules import PriorNetwork, ThesisNetwork, load_network
from eb_nbdev.training.prior_batches import TrainingBatch, draw_batch
from eb_nbdev.training.prior_task import PriorTask, scores
from eb_nbdev.training.thesis_task import ThesisTask, thesis_plan

TINY = ThesisConfig(depth=2, width=16, heads=4)
COUNTS = np.random.default_rng(0).poisson(np.tile([3, 17, 40, 42], 128))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def token_by_token(network):
    with torch.no_grad():
        return network(torch.tensor(COUNTS, dtype=torch.float32)[None])[0].numpy()


@pytest.mark.parametrize("name", ["t18", "t24", "t18r", "t24r"])
def test_fit_equals_the_token_by_token_form(name):
    reference = token_by_token(load_network(shipped(name), "ThesisNetwork")[0])
    np.testing.assert_allclose(eb.fit(COUNTS, method=name).mean, reference.clip(0), atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"activation": "relu"}, {"blocks": 0}, {"alternate": True}, {"share_norms": False}, {"heads": 1}],
)
def test_each_option_changes_the_network_and_keeps_its_forms_equal(options):
    config = replace(TINY, depth=4)
    network, plain = ThesisNetwork(replace(config, **options)), ThesisNetwork(config)
    values, position, frequency = np.unique(COUNTS, return_inverse=True, return_counts=True)
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    (tuned,) = thesis_means(arrays, network.config, *np.array([[values], [frequency]], np.float32))
    np.testing.assert_allclose(tuned[position], token_by_token(network), atol=1e-3)
    same_size = len(network.state_dict()) == len(plain.state_dict())
    assert not (same_size and np.allclose(token_by_token(network), token_by_token(plain)))


KILLED_RUN = """
import os, signal, sys
from eb_nbdev.networks.thesis import ThesisConfig
from eb_nbdev.training.modules import ThesisNetwork
from eb_nbdev.training.thesis_task import ThesisTask
from eb_nbdev.training.loop import TrainingOptions, train
import torch
torch.set_num_threads(int(sys.argv[2]))
rate_at = TrainingOptions.rate_at
TrainingOptions.rate_at = lambda self, step: os.kill(os.getpid(), signal.SIGKILL) if step == 7 else rate_at(self, step)
network = ThesisNetwork(ThesisConfig(depth=2, width=16, heads=1))
train(network, ThesisTask(), TrainingOptions(steps=12, batch=2), sys.argv[1], every=5, device="cpu")
"""


def test_a_killed_run_resumes_exactly(tmp_path):
    command = [sys.executable, "-c", KILLED_RUN, tmp_path / "killed", str(torch.get_num_threads())]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert load_checkpoint(tmp_path / "killed").training["step"] == 5
    for name in ("killed", "whole"):
        network = ThesisNetwork(replace(TINY, heads=1))
        train(
            network, ThesisTask(), TrainingOptions(steps=12, batch=2), tmp_path / name, every=5, device="cpu"
        )
    resumed, whole = (load_checkpoint(tmp_path / name) for name in ("killed", "whole"))
    assert resumed.training == whole.training
    torch.testing.assert_close(resumed.weights, whole.weights, rtol=0, atol=0)


def test_another_run_is_not_overwritten(tmp_path):
    train(ThesisNetwork(TINY), ThesisTask(), TrainingOptions(steps=1, batch=2), tmp_path / "run")
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(ValueError, match="another run, whose recipe"):
        train(ThesisNetwork(TINY), ThesisTask(), TrainingOptions(steps=2, batch=2), tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == before


@pytest.mark.parametrize(("recipe", "factor"), [("fast", 0.2), ("thesis", 0.5)])
def test_both_recipes_learn_and_leave_global_randomness_alone(tmp_path, recipe, factor):
    config, task, plan = thesis_plan("t24r", recipe)
    state = torch.get_rng_state()
    network = ThesisNetwork(replace(config, depth=2))
    before = task.validate(network, torch.device("cpu"))
    run = train(network, task, replace(plan, steps=80, batch=4, warm_up=5), tmp_path / "run", device="cpu")
    assert run.training["validation"][-1][1] < factor * before
    assert torch.equal(state, torch.get_rng_state())
    assert eb.fit(COUNTS, method=eb.ThesisTransformer(tmp_path / "run")).mean.shape == COUNTS.shape


def test_the_thesis_schedule():
    plan = thesis_plan("t24", "thesis")[2]
    assert [plan.rate_at(step) for step in (0, 299, 300, 600)] == pytest.approx([0.02, 0.02, 0.018, 0.0162])


def test_the_prior_networks_gradient_is_exact():
    """The Newton step's gradient is taken by a short cut, so compare it with a finite difference."""
    network, batch = (
        PriorNetwork(PriorConfig(rounds=3, width=16)),
        draw_batch(4, np.random.default_rng(2), torch.device("cpu")),
    )

    def doubled(tensors):  # single precision is too coarse for a finite difference
        return [tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors]

    batch = TrainingBatch(Evidence(*doubled(batch.evidence)), *doubled(batch[1:]))
    bias = network.double().weights["read.0.bias"]

    def loss():
        regret, log_score, _ = scores(network, batch)
        return (regret.log1p() + log_score).sum()

    (gradient,) = torch.autograd.grad(loss(), bias)
    direction = 1e-5 * gradient / gradient.norm()
    with torch.no_grad():
        bias += direction
        above = loss()
        bias -= 2 * direction
        assert ((above - loss()) / 2).item() == pytest.approx((gradient @ direction).item(), rel=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["counts", "successes", "effects"])
def test_every_kind_of_layout_gives_a_finite_loss(kind):
    network, task = PriorNetwork(PriorConfig(rounds=1, width=8)), PriorTask(emphasis={kind: 1e9})
    for seed in range(15):
        assert task.loss(network, 3, np.random.default_rng(seed), torch.device("cpu")).isfinite()


def test_a_prior_transformer_of_ones_own_can_be_trained_and_used(tmp_path, monkeypatch):
    monkeypatch.setattr(PriorTask, "validate", lambda *_: 0.0)  # slow, and not the point here
    network = PriorNetwork(PriorConfig(rounds=2, width=16))
    run = train(network, PriorTask(), TrainingOptions(steps=3, batch=2), tmp_path / "run")
    assert run.weights["read.0.weight"].any()
    fit = eb.fit(COUNTS, method=eb.PriorTransformer(checkpoint=tmp_path / "run"))
    assert fit.method == "auto" and not np.allclose(fit.mean, eb.fit(COUNTS).mean, rtol=1e-3)
    rates = np.tile([3, 17, 40, 42], 128)
    assert np.mean((fit.mean - rates) ** 2) < 0.5 * np.mean((COUNTS - rates) ** 2)


def flip_a_weight(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: b"count,rate\n1,2\n",
        lambda data: data.replace(b'depth\\": 24', b'depth\\": 22'),
        lambda data: safetensors.torch.save({"w": torch.ones(1)}),
        flip_a_weight,
    ],
)
def test_a_damaged_checkpoint_is_a_clear_error(tmp_path, damage):
    path = tmp_path / "model.safetensors"
    path.write_bytes(damage(shipped("t24").read_bytes()))
    with pytest.raises(ValueError, match="model.safetensors is damaged"):
        eb.fit([1, 2], method=eb.ThesisTransformer(path))


def test_other_unusable_checkpoints(tmp_path):
    with pytest.raises(ValueError, match="no checkpoint"):
        eb.fit([1, 2], method=eb.ThesisTransformer(tmp_path / "absent"))
    safetensors.torch.save_file({}, tmp_path / "new", {"eb_nbdev": json.dumps({"format": 3})})
    with pytest.raises(ValueError, match="format 3.*upgrade"):
        load_checkpoint(tmp_path / "new")
    save_checkpoint(replace(load_checkpoint(shipped("t24")), config={"width": 64}), tmp_path / "odd")
    with pytest.raises(ValueError, match="do not match its config"):
        eb.fit([1, 2], method=eb.ThesisTransformer(tmp_path / "odd"))


def format_of(path):
    with safetensors.safe_open(path, "np") as file:
        return json.loads(file.metadata()["eb_nbdev"])["format"]


def test_a_checkpoint_records_its_input_and_is_refused_with_another(tmp_path):
    first = Path(__file__).parent / "releases" / "be69f0f" / "prior.safetensors"
    old = load_checkpoint(first)
    save_checkpoint(old, tmp_path / "again")
    assert (format_of(first), format_of(tmp_path / "again")) == (1, 2)
    assert load_checkpoint(tmp_path / "again").inputs == old.inputs == INPUTS
    then, now = (
        eb.fit(COUNTS, method=eb.PriorTransformer(checkpoint=path)) for path in (first, tmp_path / "again")
    )
    np.testing.assert_array_equal(now.mean, then.mean)

    save_checkpoint(replace(old, inputs=INPUTS | {"origin": 2.0}), tmp_path / "other")
    with pytest.raises(eb.InputError, match="trained on another input.*'origin': 2.0"):
        eb.fit(COUNTS, method=eb.PriorTransformer(checkpoint=tmp_path / "other"))


@pytest.mark.parametrize("estimator", [eb.ThesisTransformer, eb.PriorTransformer])
@pytest.mark.parametrize("device", [None, "", "cpu:0"])
def test_pytorch_gives_the_same_rates_as_numpy(estimator, device):
    found, expected = (eb.fit(COUNTS, method=estimator(device=name)).mean for name in (device, "cpu"))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("estimator", [eb.ThesisTransformer, eb.PriorTransformer])
@pytest.mark.parametrize("device", ["cuda:99", "mps", "xpu:99", "meta", "gpu", 1.5])
def test_an_absent_device_is_a_clear_error(estimator, device):
    if device == "mps" and torch.backends.mps.is_available():
        pytest.skip("this machine has one")
    with pytest.raises(eb.InputError, match=f"device.*{device}"):
        eb.fit(COUNTS, method=estimator(device=device))


def test_a_thesis_network_gives_tables_in_company_what_they_get_alone():
    rng, t18 = np.random.default_rng(0), eb.ThesisTransformer("t18")
    tables = [collapse(rng.poisson(rng.uniform(0, top, 200)), 2)[0] for top in rng.uniform(0, 50, 20)]
    for table, found in zip(tables, t18.estimate_many(tables), strict=True):
        np.testing.assert_allclose(found.mean, t18.estimate(table).mean, atol=1e-3)


def test_attention_over_many_tokens_is_the_same_in_parts():
    rng = np.random.default_rng(0)
    projected, bias = rng.normal(size=(1, 1100, 24)), rng.normal(size=(1, 1, 1, 1100))
    whole = attend(torch.tensor(projected), 4, torch.tensor(bias))
    np.testing.assert_allclose(attend(projected, 4, bias), whole, atol=1e-12)


@needs_gpu
@pytest.mark.parametrize("estimator", [eb.ThesisTransformer, eb.PriorTransformer])
def test_a_gpu_gives_the_same_rates(estimator):
    cpu, gpu = (eb.fit(COUNTS, method=estimator(device=device)).mean for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=0.01)


@needs_gpu
def test_a_gpu_trains_like_a_cpu(tmp_path):
    cpu, gpu = (
        train(ThesisNetwork(TINY), ThesisTask(), TrainingOptions(steps=20), tmp_path / device, device=device)
        for device in ("cpu", "cuda")
    )
    assert gpu.training["validation"][-1][1] == pytest.approx(cpu.training["validation"][-1][1], rel=0.02)
