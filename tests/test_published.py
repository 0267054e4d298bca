"""Published values, and the methods on real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")


def fit_file(folder, name, method):
    table = pd.read_csv(folder / "classic" / f"{name}.csv")
    return eb.fit(table["count"], table.get("exposure"), frequency=table.get("frequency"), method=method)


def test_npmle_on_thyrions_claims():
    fit = eb.fit(range(8), frequency=[7840, 1317, 239, 42, 14, 4, 4, 1], method="npmle")
    assert_allclose(fit.log_likelihood, -5340.7035, atol=0.002, rtol=0)


def test_npmle_on_the_thai_data(real_data):
    fit = fit_file(real_data, "thai_illness_spells", "npmle")
    assert_allclose(fit.log_likelihood, -1553.8102, atol=0.002, rtol=0)
    assert_allclose(fit.prior.atoms, [0.14339, 2.81728, 8.16417, 16.15583], atol=1e-3)
    assert_allclose(fit.prior.weights, [0.19693, 0.47998, 0.26926, 0.05384], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "shape", "rate"),
    [
        ("thyrion_claims", 0.70151, 1 / 0.30556),
        ("thai_illness_spells", 1.06062, 1 / 4.19425),
        ("norberg_life", 6.0204, 5.2492 * 344),
        ("pump_failures", 0.82297, 1.26165),
    ],
)
def test_gamma_priors(real_data, name, shape, rate):
    prior = fit_file(real_data, name, "gamma").prior
    assert_allclose([prior.shape, prior.rate], [shape, rate], rtol=1e-4)


def test_npmle_finds_norbergs_remote_group(real_data):
    prior = fit_file(real_data, "norberg_life", "npmle").prior
    assert 7 < prior.atoms[-1] * 344 < 9 and prior.weights[-1] < 0.05


def test_t24r_predicts_next_seasons_goals(real_data):
    goals = pd.read_csv(real_data / "nhl" / "nhl_skater_goals.csv.gz")
    rated = eb.fit_table(goals, count="goals", by="season", method="t24r")
    assert len(rated) == 24_107
    pairs = rated.merge(
        goals.assign(season=goals.season - 1), on=["season", "player_id"], suffixes=("", "_next")
    )
    errors = pairs[["rate", "goals"]].sub(pairs.goals_next, axis=0).pow(2).groupby(pairs.season).mean()
    assert 1 - np.sqrt(errors.rate / errors.goals).mean() > 0.03
