"""Every experiment at its smoke size, through papermill; and the results that the site shows."""

import json
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import papermill
import pytest
import torch

from eb_nbdev.studies.thesis.claims import as_html
from eb_nbdev.studies.thesis.forecasts import forecast_errors, improvement
from eb_nbdev.studies.thesis.regrets import measure_regret
from eb_nbdev.studies.thesis.runs import load_results
from eb_nbdev.studies.thesis.two_period import two_period_sets

EXPERIMENTS = Path(__file__).resolve().parents[1] / "nbs" / "experiments"
NAMES = [
    "prior_families",
    "architecture",
    "sample_size",
    "rate_range",
    "run_time",
    "real_data",
    "internals",
    "residual_updates",
    "features",
    "monotonicity",
    "training_setup",
    "training_length",
]
# Those that take more methods, and a table that lists them.
COMPARISONS = {
    "prior_families": "regret",
    "sample_size": "regret",
    "rate_range": "ranges",
    "run_time": "times",
    "real_data": "gains",
}


def write_downloads(folder):
    """Made-up hockey exports, event files and books."""
    rng = np.random.default_rng(0)
    for part in ("nhl", "mlb", "books"):
        (folder / part).mkdir(parents=True)
    skill = rng.gamma(2, 4, 60)
    for year in (2016, 2017, 2018):
        rows = [f"P\\p{i},BOS,{['D', 'C', 'LW'][i % 3]},80,{g}" for i, g in enumerate(rng.poisson(skill))]
        (folder / "nhl" / f"{year}.csv").write_text("\n".join(["Player,Tm,Pos,GP,G", *rows]))
        lines = []
        for day in range(1, 31):
            lines += [f"id,BOS{year}04{day:02}0", f'start,p{day % 7},"P",1,0,1']
            lines += [f"play,1,0,b{i},00,X,{rng.choice(['S7', 'K', '63'])}" for i in range(20)]
        (folder / "mlb" / f"{year}BOS.EVA").write_text("\n".join(lines))
        words = rng.zipf(1.2, (500, 10)) % 1000
        (folder / "books" / f"{year}.txt").write_text(
            "\n".join(" ".join(f"w{w}" for w in row) for row in words)
        )
    return folder


def smoke(name, folder, device):
    parameters = {"size": "smoke", "device": device, "output_folder": str(folder)}
    if name == "real_data":
        parameters["data_folder"] = str(write_downloads(folder / "data"))
    if name in COMPARISONS:
        parameters["methods"] = "eb_nbdev:Gamma"
    papermill.execute_notebook(EXPERIMENTS / f"{name}.ipynb", None, parameters, progress_bar=False)
    return load_results(folder / f"{name}.json")


@pytest.mark.parametrize("name", NAMES)
def test_smoke_size_saves_the_tables_that_the_verdicts_read(name, tmp_path):
    run, tables = smoke(name, tmp_path, "cpu")
    assert (run.name, run.size, run.device) == (name, "smoke", "cpu")
    assert all(len(table) for table in tables.values())
    shown_run, shown = load_results(EXPERIMENTS / "results" / f"{name}.json")
    assert run.settings.keys() == shown_run.settings.keys() and tables.keys() == shown.keys()
    for key, table in tables.items():
        assert set(table.columns) <= set(shown[key].columns)
    if name in COMPARISONS:
        assert "eb_nbdev:Gamma" in set(tables[COMPARISONS[name]].method)
    if "training" in tables:
        assert not tables["training"]["beats NPMLE"].any()  # two steps cannot, and the report must say so


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", NAMES)
def test_a_gpu_gives_the_same_results(name, tmp_path):
    _, on_cpu = smoke(name, tmp_path / "cpu", "cpu")
    run, on_gpu = smoke(name, tmp_path / "gpu", "")
    assert run.device.startswith("cuda")
    # Muon works in 16 bits, which devices round differently; a t from three trials magnifies any rounding.
    tolerance = 0.05 if "recipe" in run.settings else 0.01
    unstable = ["seconds", "t", "p", "effect", "projected", "tier", "coefficient"]
    for key in on_cpu.keys() - {"ranks"}:
        ours, theirs = (tables[key].drop(columns=unstable, errors="ignore") for tables in (on_cpu, on_gpu))
        pd.testing.assert_frame_equal(ours, theirs, rtol=tolerance, atol=tolerance, obj=key)


