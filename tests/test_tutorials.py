"""Each tutorial as a tool: on another file, with other names, zero-padded ids and no optional column."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import papermill
import pytest
from shapely import box
from traitlets.config import Config

TUTORIALS = Path(__file__).resolve().parents[1] / "nbs" / "tutorials"
NAMES = [
    "alerts",
    "disease",
    "experiments",
    "hospitals",
    "insurance",
    "regression",
    "reorder",
    "roads",
    "sports",
]
ID = "Our code"


def codes(n):
    return np.array([f"{each:04}" for each in range(n)])


def grid(n, periods, name):
    return pd.MultiIndex.from_product([codes(n), periods], names=[ID, name]).to_frame(index=False)


@dataclass
class Page:
    """A tutorial that has been run: its outputs, and the folder of its results."""

    outputs: list
    folder: Path

    def text(self, kind):
        return "\n".join(each.get("data", {}).get(f"text/{kind}", "") for each in self.outputs)

    def table(self, name):
        read = pd.read_excel if name.endswith(".xlsx") else pd.read_csv
        table = read(self.folder / name, dtype={ID: str})
        return table.set_index(ID) if ID in table else table

    def shows(self, values):
        """Whether each value, once rounded, is in a row of the page's tables that has its label."""
        rows = [re.findall(r"<t[hd]>(.*)</t[hd]>", row) for row in self.text("html").split("<tr")]
        return all(
            any(f"{value:.{digits}f}" in row for row in rows if label in row for digits in (0, 1, 2))
            for label, value in values.items()
        )


@pytest.fixture
def run(tmp_path):
    """Runs a tutorial on some tables, and then the shell commands that it printed."""

    def run(name, /, **parameters):
        for key, table in parameters.items():
            if isinstance(table, pd.DataFrame):
                parameters[key] = f"my {key}.csv"
                table.to_csv(tmp_path / parameters[key], index=False)
        parameters["output"] = "my results"
        config = Config(KernelManager={"transport": "ipc"})  # kernels that start together can race for a port
        notebook = papermill.execute_notebook(
            TUTORIALS / f"{name}.ipynb", None, parameters, cwd=tmp_path, progress_bar=False, config=config
        )
        page = Page([o for cell in notebook.cells for o in cell.get("outputs", [])], tmp_path / "my results")
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        for command in re.findall(r"```sh\n(.*?)```", page.text("markdown"), re.DOTALL):
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True)
            assert done.returncode == 0, (command, done.stderr)
        assert not re.search(r"\b(nan|None)\b", page.text("markdown"))
        assert not list(page.folder.glob("made_up*")) and list(page.folder.glob("*.png"))
        return page

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", NAMES)
def test_a_tutorial_has_its_parameters_first_and_describes_its_pictures(name):
    path = TUTORIALS / f"{name}.ipynb"
    cells = [cell for cell in json.loads(path.read_text(encoding="utf-8"))["cells"] if "outputs" in cell]
    assert [at for at, cell in enumerate(cells) if "parameters" in cell["metadata"].get("tags", [])] == [0]
    parameters = list(papermill.inspect_notebook(path))
    assert len(parameters) == len(cells[0]["source"]) and (parameters[0], parameters[-1]) == (
        "file",
        "output",
    )
    for cell in cells:
        source = "".join(cell["source"])
        assert ("#| fig-alt:" in source) == any("image/png" in o.get("data", {}) for o in cell["outputs"])
        assert set(re.findall(r"from eb_nbdev\.([\w.]+)", source)) <= {"datasets", "regression"}
        assert "```sh" not in source and not any(o.get("name") == "stderr" for o in cell["outputs"])


@pytest.mark.parametrize("population", [None, "expected"])
def test_alerts(run, rng, population):
    weeks = pd.date_range("2024-01-01", periods=20, freq="7D").strftime("%d/%m/%Y")
    table = grid(12, weeks, "Week of").assign(Seen=rng.poisson(10, 240))
    table.loc[(table[ID] == "0007") & (table["Week of"] == weeks[-1]), "Seen"] = 60
    table = table.assign(expected=8) if population else table
    page = run(
        "alerts", file=table, district=ID, week="Week of", cases="Seen", population=population, fdr=0.01
    )
    found = page.table("alerts.csv")
    assert len(found) == 12 and page.shows(found.expected.head()) and "`0007` has 60" in page.text("markdown")
    for name in ("alerts.csv", "shell_alerts.csv", "shell_weekly.csv"):
        assert page.table(name).query("flagged").index.tolist() == ["0007"]


