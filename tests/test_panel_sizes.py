"""Panels whose small units are not like their large ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import eb_nbdev as eb

COLUMNS = {"unit": "unit", "period": "period", "progress": False}
COUNTS = {"count": "count", "exposure": "exposure"} | COLUMNS
pytestmark = pytest.mark.filterwarnings("error::eb_nbdev.FitWarning")


def sized(kind, units=3000, seed=11):
    """Four periods and a fifth, of units whose log exposures have a standard deviation of 1.2; and how to fit them."""
    rng, (period, unit) = np.random.default_rng(seed), np.indices((5, units)).reshape(2, -1)
    size, own = rng.normal(0, 1.2, units), np.log(rng.gamma(8, 1 / 8, units))
    level = {"spread": own * np.exp(-0.3 * size), "bend": own + 0.15 * size**2}.get(kind, own + 0.4 * size)[
        unit
    ]
    exposure, rate, columns = np.exp(size[unit] + rng.normal(0, 0.1, len(unit))), np.exp(level), COUNTS
    if kind == "proportions":
        exposure, rate = np.ceil(20 * exposure), special.expit(level - 2.5)
        count, columns = (
            rng.binomial(exposure.astype(int), rate),
            {"count": "count", "trials": "exposure"} | COLUMNS,
        )
    elif kind == "effects":
        exposure, rate = 0.7 / np.sqrt(exposure), level
        count, columns = rng.normal(rate, exposure), {"estimate": "count", "se": "exposure"} | COLUMNS
    else:
        count = rng.poisson(exposure * rate)
    fifth = pd.qcut(size, 5, labels=False)[unit]
    table = pd.DataFrame(
        {"unit": unit, "period": period, "count": count, "exposure": exposure, "true": rate, "fifth": fifth}
    )
    return table[period < 4], table[period == 4], columns


@pytest.mark.parametrize("kind", ["power", "spread", "bend", "proportions", "effects"])
def test_every_fifth_is_covered(kind):
    shares = []
    for past, future, columns in (sized(kind, seed=seed) for seed in (11, 12)):
        rows = (panel := eb.fit_panel(past, **columns)).to_frame()
        forecast = panel.forecast(future.drop(columns="count"))
        place = forecast.cdf(future["count"])
        if kind != "effects":
            place -= np.random.default_rng(0).random(len(future)) * forecast.pmf(future["count"])
        rates = rows.true.between(rows.lower, rows.upper).groupby(rows.fifth).mean()
        shares.append([rates, place.between(0.05, 0.95).groupby(future.fifth).mean()])
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.9, atol=0.04)


@pytest.fixture(scope="module")
def power():
    past, future, _ = sized("power", 1000)
    return eb.fit_panel(past, **COUNTS), past, future.drop(columns="count")


def test_size_is_the_units_and_not_the_rows(power):
    panel, _, future = power
    once, twice = (panel.forecast(future.assign(exposure=k * future.exposure)).mean.sum() for k in (1, 2))
    assert twice == pytest.approx(2 * once, rel=0.02) and panel.estimates().baseline.std() < 0.1
    assert any("much data tend to be" in sentence for sentence in panel.summary())


@pytest.mark.parametrize("rows", [True, False])
def test_a_new_unit_gets_the_rate_of_its_size(power, rows, tmp_path):
    eb.save_fit(power[0], tmp_path / "fit.json", rows=rows)
    new = pd.DataFrame({"unit": [-1, -2], "period": 4, "exposure": [0.2, 5]})
    for panel in power[0], eb.load_fit(tmp_path / "fit.json"):
        assert np.allclose(panel.forecast(new).mean / new.exposure, new.exposure**0.4, rtol=0.2)


def test_partitions_give_the_same_rates(power):
    panel, past, _ = power
    lazy = eb.fit_panel(pytest.importorskip("dask.dataframe").from_pandas(past, npartitions=3), **COUNTS)
    assert np.allclose(lazy.latest.mean.sort_index(), panel.latest.mean.sort_index(), rtol=0.03)
