"""`fit_table` on tables with several rows a unit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eb_nbdev as eb
from eb_nbdev.base.display import readable

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
PANEL = {"count": "x", "exposure": "e", "unit": "id", "period": "t", "method": "gamma"}
BANDS = PANEL | {"period": None, "covariates": "band"}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    unit, period = np.repeat(range(80), 4), np.tile(range(4), 80)
    rows = pd.DataFrame(
        {"id": unit, "t": period, "g": np.where(unit < 40, "a", "b"), "e": rng.uniform(1, 5, 320)}
    )
    rows["band"] = np.array(list("pqrs"))[period]
    rows["x"] = rng.poisson(rows.e * (1 + period) * rng.gamma(3, 1 / 3, 80)[unit])
    return rows.sample(frac=0.9, random_state=0)


@pytest.fixture(scope="module")
def panel(frame):
    return eb.fit_panel(frame, **PANEL)


def test_it_is_the_panels_own_table(frame, panel):
    pd.testing.assert_frame_equal(eb.fit_table(frame, **PANEL), panel.to_frame())
    assert_allclose(
        eb.fit_table(pl.from_pandas(frame), **PANEL, per=10)["upper"], 10 * panel.to_frame().upper
    )


def test_flags_and_ranks_are_of_units(frame, panel):
    table = eb.fit_table(frame, **PANEL, threshold=5, fdr=0.1, ranks=True, credibility=True, excess=True)
    assert set(table.id[table.flagged]) == set(eb.discoveries(panel, 5).index) != set()
    assert_allclose(table["rank"], eb.ranks(panel)["rank"][table.id])
    assert_allclose(table.credibility, panel.latest.credibility[table.id])
    assert_array_equal(table.excess_rank, table.groupby("id").excess.sum().rank(ascending=False)[table.id])


def test_bands_share_a_ratio_that_the_threshold_is_for(frame):
    table = eb.fit_table(frame, **BANDS, threshold=1.2, excess=True, per=1000, predict="e")
    units = eb.fit_panel(frame, **BANDS).latest
    assert_allclose(table.prob_above, units.prob_above(1.2)[table.id])
    assert_allclose(table.ratio, units.mean[table.id], rtol=0.02)
    assert_allclose(table.predicted, table.e * table.rate / 1000)


def test_a_season_reaches_the_panel(frame, tmp_path):
    table = eb.fit_table(frame, **PANEL, season=2)
    pd.testing.assert_frame_equal(table, eb.fit_panel(frame, **PANEL, season=2).to_frame())
    for job in (eb.fit_table, lambda rows, **options: eb.report(rows, tmp_path / "page.html", **options)):
        with pytest.raises(eb.InputError, match="is negative"):
            job(frame, **PANEL, season=-2)
        with pytest.raises(eb.InputError, match="needs `period`"):
            job(frame, **BANDS, season=2)


def test_each_group_is_a_panel_with_its_own_neighbours(frame):
    chain = pd.DataFrame({"a": range(79), "b": range(1, 80)})
    table = eb.fit_table(frame, **PANEL, by="g", neighbours=chain)
    alone = eb.fit_panel(frame[frame.g == "b"], **PANEL, neighbours=chain[40:])
    pd.testing.assert_frame_equal(table[table.g == "b"], alone.to_frame())
    with pytest.raises(eb.InputError, match="neighbour must be one of the units.*has 80"):
        eb.fit_table(frame, **PANEL, by="g", neighbours=chain + 1)
    with pytest.raises(eb.InputError, match="In g a: A unit must have one row in a period"):
        eb.fit_table(pd.concat([frame, frame[frame.g == "a"][:1]]), **PANEL, by="g")


def test_incomplete_rows_and_idle_groups_are_kept_empty(frame):
    idle = frame.assign(
        x=frame.x.where(frame.g == "a", 0).mask(frame.id == 3), e=frame.e.where(frame.g == "a", 0)
    )
    table, empty = (
        eb.fit_table(idle, **PANEL, by="g", missing="keep", ranks=True),
        (frame.g == "b") | (frame.id == 3),
    )
    assert table.rate.isna().equals(empty) and table["rank"].isna().equals(empty)
    assert_allclose(table.rate[~empty], eb.fit_panel(frame[~empty], **PANEL).estimates().rate)


def test_a_reused_panel_is_carried_on(frame):
    earlier, later = eb.fit_panel(frame[frame.t < 3], **PANEL), frame[frame.t == 3]
    renamed = later.rename(columns={"x": "n", "id": "who"})
    table = eb.fit_table(renamed, **PANEL | {"count": "n", "unit": "who"}, reuse=earlier, threshold=5)
    carried = earlier.update(later)
    assert_allclose(table.rate, carried.estimates().rate)
    assert_allclose(table.prob_above, carried.latest.prob_above(5)[later.id])
    for wrong, message in [("exposure", "made with an exposure"), ("period", "Name a period")]:
        with pytest.raises(eb.InputError, match=message):
            eb.fit_table(later, **PANEL | {wrong: None}, reuse=earlier)
    with pytest.raises(eb.InputError, match="reused with `unit`"):
        eb.fit_table(later, count="x", exposure="e", reuse=earlier)


def test_a_forecast_by_groups(frame, cli):
    fits = {key: eb.fit_panel(rows, **PANEL) for key, rows in frame.groupby("g")}
    future = pd.DataFrame({"id": [50, 2, 99, 7], "g": list("baba"), "t": 4, "e": [1, 2, 3, None]})
    eb.save_fit(fits, "fits.json")
    future.to_csv("future.csv", index=False)
    sentence = cli("forecast fits.json future.csv --by g --missing keep -o out.csv").err
    columns = pd.read_csv("out.csv")
    assert_allclose(columns.predicted[[0, 2]], fits["b"].forecast(future.iloc[[0, 2]]).mean)
    assert columns.predicted_upper.isna().tolist() == [False, False, False, True]
    assert f"total is {readable(columns.predicted.sum())}, with a 90% interval" in sentence


def test_a_dask_panel_answers_of_its_units(frame):
    dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")
    lazy = dd.from_pandas(frame.reset_index(drop=True), npartitions=3)
    table = eb.fit_table(lazy, **PANEL, threshold=50, fdr=0.1, per=10, excess=True, prefix="eb_").compute()
    panel = eb.fit_panel(lazy, **PANEL)
    rows = panel.to_frame().compute()
    assert table[list(frame)].equals(rows[list(frame)])
    assert_allclose(table.eb_upper, 10 * rows.upper)
    assert_allclose(table.eb_excess, rows.e * (rows.rate - rows.baseline))
    assert set(table.id[table.eb_flagged]) == set(eb.discoveries(panel, 5).index) != set()
    with pytest.raises(eb.InputError, match="by needs the table in memory"):
        eb.fit_table(lazy, **PANEL, by="g")


def test_a_panel_without_exposures_is_reused_without():
    rows = pd.DataFrame({"shop": np.arange(60) // 3, "n": np.random.default_rng(0).poisson(4, 60)})
    fit = eb.fit_panel(rows, count="n", unit="shop")
    again = eb.fit_table(rows, count="n", unit="shop", reuse=fit)
    assert_allclose(again.rate, fit.update(rows).to_frame().rate)


def test_ranges_are_refused_by_name():
    rows = pd.DataFrame({"shop": [0, 0, 1, 1], "year": [1, 2, 1, 2], "n": [7, "<5", 9, 12]})
    with pytest.raises(eb.InputError, match="only if its counts are exact.*row 1 has '<5'"):
        eb.fit_panel(rows, count="n", unit="shop", period="year")