def test_disease(run, rng, tmp_path):
    squares = [box(x, y, x + 1, y + 1) for x in range(6) for y in range(5)] + [
        box(9, 9, 10, 10)
    ]  # and an island
    geopandas.GeoDataFrame({"GEOID": codes(31)}, geometry=squares, crs=4326)[::-1].to_file(
        tmp_path / "map.gpkg"
    )
    table = pd.DataFrame({ID: codes(31), "Seen": rng.poisson(40, 31), "expected": 40})
    table.loc[[7, 20], "Seen"] = 120, 8
    names = {"area": ID, "cases": "Seen", "population": "expected", "period": None, "shapes_area": "GEOID"}
    page = run("disease", file=table, shapes_file="map.gpkg", fdr=0.01, **names)
    areas = page.table("areas.xlsx")
    assert areas.list.dropna().to_dict() == {"0007": "high", "0020": "low"} and len(areas) == 31
    assert page.shows(areas.ratio[["0007", "0020"]]) and "raw map is 0007, with 120" in page.text("markdown")
    for side in ("high", "low"):
        shell = page.table(f"shell_{side}.csv")
        assert shell.index[shell.eb_flagged].equals(areas.index[areas.list == side])
        np.testing.assert_allclose(shell.eb_ratio[areas.index], areas.ratio, rtol=1e-4)


def test_experiments_call_a_doubling_100_percent(run, rng):
    table = pd.DataFrame({ID: codes(60), "Old n": 200_000, "New n": 100_000, "Old": rng.poisson(10_000, 60)})
    table["New"] = rng.poisson(5000 * rng.lognormal(0, 0.1, 60))
    table.loc[7, ["Old", "New"]] = 10_000, 10_000
    arms = {"visitors_a": "Old n", "purchases_a": "Old", "visitors_b": "New n", "purchases_b": "New"}
    page = run("experiments", file=table, test=ID, **arms)
    lifts, shell = page.table("lifts.xlsx"), page.table("shell_lifts.csv")
    best = lifts.iloc[0]
    assert best.name == "0007" and best.measured == pytest.approx(100, abs=0.01) and best.ship
    assert 90 < best.lower < 100 < best.upper < 110 and page.shows(lifts.lift.head())
    assert shell.flagged[lifts.index].equals(lifts.ship.rename("flagged"))


def test_hospitals(run, rng):
    table = pd.DataFrame({ID: codes(12).repeat(80)})
    table["Readmitted"] = rng.binomial(1, np.where(table[ID] == "0007", 0.6, 0.15))
    none = {"numeric_risks": [], "categorical_risks": [], "period": None}
    page = run("hospitals", file=table, hospital=ID, outcome="Readmitted", **none)
    league = page.table("league_table.xlsx")
    assert league.index[0] == "0007" and league.lower.iloc[0] > 1 and page.shows(league.ratio.head(8))
    assert league.observed.to_dict() == table.groupby(ID).Readmitted.sum().to_dict()
    pd.testing.assert_frame_equal(page.table("shell_league.csv").loc[league.index], league, check_dtype=False)


@pytest.mark.parametrize("rated", [False, True])
def test_insurance(run, rng, rated):
    table = pd.DataFrame({ID: codes(600), "Zone": rng.choice(["01", "02", "10"], 600), "Cover": 2.5})
    table["Power"] = rng.integers(40, 200, 600)
    table["No. of claims"] = rng.poisson(rng.gamma(2, 0.2, 600) * np.where(table.Zone == "02", 3, 1))
    factors = {"numeric_factors": ["Power"] * rated, "categorical_factors": ["Zone"] * rated}
    page = run(
        "insurance", file=table, policy=ID, claims="No. of claims", years="Cover" * rated or None, **factors
    )
    renewals, scale = page.table("renewals.csv"), page.table("bonus_malus.xlsx")
    assert renewals.index.tolist() == table[ID].tolist() and page.shows(renewals.rate.head())
    assert renewals.rate.sum() == pytest.approx(
        table["No. of claims"].sum() / (2.5 if rated else 1), rel=0.05
    )
    assert (page.folder / "next_year.txt").read_text() in page.text("markdown")
    assert "0599" not in re.findall(r'"(\w+)"', (page.folder / "tariff.json").read_text())
    np.testing.assert_allclose(page.table("shell_renewals.csv").rate, renewals.rate, rtol=1e-4)
    np.testing.assert_allclose(page.table("shell_scale.csv"), scale, rtol=1e-4)


