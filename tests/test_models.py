"""Incomplete tables, and a prior applied to other units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")


def test_a_prior_applied_in_another_unit_warns(drivers):
    fit = eb.fit(drivers.claims, drivers.years)
    with pytest.warns(eb.FitWarning, match="same unit"):
        fit.apply(drivers.claims, 12 * drivers.years)


def test_a_truncated_gamma_fit_is_the_truncated_negative_binomials():
    x, units = np.arange(1, 9), np.array([300, 260, 190, 120, 80, 40, 30, 12])

    def loss(point):
        counts = stats.nbinom(np.exp(point[0]), 1 / (1 + np.exp(point[1] - point[0])))
        return -units @ (counts.logpmf(x) - np.log(counts.cdf(8) - counts.cdf(0)))

    best = optimize.minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9})
    with pytest.warns(eb.FitWarning, match="cannot tell how many units are not listed"):
        fit = eb.fit(x, frequency=units, truncate=(1, 8), method="gamma")
    assert_allclose(
        [fit.prior.shape, fit.prior.mean, fit.log_likelihood], [*np.exp(best.x), -best.fun], rtol=1e-4
    )


@pytest.mark.parametrize("method", ["gamma", "npmle"])
@pytest.mark.parametrize("window", [{"truncate": (1, None)}, {"truncate": (1, 6)}, {"censor": 5}], ids=str)
def test_listed_units_get_their_true_mean_rate(method, window):
    rng = np.random.default_rng(0)
    rates = rng.gamma(1.5, 1.5, 200_000)
    counts = np.minimum(rng.poisson(rates), window.get("censor", 10**6))
    low, high = window.get("truncate", (0, None))
    classes = pd.Series(rates).groupby(counts).agg(["size", "mean"]).loc[low:high]
    fit = eb.fit(classes.index, frequency=classes["size"], method=method, **window)
    assert_allclose(fit.mean[:4], classes["mean"].iloc[:4], rtol=0.04)


@pytest.mark.parametrize(("name", "top"), [("corbet_butterflies", 24), ("shakespeare_words", 100)])
def test_the_classic_tables_without_zeros(real_data, name, top):
    table = pd.read_csv(real_data / "classic" / f"{name}.csv")
    gamma, npmle = (
        eb.fit(table["count"], frequency=table.frequency, truncate=(1, top), method=m)
        for m in ("gamma", "npmle")
    )
    assert npmle.log_likelihood > gamma.log_likelihood and npmle.diagnostics["gap"] < 0.05
    assert_allclose(npmle.mean[0], 2 * table.frequency[1] / table.frequency[0], rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncate": (2, None)}, "only counts from 2 up are listed: row 0 has 1"),
        ({"censor": 2}, "2 means 2 or more: row 2 has 3"),
        ({"truncate": 1}, "least and greatest"),
        ({"truncate": (1, 3), "censor": 3}, "not both"),
        ({"covariates": [1, None, 3]}, "must not be missing: row 1"),
        ({"covariates": [1, 2]}, "each of the 3 counts"),
    ],
)
def test_a_bad_model_is_named(options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit([1, 2, 3], method="gamma", **options)
