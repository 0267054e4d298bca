"""Rankings and paired tests."""

import choix
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from eb_nbdev import InputError
from eb_nbdev.studies.thesis.plackett_luce import plackett_luce
from eb_nbdev.studies.thesis.regret import mean_regrets, paired_t, projected_t, regret


def test_plackett_luce_agrees_with_choix():
    losses = np.random.default_rng(0).normal(np.arange(5) * 0.7, 1, (80, 5))
    expected = choix.ilsr_rankings(5, losses.argsort(axis=1).tolist())
    assert_allclose(plackett_luce(pd.DataFrame(losses)).coefficient.sort_index(), expected, atol=1e-6)


def test_one_upset_in_many_trials_gives_a_finite_gap():
    losses = pd.DataFrame({"a": [0] * 9999 + [2], "b": 1})
    assert plackett_luce(losses, "b").coefficient["a"] == pytest.approx(np.log(9999), abs=1e-4)


def test_a_single_ranking_is_all_tiers():
    assert plackett_luce(pd.DataFrame([[2, 1, 0]])).tier.to_dict() == {2: 1, 1: 2, 0: 3}


def test_a_tie_is_a_win_for_each():
    losses = pd.DataFrame({"a": [0, 0, 0, 1, 1], "b": 1})
    assert plackett_luce(losses, "b").coefficient["a"] == pytest.approx(np.log(5 / 2))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1, max_size=6))
def test_rankings_with_ties(rows):
    losses = pd.DataFrame(rows, columns=list("abcd")).assign(twin=lambda table: table.a)
    ranking = plackett_luce(losses)
    assert_allclose(ranking.loc["a"], ranking.loc["twin"], atol=1e-6)
    assert_allclose(plackett_luce(losses.iloc[::-1, ::-1]).loc[ranking.index], ranking, atol=1e-6)
    for tier in range(1, ranking.tier.max()):
        above = ranking.index[ranking.tier <= tier]
        assert (losses[above].max(axis=1) < losses.drop(columns=above).min(axis=1)).all()


@pytest.mark.parametrize("score", [mean_regrets, plackett_luce, lambda losses: paired_t(losses, "a")])
def test_a_missing_loss_is_named(score):
    with pytest.raises(InputError, match="'b'.*row 1"):
        score(pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}))


def test_bad_arguments():
    losses = pd.DataFrame({"a": [1, 2], "b": [2, 4]})
    for call in (
        lambda: paired_t(losses, "c"),
        lambda: paired_t(losses[:1], "a"),
        lambda: plackett_luce(losses, "c"),
        lambda: projected_t(losses, "a", priors=10, repeats=10),
        lambda: regret([1, 2], [1]),
    ):
        with pytest.raises(InputError):
            call()