def test_regression(run, rng):
    table = pd.DataFrame({ID: codes(80), "Dose": rng.normal(5, 2, 80), "Noise": rng.normal(size=80)})
    table["Response"] = 10 + 3 * table.Dose + rng.normal(size=80)
    table.loc[[7, 9], "Response"] = np.nan, table.Response[9] + 12
    predictors = {"numeric_predictors": ["Noise", "Dose"], "categorical_predictors": []}
    page = run("regression", file=table, patient=ID, outcome="Response", **predictors)
    predictions = page.table("predictions.csv")
    assert (
        predictions.index[0] == "0007" and len(predictions) == 80 and page.shows(predictions.predicted.head())
    )
    assert predictions.predicted["0007"] == pytest.approx(10 + 3 * table.Dose[7], abs=1)
    assert page.table("suspects.csv").index.tolist() == ["0009"]
    assert page.table("predictors.csv").predictor[0] == "Dose" and "are: `Dose`." in page.text("markdown")


def test_reorder(run, rng):
    table = grid(15, range(1, 13), "Week no").assign(Units=rng.poisson(20, 180))
    page = run(
        "reorder", file=table, item=ID, period="Week no", sold="Units", lead_time=2, service=0.9, checks=2
    )
    levels = page.table("reorder_levels.csv")
    assert levels.index.tolist() == codes(15).tolist() and page.shows(levels.reorder_level.head())
    assert levels.reorder_level.between(44, 56).all()  # a Poisson count of mean 40 has its 90% point at 48
    assert page.table("shell_levels.csv").predicted_upper.tolist() == levels.reorder_level.tolist()
    assert f"demand {page.table('past_service.csv').service[0]:.1%} of" in page.text("markdown")


def test_sports_project_a_season_that_is_still_to_come(run, rng):
    table = grid(40, range(2019, 2024), "Year")
    table["Goals"] = rng.poisson(np.where(table[ID] == "0007", 60, rng.gamma(5, 2, 40).repeat(5)))
    none = {"playing_time": None, "age": None, "name": None}
    page = run("sports", file=table[:-1], player=ID, season="Year", count="Goals", **none)
    projections = page.table("projections.xlsx")
    assert set(projections.Year) == {2024} and len(projections) == 39  # the last player has retired
    assert projections.index[0] == "0007" and page.shows(projections.predicted.head(6))
    shell = page.table("shell_projections.csv")
    np.testing.assert_allclose(shell.predicted[projections.index], projections.predicted, rtol=1e-4)


def test_roads(run, rng):
    sites = grid(120, range(2017, 2024), "Calendar year")
    risk = rng.gamma(4, 1.5, 120).repeat(7)
    risk[sites[ID] == "0007"] = 40
    counts = rng.poisson(risk)
    sites["Works"] = (
        (counts.reshape(120, 7)[:, :3].sum(axis=1) > 27).repeat(7).astype(int)
    )  # the worst records
    counts = rng.binomial(counts, np.where(sites.Works & (sites["Calendar year"] > 2020), 0.5, 1))
    log = sites.loc[sites.index.repeat(counts)]
    days = pd.to_datetime(log["Calendar year"].astype(str)) + pd.to_timedelta(
        rng.integers(365, size=len(log)), "D"
    )
    names = {"site": ID, "date": "When", "year": "Calendar year", "treated": "Works", "treated_mark": 1}
    options = {
        "traffic": None,
        "length": None,
        "traits": [],
        "last_year_before": 2019,
        "first_year_after": 2021,
    }
    page = run("roads", file=log[[ID]].assign(When=days), sites_file=sites, **names, **options)
    listed, study = page.table("sites.xlsx"), page.table("before_after.csv").iloc[0]
    assert listed.index[0] == "0007" and len(listed) == 120 and page.shows(listed.excess.head(10))
    assert study.ratio == pytest.approx(0.5, abs=0.07) and study.units == sites.Works.sum() / 7
    html = (page.folder / "sites.html").read_text(encoding="utf-8")
    assert re.findall(r"<th>(\d{4})</th>", html) == listed.index[:10].tolist()
    assert f"The factor is {study.ratio:.2f}" in html and "a reduction" in html
    shell = page.table("shell_sites.csv").loc[listed.index]
    np.testing.assert_allclose((shell.ratio - 1) * shell.expected, listed.excess, atol=1e-3)
    assert page.table("shell_study.csv").ratio[0] == pytest.approx(study.ratio, rel=1e-4)