@pytest.mark.parametrize("name", NAMES)
def test_a_page_shows_the_run_whose_results_are_saved(name):
    run, tables = load_results(EXPERIMENTS / "results" / f"{name}.json")
    cells = json.loads((EXPERIMENTS / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert run._repr_markdown_() in ["".join(o.get("data", {}).get("text/markdown", "")) for o in outputs]
    assert run.size != "smoke" and not any(o.get("name") == "stderr" for o in outputs)


def saved(name, table, *index):
    return (
        load_results(EXPERIMENTS / "results" / f"{name}.json")[1][table].set_index(list(index)).sort_index()
    )


def test_the_baselines_match_an_independent_recomputation():
    """The expected values come from a separate implementation of the same priors, and have errors of their own."""
    expected = {"mle": 15.32, "minimax": 14.60, "erm": [11.52, 8.35, 5.68, 3.71, 2.39]}
    run, _ = load_results(EXPERIMENTS / "results" / "sample_size.json")
    shown = saved("sample_size", "baselines", "family", "method", "n")["mean"]["neural"]
    found = measure_regret(
        "neural", list(expected), n=512, priors=run["baseline_priors"], seed=run.seed
    ).mean()
    for method, values in expected.items():
        assert found[method] == pytest.approx(shown[method, 512], rel=1e-3)
        assert shown[method].to_numpy() == pytest.approx(values, rel=0.05)


def test_the_raw_counts_regret_on_the_worst_prior():
    found = measure_regret("worst", ["mle"], priors=400).mle
    assert abs(found.mean() - 11.726) < 3 * found.sem()


def test_the_hockey_gain_matches_the_thesis(real_data):
    seasons = takewhile(lambda item: item.dataset.startswith("NHL"), two_period_sets(real_data))
    errors = forecast_errors([item for item in seasons if item.dataset == "NHL"], ["mle", "npmle"])
    gain = improvement(errors["RMSE"])["mean"]["NHL", "npmle"]
    assert gain == pytest.approx(3.24, abs=0.1)
    shown = saved("real_data", "gains", "metric", "dataset", "method")["mean"]["RMSE", "NHL", "npmle"]
    assert gain == pytest.approx(shown, abs=0.01)


def test_the_verdicts_shown_follow_from_the_saved_results(monkeypatch):
    monkeypatch.chdir(EXPERIMENTS)
    cells = json.loads(Path("verdicts.ipynb").read_text(encoding="utf-8"))["cells"]
    names, pages = {}, []
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            pages += ["".join(output.get("data", {}).get("text/html", "")) for output in cell["outputs"]]
    shown, fresh = (
        [line for line in html.splitlines() if "<strong>" in line]
        for html in ("\n".join(pages), as_html(names["claims"], names["EVIDENCE"]))
    )
    assert shown and shown == fresh, "Run and publish the verdicts again"


def test_the_readme_quotes_the_saved_results(monkeypatch):
    monkeypatch.chdir(EXPERIMENTS.parent)
    readme, shell = Path("../README.md").read_text(encoding="utf-8"), {"np": np, "pd": pd}
    cells = json.loads(Path("index.ipynb").read_text(encoding="utf-8"))["cells"]
    quoted = []
    for source in (
        "".join(cell["source"]) for cell in cells if "figures" in cell["metadata"].get("tags", [])
    ):
        exec(source, shell)
        quoted += shell.get("rows", {}).items()
    assert quoted
    for name, values in quoted:
        row = " ".join(" | ".join([name, *values]).split())  # a cell may be empty
        assert row in " ".join(readme.replace("’", "'").split()), "Run nbs/index.ipynb, then make export"
