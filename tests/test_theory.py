"""The constructed transformers against clipped Robbins."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from eb_nbdev import InputError
from eb_nbdev.theory import robbins_transformer

both_kinds = pytest.mark.parametrize("kind", ["one-hot", "compact"])


def clipped_robbins(counts, d, g):
    N = Counter(counts)
    return [min((x + 1) * N[x + 1] / N[x], g) if x < d else g for x in counts]


@both_kinds
@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 14), min_size=1, max_size=60), st.integers(1, 12), st.floats(0.01, 200))
def test_any_sample(kind, counts, d, g):
    assert_allclose(robbins_transformer(d, g, kind)(counts), clipped_robbins(counts, d, g), atol=1e-6, rtol=0)


@both_kinds
@pytest.mark.parametrize(("d", "g", "n"), [(40, 50, 100_000), (1000, 1000, 5000)])
def test_large_samples_and_ranges(kind, d, g, n):
    rng = np.random.default_rng(0)
    counts = [0, d - 1, d, d + 1, 10**9, *rng.poisson(rng.uniform(0, 1.1 * d, n)).tolist()]
    assert_allclose(robbins_transformer(d, g, kind)(counts), clipped_robbins(counts, d, g), atol=1e-6, rtol=0)


@both_kinds
def test_arrays_tensors_and_frequencies_agree(kind):
    network, counts = robbins_transformer(300, 400, kind), [254, 255, 255, 3]
    for form in (np.array(counts, np.uint8), torch.tensor(counts), torch.tensor(counts).float()):
        assert_allclose(network(form), [400, 0, 0, 0], atol=1e-6)
    assert_allclose(network([1, 2], frequency=[4, 6]), [3, 0], atol=1e-6)


@both_kinds
def test_the_mlp_is_frozen_and_improves_with_its_width(kind):
    counts = np.random.default_rng(0).poisson(20, 300).tolist()
    networks = [robbins_transformer(40, 50, kind, relus=relus) for relus in (10, 100, 1000, 10_000)]
    errors = [np.abs(network(counts).numpy() - clipped_robbins(counts, 40, 50)).max() for network in networks]
    assert (np.diff(np.log10(errors)) < -1).all() and errors[-1] < 1e-6
    assert not any(weights.requires_grad for weights in networks[0].parameters())


def test_only_the_compact_width_is_constant():
    assert [robbins_transformer(d, 5, "compact").embedding.shape[1] for d in (3, 3000)] == [5, 5]
    assert robbins_transformer(30, 5).embedding.shape[1] == 32


@pytest.mark.parametrize(
    "options",
    [
        {"d": 0},
        {"d": 2.5},
        {"g": 0},
        {"g": np.inf},
        {"g": "5"},
        {"kind": "dense"},
        {"relus": 1},
        {"sharpness": -1},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        robbins_transformer(**({"d": 5, "g": 5} | options))


@pytest.mark.parametrize("counts", [[], [1, -1], [0.5], [[1, 2]]])
def test_bad_counts(counts):
    with pytest.raises(InputError):
        robbins_transformer(5, 5)(counts)
